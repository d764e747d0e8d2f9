//! Each student's chances at their listed and recommended colleges, counted over the draws.

use std::ops::Range;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use rayon::prelude::*;

use super::market::Market;
use crate::index::CollegeIndex;
use crate::kernels::{ABSENT, top_k};
use crate::seats::Assignment;
use crate::{error::Result, model::BLOCK_STUDENTS, model::RankingModel, ragged::Ragged};

/// A stated list is at risk if it gets no seat in this share of the draws, or more.
pub const AT_RISK: f32 = 0.1;
const SUGGESTIONS: usize = 3;

/// Three counts of draws: the student clears a college's cut-off, gets a seat there, and clears the
/// cut-off but gets no seat anywhere.
type ChanceCounts = [AtomicU16; 3];

pub struct Chances {
    /// Each student's stated colleges, and then the other recommended ones.
    colleges: Ragged<CollegeIndex>,
    counts: Ragged<ChanceCounts>,
    unplaced: Vec<AtomicU16>,
}

/// One shard's rows. Each row starts with the student's position in the market.
#[derive(Default)]
pub struct ShardChances {
    /// A college, the chance of admission (unless the priority is unknown), and that of placement.
    pub chances: Vec<(u32, CollegeIndex, Option<f32>, f32)>,
    /// The risk of getting no seat, for each list at risk, and a college to add. A student whom no
    /// college would help has one row, with no suggestion.
    pub risks: Vec<(u32, f32, Option<Suggestion>)>,
}

/// A college to add, its rank among the suggestions, and the risk once it is added. That risk is
/// missing where it depends on an unknown priority.
type Suggestion = (CollegeIndex, i32, Option<f32>);

/// The stated colleges of each student of a shard, and then the others among their `k` best.
fn candidates(
    market: &Market,
    model: &RankingModel,
    (shard, positions): (usize, Range<usize>),
    k: usize,
) -> Result<Ragged<CollegeIndex>> {
    let (students, is_closed) = (&market.students.applicants, &market.scenario.colleges.is_closed);
    let encoded = students.view.cohort.students(shard)?.1;
    let (embedded, mut all) = (model.embedded(&encoded)?, vec![Vec::new(); encoded.len()]);
    let places = market.entrants.as_ref().map_or(&[][..], |entrants| entrants.places);
    let (mut scores, mut best) = (Vec::new(), Vec::<(CollegeIndex, f32)>::new());
    for group in model.colleges.set.open_groups(&encoded) {
        let mut colleges = Vec::from_iter(group.colleges.iter().chain(places.iter().copied()));
        colleges.sort_unstable();
        colleges.dedup();
        let at = |college: CollegeIndex| colleges.partition_point(|&other| other < college);
        let (known, entering) = (
            Vec::from_iter(group.colleges.iter().map(at)),
            Vec::from_iter(places.iter().copied().map(at)),
        );
        let closed = Vec::from_iter((0..colleges.len()).filter(|&at| is_closed[colleges[at]]));
        for rows in group.students.chunks(BLOCK_STUDENTS) {
            let others =
                market.entrants.as_ref().map(|x| x.scores(&encoded.select(rows))).transpose()?;
            let block = embedded.select(rows).among(&group.colleges);
            for (row, &student) in rows.iter().enumerate() {
                scores.resize(colleges.len(), ABSENT);
                known.iter().zip(block.row(row)).for_each(|(&at, &score)| scores[at] = score);
                let of_entrants =
                    others.iter().flat_map(|others| entering.iter().zip(others.row(row)));
                of_entrants.for_each(|(&at, &score)| scores[at] = score);
                closed.iter().for_each(|&at| scores[at] = ABSENT);
                top_k(&scores, k.min(scores.len()), &mut best);
                let listed = students.stated[positions.start + student].iter().map(|x| x.college);
                let others =
                    best.iter().map(|x| colleges[x.0]).filter(|&x| listed.clone().all(|y| y != x));
                all[student].extend(listed.clone().chain(others));
            }
        }
    }
    Ok(all.into_iter().collect())
}

impl Chances {
    /// Each student is recommended `k` colleges.
    pub fn new(market: &Market, model: &RankingModel, k: usize) -> Result<Self> {
        let shards = market.students.applicants.shards().into_par_iter();
        let parts = shards.map(|shard| candidates(market, model, shard, k));
        let mut colleges = Ragged::default();
        parts.collect::<Result<Vec<_>>>()?.into_iter().for_each(|part| colleges.append(&part));
        let counts = colleges.with_items(colleges.items().iter().map(|_| Default::default()));
        let unplaced = colleges.iter().map(|_| Default::default()).collect();
        Ok(Self { colleges, counts, unplaced })
    }

    pub fn add(&self, market: &Market, assignment: &Assignment) {
        let count =
            |counter: &AtomicU16, happens: bool| _ = happens.then(|| counter.fetch_add(1, Relaxed));
        for (student, seat) in assignment.seats.iter().enumerate() {
            count(&self.unplaced[student], seat.is_none());
            let (colleges, counts) = (&self.colleges[student], &self.counts[student]);
            assignment.would_admit(&market.admissions, student, colleges, |at, is_admitted| {
                let [clears, ends, rescues] = &counts[at];
                let is_here = seat.is_some_and(|seat| seat.college == colleges[at]);
                count(clears, is_admitted);
                count(ends, is_here);
                count(rescues, is_admitted && seat.is_none());
            });
        }
    }

    pub fn of_shard(&self, market: &Market, positions: Range<usize>, draws: usize) -> ShardChances {
        let (students, mut rows) = (&market.students.applicants, ShardChances::default());
        let share = |count: u16| f32::from(count) / draws as f32;
        for (student, at) in positions.map(|student| (student, student as u32)) {
            let counts = self.counts[student].iter().map(|x| x.each_ref().map(|x| x.load(Relaxed)));
            let colleges = self.colleges[student].iter().copied().zip(counts);
            let unplaced = self.unplaced[student].load(Relaxed);
            let is_unknown = |college: CollegeIndex| {
                market.scenario.colleges.seats[college] > 0
                    && market
                        .admissions
                        .priorities
                        .table
                        .as_ref()
                        .is_some_and(|x| x.is_unknown(students, student, college))
            };
            rows.chances.extend(colleges.clone().map(|(college, [clears, ends, _])| {
                (at, college, (!is_unknown(college)).then(|| share(clears)), share(ends))
            }));
            let stated = students.stated[student].len();
            if !students.is_drawn[student] && stated > 0 && share(unplaced) >= AT_RISK {
                let others = colleges.skip(stated);
                let mut helping = Vec::from_iter(others.filter(|x| x.1[2] > 0 || is_unknown(x.0)));
                helping.sort_by_key(|x| unplaced - x.1[2]);
                // A college that takes even its last applicant in every draw helps at any priority.
                let risk = |college, rescues: u16| {
                    (!is_unknown(college) || rescues == unplaced).then(|| share(unplaced - rescues))
                };
                let best = helping.iter().take(SUGGESTIONS).zip(1..);
                let best = best.map(|(x, rank)| Some((x.0, rank, risk(x.0, x.1[2]))));
                let suggestions = best.chain(helping.is_empty().then_some(None));
                rows.risks.extend(suggestions.map(|x| (at, share(unplaced), x)));
            }
        }
        rows
    }
}
