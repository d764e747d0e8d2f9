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
    /// That sum with those of a shard's students who have the same colleges open counted once.
    pub open_by_group: u64,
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
    pub(super) fn of(students: &Encoded, groups: &QueryGroups, colleges: &CollegeSet) -> Self {
        let mut stats = Self::default();
        stats.holders.resize(students.rows.width(), 0);
        stats.gains.resize(colleges.rows().hot_width, 0);
        let ids = colleges.rows().hot.columns().into_iter().next_back();
        let mut seen = foldhash::HashSet::default();
        for (student, group) in groups.iter().enumerate().filter(|x| !x.1.entries.is_empty()) {
            stats.students += 1;
            for entry in group.parts().0 {
                stats.choices += 1;
                let id = ids.map_or(NO_FEATURE, |ids| ids[usize::from(entry.college)]);
                if let Some(gain) = stats.gains.get_mut(id as usize) {
                    *gain += u64::from(entry.level);
                }
            }
            let open = colleges.open(students, student).len();
            stats.open += open as u64;
            let is_first =
                open < colleges.len() && seen.insert(colleges.reach_digest(students, student));
            stats.open_by_group += if is_first { open as u64 } else { 0 };
            stats.pairs += group.pairs(open);
            students.rows.entries(student).for_each(|(feature, value)| {
                stats.holders[feature] += 1;
                stats.squares += f64::from(value).powi(2);
            });
        }
        stats
    }

    pub fn merge(&mut self, other: Self) {
        self.students += other.students;
        self.pairs += other.pairs;
        self.open += other.open;
        self.open_by_group += other.open_by_group;
        self.holders.resize(self.holders.len().max(other.holders.len()), 0);
        self.holders.iter_mut().zip(other.holders).for_each(|(sum, count)| *sum += count);
        self.squares += other.squares;
        self.choices += other.choices;
        self.gains.resize(self.gains.len().max(other.gains.len()), 0);
        self.gains.iter_mut().zip(other.gains).for_each(|(sum, gain)| *sum += gain);
    }
}
