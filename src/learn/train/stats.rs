//! Totals over the training students, from which the step size, the penalty and popularity follow.

use serde::{Deserialize, Serialize};

use crate::features::{CollegeSet, Encoded};
use crate::{kernels::NO_FEATURE, pairs::QueryGroups};

/// Totals over the students who have pairs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TrainingStats {
    pub students: usize,
    pub pairs: u64,
    /// How many colleges are open to them, summed over the students.
    pub open: u64,
    /// How many students have each feature.
    pub holders: Vec<u32>,
    /// Σ‖x‖²
    pub squares: f64,
    /// How many colleges they list.
    pub choices: u64,
    /// The sum of each college's levels, at the position of its id among the later features.
    pub gains: Vec<u64>,
}

impl TrainingStats {
    pub(super) fn add(&mut self, students: &Encoded, groups: &QueryGroups, colleges: &CollegeSet) {
        self.holders.resize(students.rows.width(), 0);
        self.gains.resize(colleges.rows().hot_width, 0);
        let ids = colleges.rows().hot.columns().into_iter().next_back();
        for (student, group) in groups.iter().enumerate().filter(|x| !x.1.entries.is_empty()) {
            self.students += 1;
            for entry in group.parts().0 {
                self.choices += 1;
                let id = ids.map_or(NO_FEATURE, |ids| ids[usize::from(entry.college)]);
                if let Some(gain) = self.gains.get_mut(id as usize) {
                    *gain += u64::from(entry.level);
                }
            }
            let open = colleges.open(students, student).len();
            self.open += open as u64;
            self.pairs += group.pairs(open);
            students.rows.entries(student).for_each(|(feature, value)| {
                self.holders[feature] += 1;
                self.squares += f64::from(value).powi(2);
            });
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.students += other.students;
        self.pairs += other.pairs;
        self.open += other.open;
        self.holders.resize(self.holders.len().max(other.holders.len()), 0);
        self.holders.iter_mut().zip(other.holders).for_each(|(sum, count)| *sum += count);
        self.squares += other.squares;
        self.choices += other.choices;
        self.gains.resize(self.gains.len().max(other.gains.len()), 0);
        self.gains.iter_mut().zip(other.gains).for_each(|(sum, gain)| *sum += gain);
    }
}
