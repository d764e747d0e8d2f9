//! The library in memory: fit on Arrow batches, then score, explain, evaluate and simulate.

#![deny(missing_docs)]

mod dataset;
mod fit;
mod metric;
mod results;
mod scoring;
mod settings;

pub use dataset::Dataset;
pub use fit::{Fit, evaluate_table, fit, scores_name};
pub use metric::Metric;
pub use results::{Results, assign};
pub use scoring::Recommendation;
pub use settings::Settings;
