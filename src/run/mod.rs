//! The layer that runs the graph on a disk: the cache, the gate, publishing, and clusters.

mod cache;
mod checkpoints;
pub mod cluster;
pub mod compare;
mod gate;
pub mod output;
mod pipeline;
mod previous;
mod publish;
mod receipt;
mod report;
mod resume;
mod stages;

pub use pipeline::{Pipeline, Run};
