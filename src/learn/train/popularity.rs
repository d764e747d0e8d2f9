//! The model that ranks the colleges alike for everyone, by their gains on the training lists.

use ndarray::{Array1, Array2, NewAxis, s};
use serde::{Deserialize, Serialize};

use super::{loss::Loss, stats::TrainingStats};
use crate::{cohort::Cohort, features::Encoders, model::IdMaps, model::Weights};

/// Settings and manifests spell popularity as Plackett-Luce with at least this penalty.
const POPULARITY_L2: f64 = 1e9;
/// The gain that every college is lent, so that one on no list has a finite score.
const PRIOR_GAIN: f64 = 0.5;
/// What a college's profile counts for: enough to order equal gains, and colleges that come later.
const PROFILE_WEIGHT: f32 = 1e-3;

/// How a training found its weights.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Method {
    /// Gradient descent on a loss, with an L2 penalty.
    Descent { loss: Loss, l2: f64 },
    /// A count of each college's gains. `named_l2` is the penalty that asked for it, if one did.
    Popularity { named_l2: Option<f64> },
}

impl Method {
    /// The method that a loss and a penalty stand for in the settings or in a manifest.
    pub fn of_settings(loss: Loss, l2: f64) -> Self {
        match loss == Loss::PlackettLuce && l2 >= POPULARITY_L2 {
            true => Self::Popularity { named_l2: Some(l2) },
            false => Self::Descent { loss, l2 },
        }
    }

    /// The loss and the penalty that stand for this method in the settings or in a manifest.
    pub fn settings(self) -> (Loss, f64) {
        match self {
            Self::Descent { loss, l2 } => (loss, l2),
            Self::Popularity { named_l2 } => {
                (Loss::PlackettLuce, named_l2.unwrap_or(POPULARITY_L2))
            }
        }
    }
}

/// A softmax of its scores is each college's share of the gains, and an unknown college is average.
/// Raw features have no constant and no ids to hold it.
pub fn popularity_weights(cohort: &Cohort, stats: &TrainingStats) -> Option<Weights> {
    let encoders: &Encoders = &cohort.encoders;
    let (constant, ids) = (encoders.students.constant()?, encoders.colleges.ids().len());
    let mut own = Array1::<f32>::zeros(encoders.colleges.width());
    let gains = &stats.gains[stats.gains.len() - ids..];
    let mean = gains.iter().sum::<u64>() as f64 / ids as f64;
    for (weight, &gain) in own.iter_mut().rev().zip(gains.iter().rev()) {
        *weight = ((gain as f64 + PRIOR_GAIN) / (mean + PRIOR_GAIN)).ln() as f32;
    }
    // Each other feature gets its mean product with the score.
    let (rows, first_id) = (cohort.latest_colleges().set.rows(), own.len() - ids);
    for college in 0..rows.len() {
        let (id, profile): (Vec<_>, _) = rows.entries(college).partition(|x| x.0 >= first_id);
        let score: f32 = id.iter().map(|id| own[id.0]).sum();
        let weight = PROFILE_WEIGHT * score / rows.len() as f32;
        profile.into_iter().for_each(|(feature, x)| own[feature] += weight * x);
    }
    let zeros = |columns| Array2::zeros((encoders.students.width(), columns));
    let (mut colleges, mut students) = (zeros(first_id), zeros(1));
    colleges.row_mut(constant).assign(&own.slice(s![..first_id]));
    students[[constant, 0]] = 1.0;
    let ids = Some(IdMaps { students, colleges: own.slice(s![first_id.., NewAxis]).to_owned() });
    Some(Weights { colleges, pairs: zeros(encoders.pairs.width()), ids }.for_keeping(encoders))
}
