//! The baseline that ranks the colleges alike for everyone.

use std::num::NonZeroU32;

use crate::cohort::Choice;
use crate::pairs::level;

/// Each college's summed gain among the training students.
pub struct Popularity {
    totals: Vec<u64>,
    levels: u32,
}

impl Popularity {
    pub fn new(colleges: usize, levels: NonZeroU32) -> Self {
        Self { totals: vec![0; colleges], levels: levels.get() }
    }

    pub fn add(&mut self, list: impl IntoIterator<Item = Choice>) {
        for Choice { college, place } in list {
            self.totals[college as usize] += u64::from(level(place, self.levels));
        }
    }

    pub fn scores(self) -> Vec<f32> {
        self.totals.into_iter().map(|total| total as f32).collect()
    }
}
