//! Fits a model: losses, optimizers, the epoch loop, tuning, the factors, folds and the refit.

mod batch;
mod checkpoint;
mod cluster;
mod epochs;
mod factorize;
mod fallback;
mod fitting;
mod folds;
pub mod loss;
mod options;
mod parallel;
mod personalize;
mod popularity;
mod race;
mod reference;
mod refit;
mod sample;
mod shared;
mod stats;
mod training;
mod training_set;
mod tune;
mod warm_start;

pub use checkpoint::{Checkpoint, Checkpoints, Epoch};
pub use cluster::{ClusterEpoch, EpochSpec, OptimizerState};
pub use epochs::{Trained, TrainingSummary};
pub use factorize::{FactorOptions, FactorSummary, Factorizer};
pub use options::{LossChoice, Mode, TrainOptions};
pub use parallel::ParallelSgd;
pub use popularity::is_popularity;
pub use race::RaceTrial;
pub use stats::TrainingStats;
pub use training::{TrainSpec, Training};
pub use training_set::TrainingSet;
pub use tune::Trial;
pub use warm_start::WarmStart;
