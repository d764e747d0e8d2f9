//! A run over many machines, whose tasks a scheduler such as Spark starts and repeats.
//!
//! Tasks cut the tables into shards by student. The driver fits the encoders, validates, factorizes
//! and reports on a sample of bounded size; all else is done by tasks, shard by shard. Only for the
//! stages in which students compete does the driver read them all.

mod cut;
mod driver;
mod exchange;
mod ingest;
mod jobs;
mod protocol;
mod training;
mod worker;

pub use cut::begin_on_cluster;
pub use driver::Driver;
pub use protocol::{Scheduler, Task};
pub use worker::run_task;
