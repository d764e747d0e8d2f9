//! One pass over a cohort's scores, which feeds any number of readers; and the parts of one score.

mod explain;
mod reader;
mod top;

pub use crate::model::BestColleges;
pub use explain::{Contribution, contributions};
pub use reader::{ScoreBlock, ScoreReader, read_scores};
