//! The layer of matchrank that goes from preferences to the market: whole lists, demand, seats,
//! both sides' wishes, and what would happen if.

use matchrank_base::{error, index, kernels, monitor, ragged, random};
#[cfg(test)]
use matchrank_data::synth;
use matchrank_data::{cohort, features, input, store};
#[cfg(test)]
use matchrank_learn::train;
use matchrank_learn::{evaluate, model, score};

mod applicants;
mod applications;
mod assignment;
mod coverage;
mod demand;
mod forecast;
mod lists;
mod mutual;
mod priorities;
mod priority_keys;
mod prospects;
mod seats;
mod simulation;
#[cfg(test)]
#[path = "../learn/testing.rs"]
mod testing;

pub use applicants::{Applicants, Blank, ListSource};
pub use assignment::{Assignment, Placements, assign_once};
pub use demand::forecast_demand;
pub use forecast::Forecast;
pub use lists::{Drawer, ListLearner};
pub use mutual::{
    Equilibrium, MutualColleges, MutualOptions, MutualShard, MutualSummary, OtherSide,
    RankingEffect, StudentFactor, TwoSides, lot_key, recommend_mutually, standardised,
};
pub use priorities::{PriorityRule, SwappedRun, Unranked};
pub use prospects::{Prospect, Prospects};
pub use simulation::{
    AT_RISK, Backtest, CollegeMeasure, CollegeResult, Compared, Interval, Market, ScenarioResult,
    ShardChances, SimulateOptions, Simulation, Simulator, SliceResult, StudentMeasure,
};
