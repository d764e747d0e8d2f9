//! Fits W to the pairs: losses, optimizers, the shared weights and the epoch loop.

mod batch;
mod epochs;
mod loss;
mod options;
mod parallel;
mod reference;
mod shards;
mod shared;

pub use epochs::{Epoch, Summary, fit};
pub use options::{Mode, Options};
pub use shards::{Shard, Shards};

pub fn knob(name: &str, default: f32) -> f32 {
    std::env::var(name).map_or(default, |v| v.parse().unwrap())
}
