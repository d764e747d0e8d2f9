//! How far a training has come: all that is needed to go on after its last finished epoch.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::error::Result;

/// One row of the training history. Epoch 0 is the model that a warm start began from.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Epoch {
    pub number: u32,
    /// The mean over the loss's terms, each as it was met.
    pub loss: Option<f64>,
    /// The loss over that of a model that knows nothing.
    pub relative_loss: f64,
    pub validation_ndcg: Option<f64>,
    pub pairs: u64,
    /// The pass over the pairs, without validation.
    pub seconds: f64,
}

#[derive(Default)]
pub struct Progress {
    pub history: Vec<Epoch>,
    /// The weights of the best epoch.
    pub best_weights: Array2<f32>,
    /// The optimizer's own matrices; none once training has ended.
    pub state: Vec<Array2<f32>>,
}

impl Progress {
    pub fn epochs(&self) -> u32 {
        self.history.last().map_or(0, |epoch| epoch.number)
    }

    /// The first epoch that validates best, or the last if none validates.
    pub fn best(&self) -> Option<Epoch> {
        let leads = |a: &Epoch, b: &Epoch| {
            b.validation_ndcg.is_some() && a.validation_ndcg >= b.validation_ndcg
        };
        self.history
            .iter()
            .copied()
            .reduce(|best, next| if leads(&best, &next) { best } else { next })
    }
}

/// Keeps the progress of each of a task's trainings, by name.
pub trait Checkpoints {
    fn load(&self, name: &str) -> Option<Progress>;
    fn save(&self, name: &str, progress: &Progress) -> Result<()>;
}
