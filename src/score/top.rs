//! Each student's best colleges.

use super::reader::ScoreBlock;
use crate::{
    cohort::Lists, features::top_among, index::CollegeIndex, kernels::top_k, model::Personal,
};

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
        let (mut top, mut best) = (Self::default(), Vec::new());
        for (student, row) in block.rows() {
            let personal =
                completing.map(|(personal, lists)| personal.complete(row, &lists[student]));
            let row = personal.as_deref().unwrap_or(row);
            match block.shard.colleges().set.open(&block.shard.students, student).few(row.len()) {
                Some(open) => top_among(row, open, k, &mut best),
                None => top_k(row, k.min(row.len()), &mut best),
            }
            for (rank, &(college, score)) in (1..).zip(&best) {
                top.students.push(student as u32);
                top.colleges.push(college);
                top.ranks.push(rank);
                top.scores.push(score);
            }
        }
        top
    }
}
