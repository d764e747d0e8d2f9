//! Random models for the unit tests of this layer, and of those above it.
#![allow(dead_code, unused_imports)]

#[path = "../data/testing.rs"]
mod cohorts;

use crate::cohort::{Cohort, View};
use crate::evaluate::{EvaluateOptions, ListStats};
use crate::model::{RankingModel, Similarity, Weights};
use crate::train::{FactorOptions, Factorizer};
use crate::{features::Encoders, monitor::Monitor};

pub use cohorts::*;

/// A model of random weights between −`scale` and `scale`.
pub fn model_of(cohort: &Cohort, scale: f32) -> RankingModel {
    let Encoders { students, colleges, pairs } = &*cohort.encoders;
    let [colleges, pairs] =
        [colleges.width(), pairs.width()].map(|x| scale * random_matrix(students.width(), x, 0));
    let gain_levels = EvaluateOptions::default().levels;
    let options = FactorOptions { dimensions: None, similarity: Similarity::Dot, gain_levels };
    let factorizer = Factorizer { cohort, options, monitor: &Monitor::new() };
    if cohort.log().is_some() {
        return factorizer.factorize_log(Weights { colleges, pairs, ids: None }.into()).unwrap().0;
    }
    let stats = ListStats::of(&View::all(cohort), gain_levels).unwrap();
    factorizer.factorize(Weights { colleges, pairs, ids: None }.into(), stats).unwrap().0
}
