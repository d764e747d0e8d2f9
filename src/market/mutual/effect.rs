//! What a way of ranking does for the market: its matches, its spread, and its cost to each side.

use std::num::NonZeroU32;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::cohort::Choice;
use crate::evaluate::{Convention, Exposure, RankMetrics, Ranking};
use crate::index::CollegeIndex;

/// How many recommendations a student is assumed to read at most.
pub const READ: usize = 20;

/// Each array has the figure for the students' recommendations, and then for the colleges'.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RankingEffect {
    pub name: String,
    pub matches: f64,
    /// The share of the other side that is recommended to anyone.
    pub coverage: [f64; 2],
    /// The Gini coefficient of how often each member of the other side is recommended.
    pub gini: [f64; 2],
    /// The NDCG on the held-out lists, if there are any.
    pub ndcg: [Option<f64>; 2],
}

/// One side's recommendations so far.
pub struct SideTally {
    k: u32,
    exposure: Exposure,
    metrics: RankMetrics,
    options: usize,
    ndcgs: (f64, f64),
}

impl SideTally {
    /// A tally of rankings that each show `k` out of this many `options`.
    pub fn new(k: u32, options: usize, levels: NonZeroU32) -> Self {
        let metrics = RankMetrics::new(levels.get(), Convention::Matchrank, options);
        Self { k, exposure: Exposure::new(1, options), metrics, options, ndcgs: (0.0, 0.0) }
    }

    /// `list` is empty unless it is held out.
    pub fn add(&mut self, best: &[(CollegeIndex, f32)], list: &[Choice]) {
        self.exposure.add(&[self.k], best);
        if !list.is_empty() {
            let given = Vec::from_iter(best.iter().map(|x| (x.0, f64::from(x.1))));
            let placed = self.metrics.place(Ranking::Given(&given, self.options), list);
            self.ndcgs = (self.ndcgs.0 + placed.ndcg(self.k as usize), self.ndcgs.1 + 1.0);
        }
    }
}

impl RankingEffect {
    /// `sides` are the tallies of the students' recommendations and of the colleges'.
    pub(super) fn new(name: &str, matches: f64, sides: [SideTally; 2]) -> Self {
        let ndcg = sides.each_ref().map(|x| (x.ndcgs.1 > 0.0).then(|| x.ndcgs.0 / x.ndcgs.1));
        let rows = sides.map(|side| side.exposure.rows("", "", &[side.k]));
        let values =
            |at: usize| rows.each_ref().map(|x| x.get(at).map_or(0.0, |x| x.estimate.value));
        Self { name: name.to_owned(), matches, coverage: values(0), gini: values(1), ndcg }
    }
}

/// A college that is recommended to a student.
#[derive(Clone, Copy)]
pub struct Approach {
    pub college: CollegeIndex,
    /// The chance that the student sees it and applies.
    pub applies: f32,
    /// The chance that the college would accept, if it looked.
    pub accepts: f32,
}

/// A college reads its applicants best first, and its attention falls with the λ better ones whom
/// it expects for each seat: it is (1 − e^−λ) / λ, the mean of 1 / rank where their count is
/// Poisson.
pub fn expected_matches(mut all: Vec<Approach>, seats: &[f64]) -> f64 {
    all.par_sort_by(|a, b| a.college.cmp(&b.college).then(b.accepts.total_cmp(&a.accepts)));
    let mut matches = 0.0;
    for applicants in all.chunk_by(|a, b| a.college == b.college) {
        let (seats, mut better) = (seats[applicants[0].college], 1e-12);
        for x in applicants.iter().filter(|_| seats > 0.0) {
            matches += f64::from(x.applies * x.accepts) * -f64::exp_m1(-better) / better;
            better += f64::from(x.applies) / seats;
        }
    }
    matches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expected_matches_match_a_hand_calculation() {
        let approach = |(college, applies, accepts)| Approach {
            college: CollegeIndex(college),
            applies,
            accepts,
        };
        let all = [(0, 0.4, 0.5), (1, 1.0, 1.0), (0, 1.0, 0.8), (2, 0.5, 0.5)].map(approach);
        let by_hand = 0.8 + 0.2 * (1.0 - (-0.5f64).exp()) / 0.5 + 0.25;
        assert!((expected_matches(all.to_vec(), &[2.0, 0.0, 1.0]) - by_hand).abs() < 1e-6);
    }
}
