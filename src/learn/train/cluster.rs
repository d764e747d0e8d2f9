//! An epoch over many machines: each trains the same start on its own students, and the results are merged.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::stats::TrainingStats;
use crate::error::Result;
use crate::train::loss::{Loss, LossSum};

/// [W P], and AdaGrad's sums of squares.
pub type OptimizerState = [Array2<f32>; 2];

/// What one training is to do.
#[derive(Clone, Serialize, Deserialize)]
pub struct OptimizerSpec {
    pub loss: Loss,
    pub rate: f32,
    /// The L2 penalty of each row of W.
    pub penalties: Vec<f32>,
    pub deterministic: bool,
    /// How many colleges each batch samples.
    pub sample_size: usize,
}

/// What every machine is told for one epoch.
#[derive(Clone, Serialize, Deserialize)]
pub struct EpochSpec {
    pub(super) optimizer: OptimizerSpec,
    /// Those of all the machines' students, so that the penalty is shared among them all.
    pub(super) stats: TrainingStats,
    pub(super) seed: u64,
}

/// Has every machine train one epoch from a state, and hands on their results in a fixed order.
pub type ClusterEpoch<'a> = dyn Fn(&EpochSpec, &OptimizerState, &mut dyn FnMut(LossSum, OptimizerState)) -> Result<()>
    + Sync
    + 'a;

impl EpochSpec {
    /// The mean of the machines' weights, and of their squares. Summed squares slow the steps down
    /// too soon, and a merged step that is much longer than the mean overshoots.
    pub(super) fn merged(
        &self,
        cluster: &ClusterEpoch,
        start: &OptimizerState,
    ) -> Result<(LossSum, OptimizerState)> {
        let (mut means, mut total, mut count) = (start.clone(), LossSum::default(), 0f32);
        cluster(self, start, &mut |sum, state| {
            total += sum;
            count += 1.0;
            for (mean, theirs) in means.iter_mut().zip(&state) {
                mean.zip_mut_with(theirs, |mean, theirs| *mean += (theirs - *mean) / count);
            }
        })?;
        Ok((total, means))
    }
}
