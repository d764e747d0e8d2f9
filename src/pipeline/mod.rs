//! The library's caching client: one plan of stages, their cache, the gate, and publishing.

mod cache;
pub mod cluster;
mod compare;
mod executor;
mod external;
mod gate;
mod inputs;
mod market_plan;
pub mod output;
mod plan;
mod previous;
mod publish;
mod results;
mod resume;
mod run;
mod simulation;
mod stages;
mod worker;
mod workspace;

pub use compare::{compare_runs, model_name};
pub use external::evaluate_table;
pub use inputs::{Inputs, ScenarioInputs, open_sources, table_paths};
pub use run::{Pipeline, Run};
pub use simulation::MarketInputs;
pub use worker::run_task;
