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
    let stats = ListStats::of(&View::all(cohort), gain_levels).unwrap();
    let factorizer = Factorizer { cohort, options, monitor: &Monitor::new() };
    factorizer.factorize(Weights { colleges, pairs }.into(), stats).unwrap().0
}
