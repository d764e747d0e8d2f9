//! Scores from embeddings: in blocks for a cohort, one at a time for a program.

mod blocks;
mod scorer;

pub use blocks::for_each_block;
pub use scorer::{Model, Recommendation};
