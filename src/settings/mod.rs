//! The keys of the pipeline file, and their checks.

mod check;
mod config;
mod file;
mod gate;
mod schema;

pub use config::{Config, ScoreOptions};
pub use file::{config_of, parse_config, parse_keys};
pub use gate::{GateOptions, GateSetting};
pub use schema::json_schema;
