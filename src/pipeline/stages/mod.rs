//! Each stage's parameters, and how it reads earlier files, calls the library and writes its own.

mod assign;
mod demand;
mod evaluate;
mod factorize;
mod ingest;
mod pairs;
mod refit;
mod report;
mod score;
mod train;

pub use assign::AssignStep;
pub use demand::DemandStep;
pub use evaluate::{EvaluateJob, EvaluateStep};
pub use factorize::{EmbedJob, FactorizeStep, ListStatsJob};
pub use ingest::{IngestJob, IngestStep, PRETRAINED, SWAPPED};
pub use pairs::{PairsJob, PairsStep};
pub use refit::RefitStep;
pub use report::ReportStep;
pub use score::ScoreStep;
pub use train::{StatsJob, TrainOutput, TrainStep};
