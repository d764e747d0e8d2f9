//! The layer of matchrank that every client goes through: the settings, the stored formats, the
//! model, the recommender, and the graph of stages.

#[cfg(test)]
use matchrank_base::random;
use matchrank_base::{error, index, kernels, monitor};
use matchrank_connect as connect;
use matchrank_data::{cohort, features, history, input, store, synth};
use matchrank_learn::{chance, evaluate, model, pairs, score, train};
use matchrank_market as market;

pub mod api;
pub mod format;
pub mod graph;
pub mod recommend;
pub mod settings;
#[cfg(test)]
#[path = "../learn/testing.rs"]
mod testing;
pub mod trained;
