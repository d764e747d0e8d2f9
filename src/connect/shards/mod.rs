//! A table cut by student, so that many machines read between them the cells that one would.

mod cutter;
mod file;
mod source;

pub use cutter::Cutter;
pub use source::{ShardSource, shard_rows};
