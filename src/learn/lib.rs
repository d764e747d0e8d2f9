//! The layer that learns and ranks: pairs, the model, scoring, evaluation and training.

use matchrank_base::{error, index, kernels, monitor, ragged, random};
use matchrank_data::{cohort, features, history, input};
#[cfg(test)]
use matchrank_data::{store, synth};

pub mod evaluate;
pub mod model;
pub mod pairs;
pub mod score;
#[cfg(test)]
mod testing;
pub mod train;
