//! The command: flags in, results on standard output, an exit code out.

mod command;
mod evaluate;
mod explain;
mod flags;
mod init;
mod metrics;
mod office;
mod progress;
mod recommend;
mod service;
mod shard;
mod signals;
mod status;
mod summary;
mod terminal;

pub use command::{command_line, command_line_with};
