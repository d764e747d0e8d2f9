//! The keys of the pipeline file, and their checks.

mod check;
mod config;
mod file;
mod schema;

pub use config::{Config, GateOptions, ScoreOptions};
pub use file::{config_of, parse_config};
pub use schema::json_schema;
