//! Scores from a model: in blocks for a cohort, one at a time for a program, in parts for a person.

mod explain;
mod scorer;
mod served;

pub use explain::explain;
pub use scorer::Scorer;
pub use served::{Model, Recommendation};
