//! How far a training has come: all that is needed to go on after its last finished epoch.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::{error::Result, model::Weights};

/// One row of the training history. Epoch 0 is the model that a warm start began from, or
/// popularity.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Epoch {
    pub number: u32,
    /// The mean over the loss's terms, each under the weights as they were when it was computed.
    pub loss: Option<f64>,
    /// The loss over that of a model that knows nothing.
    pub relative_loss: f64,
    pub validation_ndcg: Option<f64>,
    pub pairs: u64,
    /// The time of the pass over the pairs, without validation.
    pub seconds: f64,
}

#[derive(Default)]
pub struct Checkpoint {
    pub history: Vec<Epoch>,
    /// The weights of the best epoch.
    pub best_weights: Weights,
    /// The optimizer's own matrices; none once training has ended.
    pub state: Vec<Array2<f32>>,
}

impl Checkpoint {
    pub fn epochs(&self) -> u32 {
        self.history.last().map_or(0, |epoch| epoch.number)
    }

    /// The first epoch that validates best, or the last if none validates.
    pub fn best(&self) -> Option<Epoch> {
        let is_better = |a: &Epoch, b: &Epoch| {
            b.validation_ndcg.is_some() && a.validation_ndcg >= b.validation_ndcg
        };
        self.history.iter().copied().reduce(|a, b| if is_better(&a, &b) { a } else { b })
    }
}

/// Keeps the checkpoint of each of a stage's trainings, by name.
pub trait Checkpoints: Sync {
    fn load(&self, name: &str) -> Option<Checkpoint>;
    fn save(&self, name: &str, checkpoint: &Checkpoint) -> Result<()>;
}
