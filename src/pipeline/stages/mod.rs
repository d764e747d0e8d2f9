//! Each stage reads earlier stages' files, calls the algorithms, and writes files of its own.

pub mod adopt;
pub mod assign;
mod checkpoints;
pub mod demand;
pub mod evaluate;
pub mod factorize;
mod folds;
mod held;
pub mod ingest;
pub mod pairs;
mod priorities;
pub mod publish;
pub mod refit;
pub mod report;
pub mod score;
mod shards;
pub mod train;
mod warm;

pub use held::LABELS;
pub use priorities::PRIORITIES;
pub use shards::{PUBLISHED, SLICES, Shards, find_student};
