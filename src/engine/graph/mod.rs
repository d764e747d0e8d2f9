//! The graph of stages. A runner decides where their results are kept: in memory, or in a cache.

mod inputs;
mod journal;
mod memory;
mod plan;
pub mod stages;
mod step;
mod training_pairs;

pub use inputs::{Inputs, TablePaths, is_run, table_paths};
pub use journal::Journal;
pub use plan::{Findings, Ingested, Plan, Runner, SEATS_ALONE};
pub use step::{Cluster, Job, JobFiles, JobRequest, StageOutput, Step, Workspace};
pub use training_pairs::{PairSource, TrainingPairs};
