//! From preferences to the market: whole lists, demand, seats, and what would happen if.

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

pub use applicants::{Applicants, Blank, ListSource};
pub use assignment::{Assignment, Placements, assign_once};
pub use demand::forecast_demand;
pub use forecast::Forecast;
pub use lists::{Drawer, ListLearner};
pub use mutual::{
    Equilibrium, MutualOptions, MutualSummary, OtherSide, RankingEffect, TwoSides,
    recommend_mutually, standardised,
};
pub use priorities::{Priorities, PriorityRule, SwappedRun, Unranked};
pub use prospects::{Prospect, Prospects};
pub use simulation::{
    AT_RISK, Backtest, CollegeMeasure, CollegeResult, Compared, Interval, Market, ScenarioResult,
    ShardChances, SimulateOptions, Simulation, Simulator, SliceResult, StudentMeasure,
};
