//! Each stage reads earlier stages' files, calls the algorithms, and writes files of its own.

pub mod evaluate;
pub mod factorize;
pub mod ingest;
pub mod pairs;
pub mod publish;
pub mod score;
mod shards;
pub mod train;

pub use evaluate::Figure;
pub use shards::{PUBLISHED, Shards, find_student};
