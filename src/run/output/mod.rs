//! The output folder: its lock, its runs, and which of them is the latest.

mod folder;
mod ledger;
mod outcome;
mod prune;
mod remote;
mod rollback;
mod runs;
mod status;

pub use folder::{Output, check_run_id};
pub use rollback::rollback;
pub use status::{RunListing, list_runs};
