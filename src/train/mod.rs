//! Fits W to the pairs: losses, optimizers, the shared weights and the epoch loop.

mod batch;
mod cluster;
mod epochs;
mod loss;
mod options;
mod parallel;
mod progress;
mod reference;
mod sample;
mod shards;
mod shared;
mod tune;

pub use cluster::{Cluster, Orders, State};
pub use epochs::{Summary, Task};
pub use loss::{Loss, Tally};
pub use options::{Mode, Options};
pub use progress::{Checkpoints, Epoch, Progress};
pub use shards::{Census, Shard, Shards};
pub use tune::{Trial, tune};
