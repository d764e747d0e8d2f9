//! The keys of the pipeline file, and their checks.

mod check;
mod check_market;
mod config;
mod file;
mod gate;
mod require;
mod schema;
mod tables;

pub use config::{Config, ScoreOptions};
pub use file::{config_of, keys_of, parse_keys, set_json, set_text};
pub use gate::{GateOptions, GateSetting};
pub use schema::json_schema;
pub use tables::{OTHER_SIDE, SCENARIO, TableSetting};
