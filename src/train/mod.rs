//! Fits W to the pairs: losses, optimizers, the shared weights and the epoch loop.

mod batch;
mod epochs;
mod loss;
mod options;
mod parallel;
mod reference;
mod shards;
mod shared;
mod tune;

pub use epochs::{Epoch, Summary, Task};
pub use loss::Loss;
pub use options::{Mode, Options};
pub use shards::{Shard, Shards};
pub use tune::{Trial, tune};
