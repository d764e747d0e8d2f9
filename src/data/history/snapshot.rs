//! All that a log says of the colleges at one time. No later event has any part in it.

use std::sync::Arc;

use ndarray::{Array2, aview1, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::content::ContentColumn;
use super::embedding::{embed_by_terms, embeddings};
use super::event::{LogEvent, outcomes, until};
use super::neighbours::{Neighbour, neighbours};
use super::{peers::lifts, rules::LogRules, trend};
use crate::{index::CollegeIndex, kernels::Panels, ragged::Ragged};

/// The half-life, in horizons, of what students of a like profile chose.
const PEER_HALF_LIFE: f32 = 20.0;

/// The colleges, as far as a snapshot needs them.
#[derive(Clone, Copy)]
pub struct Catalogue<'a> {
    pub rules: &'a LogRules,
    /// When each college opens and closes, with infinities for no bound.
    pub times: &'a Array2<f64>,
    /// Each college's terms, and how many columns they come from.
    pub content: &'a Ragged<(u32, f32)>,
    pub columns: usize,
}

/// What a history is measured against.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Typical {
    /// The level of the usual choice. A choice above it counts for more.
    pub level: f32,
    /// The mean over students of the log of their number of choices.
    pub length: f32,
    /// The mean over choices of the chosen college's popularity.
    pub popularity: f32,
}

/// The part of a snapshot that is stored. It names no student.
#[derive(Clone)]
pub struct SnapshotTables {
    pub time: f64,
    pub typical: Typical,
    /// Each college's choices under each half-life, and then the age of its first choice.
    pub counts: Array2<f32>,
    /// What one model's scores of each college are corrected by. They are 0 until there is a model.
    pub corrections: Vec<f32>,
    pub embeddings: Array2<f32>,
    /// Colleges that were added after the count come last, and have no list here.
    pub neighbours: Arc<Ragged<Neighbour>>,
    /// For each student feature that is not a number, the colleges that it lifts or lowers.
    pub peers: Ragged<(CollegeIndex, f32)>,
}

pub struct Snapshot {
    pub tables: SnapshotTables,
    pub(super) horizon: f64,
    pub(super) trend: Array2<f32>,
    pub(super) columns: Vec<ContentColumn>,
    /// The trend and the embeddings, laid out for products with a block of students.
    pub(super) panels: [Panels; 2],
}

/// The horizons from `earlier` to `later`, bounded so that any two times give a finite number.
pub(super) fn age(earlier: f64, later: f64, horizon: f64) -> f32 {
    ((later - earlier) / horizon).clamp(0.0, 1e9) as f32
}

impl SnapshotTables {
    /// Each college's choices, faded by one of the [`HALF_LIVES`](super::HALF_LIVES).
    pub fn faded_counts(&self, half_life: usize) -> Vec<f32> {
        self.counts.column(half_life).to_vec()
    }

    /// How many students have chosen each college.
    pub fn popularity(&self) -> Vec<f32> {
        self.faded_counts(trend::TOTAL)
    }

    /// Counts the students' `events` up to `time`. `profiles` holds their features that are not
    /// numbers, of which there are `features`.
    pub fn count(
        catalogue: Catalogue,
        events: &Ragged<LogEvent>,
        (profiles, features): (&Ragged<(u32, f32)>, usize),
        time: f64,
    ) -> Self {
        let (colleges, horizon) = (catalogue.times.nrows(), catalogue.rules.horizon);
        let age_of = |earlier| age(earlier, time, horizon);
        let chosen = (0..events.len()).into_par_iter().map(|student| {
            let mut all = outcomes(until(&events[student], time));
            all.retain(LogEvent::is_choice);
            all
        });
        let choices = Ragged::from_iter(chosen.collect::<Vec<_>>());
        let is_open = Vec::from_iter(catalogue.times.column(1).iter().map(|&closes| closes > time));
        let (neighbours, (counts, peers)) = rayon::join(
            || neighbours(&choices, &is_open, age_of),
            || {
                let weight_of = |earlier| (-age_of(earlier).min(2000.0) / PEER_HALF_LIFE).exp2();
                let peers = lifts(&choices, profiles, [features, colleges], weight_of);
                (trend::counts(&choices, colleges, age_of), peers)
            },
        );
        let typical = Typical::of(&choices, &trend::features(counts.view(), |_| 0.0));
        let is_chosen = Vec::from_iter(counts.column(trend::TOTAL).iter().map(|&x| x > 0.0));
        let embeddings = embeddings(&neighbours, catalogue.content, &is_chosen);
        let corrections = vec![0.0; colleges];
        Self {
            time,
            typical,
            counts,
            corrections,
            embeddings,
            neighbours: neighbours.into(),
            peers,
        }
    }

    pub(super) fn neighbours_of(&self, college: CollegeIndex) -> &[Neighbour] {
        if usize::from(college) < self.neighbours.len() { &self.neighbours[college] } else { &[] }
    }

    /// These tables for colleges with the terms `content`, of which the `changed` ones are new or
    /// have other columns. A college that has been chosen keeps its embedding.
    pub fn for_changed(&self, content: &Ragged<(u32, f32)>, changed: &[usize]) -> Self {
        let longer = |matrix: &Array2<f32>| {
            let mut longer = Array2::zeros((content.len(), matrix.ncols()));
            longer.slice_mut(s![..matrix.nrows(), ..]).assign(matrix);
            longer
        };
        let (counts, mut embeddings) = (longer(&self.counts), longer(&self.embeddings));
        let is_chosen = |college: &usize| counts[[*college, trend::TOTAL]] > 0.0;
        let chosen = Vec::from_iter((0..content.len()).filter(is_chosen));
        let others = Vec::from_iter(changed.iter().copied().filter(|x| !is_chosen(x)));
        embed_by_terms(&mut embeddings, content, &chosen, &others);
        let (neighbours, peers) = (self.neighbours.clone(), self.peers.clone());
        let mut corrections = self.corrections.clone();
        corrections.resize(content.len(), 0.0);
        Self { counts, corrections, embeddings, neighbours, peers, ..*self }
    }
}

impl Typical {
    fn of(choices: &Ragged<LogEvent>, trend: &Array2<f32>) -> Self {
        let mut levels = Vec::from_iter(choices.items().iter().map(|event| event.level));
        if levels.is_empty() {
            return Self::default();
        }
        let middle = (levels.len() - 1) / 2;
        let median = *levels.select_nth_unstable_by(middle, f32::total_cmp).1;
        // Where most choices have the highest level, they still count for more than the others.
        let below = levels.iter().copied().filter(|&level| level < median).reduce(f32::max);
        let is_highest = levels.iter().all(|&level| level <= median);
        let lengths = || choices.iter().filter(|x| !x.is_empty()).map(|x| (x.len() as f64).ln());
        let popularity =
            choices.items().iter().map(|x| f64::from(trend[[x.college.into(), trend::TOTAL]]));
        Self {
            level: below.filter(|_| is_highest).unwrap_or(median),
            length: (lengths().sum::<f64>() / lengths().count() as f64) as f32,
            popularity: (popularity.sum::<f64>() / levels.len() as f64) as f32,
        }
    }
}

impl Snapshot {
    /// Whether each college had been chosen by `time`.
    pub fn chosen_by(&self, time: f64) -> impl Iterator<Item = bool> {
        let since = age(time, self.tables.time, self.horizon);
        self.tables
            .counts
            .outer_iter()
            .map(move |x| x[trend::TOTAL] > 0.0 && x[trend::AGE] >= since)
    }

    pub fn new(tables: SnapshotTables, catalogue: Catalogue) -> Self {
        let Catalogue { rules, times, content, columns } = catalogue;
        let open_for = |college: usize| age(times[[college, 0]], tables.time, rules.horizon);
        let is_known =
            times.column(0).iter().any(|&opens| opens.is_finite() && opens <= tables.time);
        let mut trend =
            trend::features(tables.counts.view(), |x| if is_known { open_for(x) } else { 0.0 });
        trend.column_mut(trend::CORRECTION).assign(&aview1(&tables.corrections));
        let index = |column| ContentColumn::new(content, column, columns as u32);
        Self {
            columns: (0..columns as u32).into_par_iter().map(index).collect(),
            panels: [Panels::new(trend.t()), Panels::new(tables.embeddings.t())],
            horizon: rules.horizon,
            trend,
            tables,
        }
    }
}
