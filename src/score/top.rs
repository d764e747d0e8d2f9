//! Each student's best colleges.

use std::borrow::Cow;

use super::reader::ScoreBlock;
use crate::{cohort::Lists, index::CollegeIndex, model::Personal};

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
    /// The `k` best open colleges. With a personal model and the shard's lists, the `k` best that
    /// are not on a student's list yet.
    pub fn of(block: &ScoreBlock, k: usize, completing: Option<(&Personal, &Lists)>) -> Self {
        let all = match completing {
            None => block.best(k),
            Some((personal, lists)) => Cow::Owned(
                block.best_of(k, |student, row| personal.complete(row, &lists[student]).into()),
            ),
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
