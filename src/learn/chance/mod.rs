//! Learns the chance of a yes from the declined pairs, and measures it on held-out ones.

mod additive;
mod calibration;
mod learn;
mod pair_term;

pub use learn::{ChanceLearner, YES_METRICS};
