//! Totals over the training students, from which the step size and the penalty's shares follow.

use serde::{Deserialize, Serialize};

use crate::features::{CollegeSet, Encoded};
use crate::pairs::QueryGroups;

/// Only students who have pairs count.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TrainingStats {
    pub students: usize,
    pub pairs: u64,
    /// How many students have each feature.
    pub holders: Vec<u32>,
    /// Σ‖x‖²
    pub squares: f64,
}

impl TrainingStats {
    pub(super) fn add(&mut self, students: &Encoded, groups: &QueryGroups, colleges: &CollegeSet) {
        self.holders.resize(students.rows.width(), 0);
        for (student, group) in groups.iter().enumerate().filter(|x| !x.1.entries.is_empty()) {
            self.students += 1;
            self.pairs += group.pairs(colleges.open(students, student).len());
            students.rows.entries(student).for_each(|(feature, value)| {
                self.holders[feature] += 1;
                self.squares += f64::from(value).powi(2);
            });
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.students += other.students;
        self.pairs += other.pairs;
        self.holders.resize(self.holders.len().max(other.holders.len()), 0);
        self.holders.iter_mut().zip(other.holders).for_each(|(sum, count)| *sum += count);
        self.squares += other.squares;
    }
}
