//! Each student's chances at their listed and recommended colleges, counted over the draws.

use std::ops::Range;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use rayon::prelude::*;

use super::{market::Market, outcome::Outcome};
use crate::assignment::Assignment;
use crate::index::CollegeIndex;
use crate::kernels::{ABSENT, top_k};
use crate::seats::UNRANKED;
use crate::{error::Result, model::RankingModel, ragged::Ragged};

/// A stated list is at risk if it gets no seat in this share of the draws, or more.
pub const AT_RISK: f32 = 0.1;
const SUGGESTIONS: usize = 3;

/// In how many draws the student clears a college's cut-off, ends there, and clears it but has no seat.
type ChanceCounts = [AtomicU16; 3];

pub struct Chances {
    /// Each student's stated colleges, and then the other recommended ones.
    colleges: Ragged<CollegeIndex>,
    counts: Ragged<ChanceCounts>,
    unplaced: Vec<AtomicU16>,
}

/// One shard's rows. Each starts with a position among the market's students.
#[derive(Default)]
pub struct ShardChances {
    /// With the chance of admission, unless the priority is unknown, and that of placement.
    pub chances: Vec<(u32, CollegeIndex, Option<f32>, f32)>,
    /// For a list that is at risk: that risk, and a college to add with its rank and the risk then.
    /// A student whom no college would help has one row, with none.
    pub risks: Vec<(u32, f32, Option<Suggestion>)>,
}

/// The risk is missing where it depends on a priority that is unknown.
type Suggestion = (CollegeIndex, i32, Option<f32>);

fn candidates(
    market: &Market,
    model: &RankingModel,
    shard: usize,
    start: usize,
    k: usize,
) -> Result<Ragged<CollegeIndex>> {
    let (students, is_closed) = (&market.students.applicants, &market.scenario.colleges.is_closed);
    let encoded = students.view.cohort.students(shard)?.1;
    let (mut all, mut scores, mut best) = (Ragged::default(), Vec::new(), Vec::new());
    model.for_each_block(&encoded, |rows, block| {
        let of_entrants = market
            .entrants
            .as_ref()
            .map(|x| x.scores(&encoded.select(&Vec::from_iter(rows.clone()))));
        let of_entrants = of_entrants.transpose()?.zip(market.entrants.as_ref());
        for (row, student) in rows.enumerate() {
            block.row(row).to_slice().expect("row-major").clone_into(&mut scores);
            scores.resize(is_closed.len(), ABSENT);
            if let Some((others, entrants)) = &of_entrants {
                entrants
                    .places
                    .iter()
                    .zip(others.row(row))
                    .for_each(|(&college, &x)| scores[college] = x);
            }
            scores
                .iter_mut()
                .zip(is_closed)
                .for_each(|(score, &x)| *score = if x { ABSENT } else { *score });
            top_k(&scores, k.min(scores.len()), &mut best);
            let listed = || students.stated[start + student].iter().map(|choice| choice.college);
            all.push(
                listed()
                    .chain(best.iter().map(|x| x.0).filter(|&x| listed().all(|other| other != x))),
            );
        }
        Ok(())
    })?;
    Ok(all)
}

impl Chances {
    /// Each student is recommended `k` colleges.
    pub fn new(market: &Market, model: &RankingModel, k: usize) -> Result<Self> {
        let shards = market.students.applicants.shards().into_par_iter();
        let mut colleges = Ragged::default();
        for part in shards
            .map(|x| candidates(market, model, x.0, x.1.start, k))
            .collect::<Result<Vec<_>>>()?
        {
            colleges.append(&part);
        }
        let counts = colleges.with_items(colleges.items().iter().map(|_| Default::default()));
        Ok(Self {
            unplaced: colleges.iter().map(|_| Default::default()).collect(),
            colleges,
            counts,
        })
    }

    pub fn add(&self, market: &Market, assignment: &Assignment, outcome: &Outcome) {
        let count =
            |counter: &AtomicU16, happens: bool| _ = happens.then(|| counter.fetch_add(1, Relaxed));
        for (student, seat) in assignment.seats().enumerate() {
            count(&self.unplaced[student], seat.is_none());
            for (&college, [clears, ends, rescues]) in
                self.colleges[student].iter().zip(&self.counts[student])
            {
                let priority = market.priorities.priority(student, college);
                let is_admitted = market.scenario.colleges.seats[college] > 0
                    && (market.priorities.takes_unranked || priority != UNRANKED)
                    && Some((priority, !assignment.order[student])) >= outcome.weakest[college];
                count(clears, is_admitted);
                count(ends, seat.is_some_and(|seat| seat.college == college));
                count(rescues, is_admitted && seat.is_none());
            }
        }
    }

    pub fn of_shard(&self, market: &Market, positions: Range<usize>, draws: usize) -> ShardChances {
        let (students, mut rows) = (&market.students.applicants, ShardChances::default());
        let share = |count: u16| f32::from(count) / draws as f32;
        for (student, at) in positions.map(|student| (student, student as u32)) {
            let counts = self.counts[student].iter().map(|x| x.each_ref().map(|x| x.load(Relaxed)));
            let (colleges, unplaced) = (
                self.colleges[student].iter().copied().zip(counts),
                self.unplaced[student].load(Relaxed),
            );
            let is_unknown = |college: CollegeIndex| {
                market.scenario.colleges.seats[college] > 0
                    && market.priorities.is_unknown(students, student, college)
            };
            rows.chances.extend(colleges.clone().map(|(college, [clears, ends, _])| {
                (at, college, (!is_unknown(college)).then(|| share(clears)), share(ends))
            }));
            if !students.is_drawn[student]
                && !students.stated[student].is_empty()
                && share(unplaced) >= AT_RISK
            {
                let others = colleges.skip(students.stated[student].len());
                let mut helping = Vec::from_iter(others.filter(|x| x.1[2] > 0 || is_unknown(x.0)));
                helping.sort_by_key(|x| unplaced - x.1[2]);
                // A college that takes even its last applicant in every draw helps at any priority.
                let risk = |college, rescues: u16| {
                    (!is_unknown(college) || rescues == unplaced).then(|| share(unplaced - rescues))
                };
                let best = helping.iter().take(SUGGESTIONS).zip(1..);
                let best = best.map(|(x, rank)| Some((x.0, rank, risk(x.0, x.1[2]))));
                rows.risks.extend(
                    best.chain(helping.is_empty().then_some(None))
                        .map(|x| (at, share(unplaced), x)),
                );
            }
        }
        rows
    }
}
