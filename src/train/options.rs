//! The `[train]` section of the pipeline file.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use crate::train::loss::Loss;

/// How the threads share the training.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Mode {
    /// Workers update the shared weights whenever they are ready.
    #[default]
    Hogwild,
    /// Workers take turns in a fixed order, so that the same input always gives the same model.
    Deterministic,
    /// One pair at a time, at a constant rate.
    Reference,
}

#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TrainOptions {
    pub mode: Mode,
    pub loss: Loss,
    /// The most epochs; training stops earlier once validation stalls.
    #[default(NonZeroU32::new(30).expect("above 0"))]
    pub epochs: NonZeroU32,
    /// Unset, it follows from the size of the features.
    pub learning_rate: Option<f64>,
    pub l2: Option<f64>,
    /// With more than twice as many colleges, each batch scores a sample of this size.
    #[default(NonZeroU32::new(3072).expect("above 0"))]
    pub sampled_colleges: NonZeroU32,
    /// Start from the published model.
    pub warm_start: bool,
    /// After evaluation, train again on every student.
    pub refit: bool,
}
