//! What is learned of whole lists: each next choice, given the scores and the choices so far; where
//! a list ends; which choices tie; and how well all this fits the known lists.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2};

/// The width of the vectors by which one choice leads to another.
pub const LIST_RANK: usize = 32;
/// Later positions on a list share the last of these positions' scale of the scores.
pub const SCALED_POSITIONS: usize = 6;

/// The columns of [`ListWeights::colleges`].
pub mod list_column {
    use super::LIST_RANK;

    /// Where a college's vector starts for its role as the next choice.
    pub const NEXT: usize = 0;
    /// Where a college's vectors start for its role as one of the choices so far, and as the last.
    pub const EARLIER: [usize; 2] = [LIST_RANK, 2 * LIST_RANK];
    /// What a college gains as a first choice, and as a later one.
    pub const BIAS: [usize; 2] = [3 * LIST_RANK, 3 * LIST_RANK + 1];
    /// What a college adds to the log odds that the list ends with it.
    pub const ENDING: usize = 3 * LIST_RANK + 2;
    pub const COUNT: usize = ENDING + 1;
}

/// Where a matrix has two rows, the first is for the mean of the choices so far, and the second for
/// the last of them.
#[derive(Clone, Default)]
pub struct ListWeights {
    /// A row for each of [`ListModel::ids`].
    pub colleges: Array2<f32>,
    /// The weight of each profile feature that a college shares with earlier choices.
    pub features: Array2<f32>,
    /// The weight of sharing any feature of each group, and last, the weight of lying close by.
    pub groups: Array2<f32>,
    /// The log of the scores' scale at each position, and last, of the college vectors' scale.
    pub scales: Array1<f32>,
    /// The log odds that a list ends after one choice, two, and so on. The longest list has one
    /// choice more than there are entries.
    pub endings: Array1<f32>,
    /// What each student feature adds to the log odds in `endings`.
    pub ending_features: Array1<f32>,
}

impl ListWeights {
    pub fn parts(&mut self) -> [&mut [f32]; 6] {
        let Self { colleges, features, groups, scales, endings, ending_features } = self;
        let [a, b, c] = [colleges, features, groups].map(|x| x.as_slice_mut().expect("row-major"));
        let [d, e, f] =
            [scales, endings, ending_features].map(|x| x.as_slice_mut().expect("whole"));
        [a, b, c, d, e, f]
    }

    #[inline]
    pub fn score_scale(&self, position: usize) -> f32 {
        self.scales[position.min(SCALED_POSITIONS - 1)].exp()
    }

    #[inline]
    pub fn vector_scale(&self) -> f32 {
        self.scales[SCALED_POSITIONS].exp()
    }

    /// The expected length of a list, for a usual profile and usual colleges.
    pub fn mean_length(&self) -> f32 {
        self.endings.iter().rev().fold(1.0, |rest, odds| 1.0 + rest / (1.0 + odds.exp()))
    }

    #[inline]
    pub fn longest(&self) -> usize {
        self.endings.len() + 1
    }
}

/// One college's counts, as a first choice and as a later one.
#[derive(Debug, Clone, Copy, Default)]
pub struct ChoiceCounts {
    pub chosen: [f64; 2],
    pub expected: [f64; 2],
    /// What would have been expected of a new college with its profile.
    pub by_profile: [f64; 2],
}

/// The choices on one period's known lists, beside the choices that the model expects.
#[derive(Clone, Default)]
pub struct PeriodCounts {
    pub lists: u64,
    /// Each college's counts, by its id.
    pub colleges: BTreeMap<String, ChoiceCounts>,
}

/// The marks by which a stored model recognises the last period that it has counted.
#[derive(Clone, Default)]
pub struct LastPeriod {
    pub name: String,
    /// The sum of the hashes of its students' ids.
    pub students: u64,
    pub anyone_waits: bool,
}

#[derive(Clone, Default)]
pub struct ListModel {
    /// The colleges that have weights of their own, in order as text.
    pub ids: Vec<String>,
    pub weights: ListWeights,
    /// The chance that a choice ties with the one before, by that one's place and position.
    pub ties: Array2<f32>,
    /// Each period's counts, the earliest first.
    pub counts: Vec<PeriodCounts>,
    pub last_period: LastPeriod,
}
