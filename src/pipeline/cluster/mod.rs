//! A run over many machines, whose tasks a scheduler such as Spark starts and repeats.
//!
//! The scheduler cuts the tables into shards by student. The driver fits the encoders, validates,
//! factorizes and reports on a sample of bounded size; all else is done by tasks, shard by shard.

mod driver;
mod exchange;
mod protocol;

pub use driver::{Driver, Partition};
pub use exchange::Exchange;
pub use protocol::{Scheduler, Task};
