//! The pipeline file, the order of the stages, their cache, and publishing.

mod cache;
mod cluster;
mod compare;
mod file;
mod foreign;
mod gate;
mod manifest;
mod order;
mod output;
mod progress;
mod run;
mod schema;
mod settings;
mod stages;

pub use cluster::{Scheduler, Task};
pub use compare::compare;
pub use foreign::judge_scores;
pub use manifest::{Manifest, Status};
pub use output::{Listed, rollback, status};
pub use progress::{Event, Stage};
pub use run::{Pipeline, Run, on_threads};
pub use schema::schema;
pub use stages::{PUBLISHED, find_student};
