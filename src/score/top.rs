//! Each student's best colleges.

use std::borrow::Cow;

use super::reader::ScoreBlock;
use crate::{cohort::Lists, index::CollegeIndex, model::Model};

/// A row for each student and college, best first within a student.
#[derive(Default)]
pub struct TopColleges {
    /// Rows of the shard.
    pub students: Vec<u32>,
    pub colleges: Vec<CollegeIndex>,
    /// From 1.
    pub ranks: Vec<i32>,
    pub scores: Vec<f32>,
}

impl TopColleges {
    /// The `k` best open colleges that have seats. With the shard's `lists`, the `k` best by the
    /// personal model that are not on a student's list yet.
    pub fn of(block: &ScoreBlock, k: usize, model: &Model, lists: Option<&Lists>) -> Self {
        let all = match lists {
            None if model.rules.without_seats.is_empty() => block.best(k),
            _ => Cow::Owned(block.best_of(k, |student, row| {
                let mut scores = model.personal.complete(row, lists.map_or(&[], |x| &x[student]));
                model.rules.drop_full_colleges(&mut scores);
                scores.into()
            })),
        };
        let mut top = Self::default();
        for (student, best) in block.students.clone().zip(all.iter()) {
            for (rank, &(college, score)) in (1..).zip(best) {
                top.students.push(student as u32);
                top.colleges.push(college);
                top.ranks.push(rank);
                top.scores.push(score);
            }
        }
        top
    }
}
