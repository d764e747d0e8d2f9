//! A table cut by student, so that many machines together read the same cells as one machine would.

mod cutter;
mod file;
mod source;

pub use cutter::Cutter;
pub use source::{ShardSource, shard_rows};
