//! The layer that learns and ranks: pairs, the model, scoring, evaluation, training and the
//! chance of a yes.

use matchrank_base::{error, index, kernels, monitor, ragged, random};
#[cfg(test)]
use matchrank_data::synth;
use matchrank_data::{cohort, features, history, input, store};

pub mod chance;
pub mod evaluate;
pub mod model;
pub mod pairs;
pub mod score;
#[cfg(test)]
mod testing;
pub mod train;
