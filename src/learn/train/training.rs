//! What every training on one cohort shares.

use std::num::NonZeroU32;

use serde::Serialize;

use super::{checkpoint::Checkpoints, epochs::Trainer};
use super::{options::TrainOptions, training_set::TrainingSet};
use crate::{cohort::Cohort, model::Weights, monitor::Monitor, pairs::PairOptions};

/// What a training depends on, besides its students.
#[derive(Clone, Serialize)]
pub struct TrainSpec {
    pub options: TrainOptions,
    pub pairs: PairOptions,
    pub seed: u64,
    /// The gain of a first choice, by which validation students are rated.
    pub gain_levels: NonZeroU32,
}

/// Trains on one cohort.
pub struct Training<'a> {
    pub cohort: &'a Cohort,
    pub spec: &'a TrainSpec,
    pub checkpoints: Option<&'a dyn Checkpoints>,
    pub monitor: &'a Monitor,
}

impl Training<'_> {
    /// A trainer for `data`. `name` tells its checkpoints from the stage's other checkpoints.
    pub(super) fn trainer<'a>(
        &'a self,
        name: &'a str,
        data: &'a TrainingSet,
        validate: &'a dyn Fn(&Weights) -> Option<f64>,
    ) -> Trainer<'a> {
        // Another attempt at a log would whiten its features otherwise, so it could not go on.
        let checkpoints = self.checkpoints.filter(|_| data.log.is_none());
        let (checkpoints, seed) = (checkpoints.map(|all| (all, name)), self.spec.seed);
        Trainer {
            data,
            seed,
            validate,
            start: None,
            checkpoints,
            can_judge_gains: false,
            monitor: self.monitor,
        }
    }

    /// A trainer for a short trial, which neither validates nor keeps checkpoints.
    pub(super) fn trial_trainer<'a>(&'a self, data: &'a TrainingSet) -> Trainer<'a> {
        Trainer { checkpoints: None, ..self.trainer("", data, &|_| None) }
    }
}
