//! What an epoch of AdaGrad starts from, on one machine or on many.

use serde::{Deserialize, Serialize};

use super::loss::{Loss, LossSum};
use super::{state::OptimizerState, stats::TrainingStats};
use crate::error::Result;

/// The settings of AdaGrad for one training.
#[derive(Clone, Serialize, Deserialize)]
pub struct OptimizerSpec {
    pub loss: Loss,
    pub rate: f32,
    /// The L2 penalty of each row of W.
    pub penalties: Vec<f32>,
    /// The penalty of each column of B, if the ids have maps.
    pub id_penalties: Vec<f32>,
    pub deterministic: bool,
    /// How many colleges each batch samples.
    pub sample_size: usize,
}

/// What every machine is told for one epoch.
#[derive(Clone, Serialize, Deserialize)]
pub struct EpochSpec {
    pub(super) optimizer: OptimizerSpec,
    /// The totals over all the machines' students, so that the penalty is shared among them all.
    pub(super) stats: TrainingStats,
    pub(super) seed: u64,
}

/// Has every machine train one epoch from a state, and hands on their results in a fixed order.
pub type ClusterEpoch<'a> = dyn Fn(&EpochSpec, &OptimizerState, &mut dyn FnMut(LossSum, OptimizerState)) -> Result<()>
    + Sync
    + 'a;
