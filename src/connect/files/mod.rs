//! A table in files: one file, a folder of parts, a glob, or a Delta table.

mod commits;
#[cfg_attr(not(feature = "delta"), path = "no_delta.rs")]
mod delta;
mod download;
mod lakes;
mod listing;
mod open;
mod path;
mod source;

pub use path::TablePath;
pub use source::FileListing;
