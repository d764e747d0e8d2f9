//! One pass over a cohort's scores, which feeds any number of readers; and the parts of one score.

mod explain;
mod reader;
mod top;

pub use explain::{Contribution, contributions};
pub use reader::{BestColleges, ScoreBlock, ScoreReader, read_scores};
