//! One student's scores of every college, and the best of them.

use arrow::array::{ArrayRef, RecordBatch};

use crate::{features::Encoded, model::RankingModel};
use crate::{format::ranked_columns, index::CollegeIndex, store::record_batch};

#[derive(Clone)]
pub struct Scored {
    pub scores: Vec<f32>,
    /// The log of the chance of a yes for each college, if that has been learned.
    pub log_chances: Option<Vec<f32>>,
}

/// A college, its score, and any chance of a yes.
pub type Pick = (CollegeIndex, f32, Option<f32>);

/// The logs of the chances of a student with these `scores`, and with a `stored` choosiness.
pub(super) fn log_chances(
    model: &RankingModel,
    (students, row): (&Encoded, usize),
    stored: f32,
    scores: &[f32],
) -> Option<Vec<f32>> {
    let scores = model.yes_scores(students, row, scores);
    let (odds, mut logs) = (model.odds(students, row, stored, &scores)?, scores.into_owned());
    odds.to_log_chances(&mut logs);
    Some(logs)
}

impl Scored {
    /// The `count` best colleges that are open and have seats.
    pub fn best(self, model: &RankingModel, count: usize) -> Vec<Pick> {
        let chance = |college: CollegeIndex| self.log_chances.as_ref().map(|x| x[college].exp());
        let best = model.best(self.scores, count).into_iter();
        best.map(|(college, score)| (college, score, chance(college))).collect()
    }
}

/// A table of recommendations, in which `best` has a list for each of `students`.
pub fn ranked_table(model: &RankingModel, students: &ArrayRef, best: &[Vec<Pick>]) -> RecordBatch {
    let chances =
        model.chance.as_ref().map(|_| best.iter().flatten().filter_map(|x| x.2).collect());
    let best = best.iter().map(|own| own.iter().map(|pick| (pick.0, pick.1))).collect();
    record_batch(ranked_columns(students, &model.colleges.ids.array, &best, chances))
}
