//! A model and the baselines, judged student by student. Every evaluation goes through here.

use std::f64::consts::LN_2;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::figures::Figure;
use super::metrics::Judge;
use super::odds::{Calibration, LogLoss};
use super::protocol::{AT_CUTOFF, Convention, Protocol};
use super::ranking::{Ranking, standings};
use super::spread::Spread;
use super::tallies::Tallies;
use crate::cohort::{Choice, Slices};
use crate::features::{Encoded, Market, Open};
use crate::kernels::{ABSENT, Standing};
use crate::random::Stream;

pub const BASELINES: [&str; 3] = ["popularity", "chance", "nearest"];
pub const COMPLETION: &str = "completion_";
/// Keeps the loss of any model's scores finite.
const LARGEST_LOG_ODDS: f64 = 1e15;

/// What is the same for every student.
pub struct Panel<'a> {
    pub protocol: &'a Protocol,
    market: &'a Market,
    judge: Judge,
    popularity: (Vec<f32>, Vec<Standing>),
    /// trec_eval's order within a tie: by id as text, the last first.
    precedence: Option<Vec<u32>>,
    /// The judged model first.
    models: Vec<String>,
}

/// Sums over students.
#[derive(Default, Serialize, Deserialize)]
pub struct Totals {
    shared: Tallies,
    completion: Tallies,
    spread: Spread,
    pub calibration: Calibration,
}

impl Totals {
    pub fn merge(&mut self, other: Self) {
        self.shared.merge(other.shared);
        self.completion.merge(other.completion);
        self.spread.merge(other.spread);
        self.calibration.merge(&other.calibration);
    }
}

impl<'a> Panel<'a> {
    pub fn new(
        model: &str,
        protocol: &'a Protocol,
        (market, ids): (&'a Market, &[String]),
        popularity: Vec<f32>,
    ) -> Self {
        let precedence = (protocol.convention == Convention::TrecEval).then(|| {
            let mut sorted: Vec<_> = ids.iter().collect();
            sorted.sort_unstable();
            ids.iter()
                .map(|id| (ids.len() - sorted.partition_point(|other| *other <= id)) as u32)
                .collect()
        });
        let baselines = &BASELINES[..2 + usize::from(market.has_locations())];
        let standings = standings(&popularity);
        Self {
            protocol,
            market,
            judge: Judge::new(protocol.levels.get(), protocol.convention, market.len()),
            popularity: (popularity, standings),
            precedence,
            models: [model].iter().chain(baselines).map(|&name| name.to_owned()).collect(),
        }
    }

    pub fn sheet(&'a self, students: &'a Encoded, slices: &'a Slices) -> Sheet<'a> {
        let spread = Spread::new(self.protocol.cutoffs.len(), self.market.len());
        Sheet {
            panel: self,
            students,
            slices,
            judge: self.judge.clone(),
            log_loss: LogLoss::default(),
            chances: HashMap::default(),
            values: Vec::new(),
            row: Vec::new(),
            best: Vec::new(),
            totals: Totals { spread, ..Totals::default() },
        }
    }

    pub fn figures(&self, split: &str, totals: Totals) -> Vec<Figure> {
        let mut figures = totals.spread.figures(split, &self.models[0], &self.protocol.cutoffs);
        for (tallies, prefix) in [(totals.completion, COMPLETION), (totals.shared, "")] {
            figures.splice(
                0..0,
                tallies.figures(split, &self.models, &self.protocol.measures(prefix)),
            );
        }
        figures
    }

    fn measures(&self) -> usize {
        self.protocol.cutoffs.len() * AT_CUTOFF.len() + 2
    }

    /// Appends one model's values, in the order of [`Protocol::measures`], but for the log loss.
    fn measure(
        &self,
        judge: &mut Judge,
        (ranking, open): (Ranking, usize),
        list: &[Choice],
        values: &mut Vec<f64>,
    ) {
        let accuracy = judge.place(ranking, list).pair_accuracy(open);
        self.precedence.iter().for_each(|precedence| judge.break_ties(ranking, precedence));
        self.protocol.cutoffs.iter().for_each(|&k| values.extend(judge.at(k as usize)));
        let is_chance = matches!(ranking, Ranking::Chance(_)) && !accuracy.is_nan();
        values.extend([accuracy, if is_chance { LN_2 } else { f64::NAN }]);
    }
}

/// One shard's students.
pub struct Sheet<'a> {
    panel: &'a Panel<'a>,
    students: &'a Encoded,
    slices: &'a Slices,
    judge: Judge,
    log_loss: LogLoss,
    /// Chance's values for a list without ties, by its length and the number of open colleges.
    chances: HashMap<(usize, usize), Vec<f64>>,
    /// The last student's, model by model.
    values: Vec<f64>,
    row: Vec<f32>,
    best: Vec<(u32, f32)>,
    pub totals: Totals,
}

impl Sheet<'_> {
    /// Returns the judged model's values, NaN where there is none; nothing without a list.
    pub fn add(
        &mut self,
        student: usize,
        (ranking, open): (Ranking, &Open),
        list: &[Choice],
    ) -> &[f64] {
        let (cutoffs, measures) = (&self.panel.protocol.cutoffs, self.panel.measures());
        ranking.top(cutoffs[cutoffs.len() - 1] as usize, &mut self.best);
        self.totals.spread.add(cutoffs, &self.best);
        if list.is_empty() {
            return &[];
        }
        self.measure(student, (ranking, open), list);
        if self.fill_row(ranking) {
            let levels = self.panel.protocol.levels.get();
            self.values[measures - 1] = self.log_loss.of(&mut self.row, open.len(), list, levels);
        }
        self.totals.shared.add(&self.values, measures, self.slices.of(student));
        &self.values[..measures]
    }

    /// `row` is [`ABSENT`] for the colleges that were shown, and the baselines leave them out too.
    pub fn add_completion(&mut self, student: usize, row: &[f32], rest: &[Choice]) -> &[f64] {
        let left = (0..).zip(row).filter(|x| *x.1 != ABSENT).map(|x| x.0);
        self.measure(student, (Ranking::Row(row), &Open::Only(left.collect())), rest);
        let measures = self.panel.measures();
        self.values.chunks_mut(measures).for_each(|values| values[measures - 2..].fill(f64::NAN));
        self.totals.completion.add(&self.values, measures, [].into_iter());
        &self.values[..measures]
    }

    pub fn calibrate(&mut self, row: &[f32], list: &[Choice], draws: &mut Stream) {
        self.totals.calibration.add(row, list, self.panel.protocol.levels.get(), draws);
    }

    fn measure(&mut self, student: usize, (ranking, open): (Ranking, &Open), list: &[Choice]) {
        let Self { panel, judge, values, row, chances, .. } = self;
        values.clear();
        let mut measure = |ranking: Ranking, out: &mut Vec<f64>| {
            panel.measure(judge, (ranking, open.len()), list, out)
        };
        measure(ranking, values);
        let (popularity, standings) = &panel.popularity;
        if open.len() == popularity.len() {
            measure(Ranking::Shared(popularity, standings), values);
        } else {
            row.clone_from(popularity);
            open.close_others(row);
            measure(Ranking::Row(row), values);
        }
        if list.iter().zip(0..).all(|(choice, place)| choice.place == place) {
            let known = chances.entry((list.len(), open.len())).or_default();
            if known.is_empty() {
                measure(Ranking::Chance(open.len()), known);
            }
            values.extend(&*known);
        } else {
            measure(Ranking::Chance(open.len()), values);
        }
        if panel.market.has_locations() {
            panel.market.nearness(self.students, student, row);
            open.close_others(row);
            measure(Ranking::Row(row), values);
        }
    }

    /// Whether every open college has a score, which a log loss needs.
    fn fill_row(&mut self, ranking: Ranking) -> bool {
        self.row.clear();
        match ranking {
            Ranking::Row(row) => self.row.extend(row),
            Ranking::Given(given, open) if given.len() == open => {
                self.row.resize(self.panel.market.len(), ABSENT);
                for &(college, score) in given {
                    self.row[college as usize] =
                        score.clamp(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS) as f32;
                }
            }
            _ => {}
        }
        !self.row.is_empty()
    }
}
