//! A run over many machines, whose tasks a scheduler such as Spark starts and repeats.
//!
//! The scheduler cuts the tables into shards by student. The driver fits the encoders, validates,
//! factorizes and reports on a sample of bounded size; all else is done by tasks, shard by shard.

mod driver;
mod exchange;
mod rounds;
mod task;
mod trainers;

pub use driver::Driver;
pub use rounds::Scheduler;
pub use task::Task;
