//! The layer of matchrank that turns tables into an encoded cohort, in memory or in a folder.

use matchrank_base::{error, index, kernels, monitor, ragged, random};

pub mod cohort;
pub mod features;
pub mod history;
pub mod input;
pub mod store;
pub mod synth;
#[cfg(test)]
mod testing;
