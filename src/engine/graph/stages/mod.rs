//! Each stage's parameters, and how it reads earlier files, calls the library and writes its own.

mod assign;
mod chance;
mod demand;
mod evaluate;
mod factorize;
mod ingest;
mod list_model;
mod mutual;
mod other_side;
mod pairs;
mod refit;
mod same_students;
mod scenarios;
mod score;
mod simulate;
mod train;

pub use assign::AssignStep;
pub use chance::{ChanceStep, ChoosinessJob};
pub use demand::DemandStep;
pub use evaluate::{EvaluateJob, EvaluateStep, MetricsAhead};
pub use factorize::{EmbedJob, FactorizeStep, ListStatsJob, TrainedFiles};
pub use ingest::{IngestStep, PRETRAINED};
pub use list_model::{EvaluatedFiles, ListModelStep};
pub use mutual::MutualStep;
pub use other_side::OtherSideStep;
pub use pairs::{PairsJob, PairsStep};
pub use refit::RefitStep;
pub use scenarios::ScenariosStep;
pub use score::ScoreStep;
pub use simulate::SimulateStep;
pub use train::{StartLoader, TrainOutput, TrainStep};
