//! The library in memory: fit on Arrow batches, then score, explain, evaluate, save and load.

mod batch;
mod dataset;
mod fit;
mod metric;
mod model;
mod settings;

pub use batch::{EncodedTable, IdNeed};
pub use dataset::Dataset;
pub use fit::{Fit, Stages, fit, fit_sources};
pub use metric::Metric;
pub use model::Recommendation;
pub use settings::Settings;
