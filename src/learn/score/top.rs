//! Each student's best colleges. Every recommendation, in a run or on request, is chosen here.

use std::borrow::Cow;

use super::reader::ScoreBlock;
use crate::cohort::Lists;
use crate::{index::CollegeIndex, kernels::top_k, model::BestColleges, model::RankingModel};

impl RankingModel {
    /// The `count` best colleges that are open and have seats, by one student's scores.
    pub fn best(&self, mut scores: Vec<f32>, count: usize) -> Vec<(CollegeIndex, f32)> {
        let mut best = Vec::new();
        self.rules.drop_full_colleges(&mut scores);
        top_k(&scores, count.min(scores.len()), &mut best);
        best
    }

    /// The `count` best colleges for each student of a block. If the shard's `lists` are given, the
    /// personal model ranks the colleges, and the colleges on a student's list are left out.
    pub fn best_in<'a>(
        &self,
        block: &'a ScoreBlock,
        lists: Option<&Lists>,
        count: usize,
    ) -> Cow<'a, BestColleges> {
        let Some(lists) = lists else {
            return match &self.rules.without_seats[..] {
                [] => block.best(count),
                excluded => Cow::Owned(block.best_without(count, excluded)),
            };
        };
        Cow::Owned(block.best_of(count, |student, row| {
            let mut scores = self.personal.complete(row, &lists[student]);
            self.rules.drop_full_colleges(&mut scores);
            scores.into()
        }))
    }
}
