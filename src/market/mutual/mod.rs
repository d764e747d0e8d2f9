//! Recommendations that both sides want: the equilibrium of their scores, and its gains and costs.

mod effect;
mod equilibrium;
mod lot;
mod normaliser;
mod other_side;
mod rankings;
mod solver;
mod two_sides;

pub use effect::RankingEffect;
pub use equilibrium::{Equilibrium, StudentFactor};
pub use lot::lot_key;
pub use other_side::{OtherSide, standardised};
pub use rankings::{MutualColleges, MutualOptions, MutualShard, MutualSummary, recommend_mutually};
pub use two_sides::TwoSides;
