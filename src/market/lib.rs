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
mod demand;
mod forecast;
mod lists;
mod mutual;
mod prospects;
mod seats;
mod simulation;
#[cfg(test)]
#[path = "../learn/testing.rs"]
mod testing;

pub use applicants::{Applicants, ListSource, draws_any_list};
pub use demand::forecast_demand;
pub use forecast::Forecast;
pub use lists::{Drawer, ListLearner};
pub use mutual::{
    Equilibrium, MutualColleges, MutualOptions, MutualShard, MutualSummary, OtherSide,
    RankingEffect, StudentFactor, TwoSides, lot_key, recommend_mutually, standardised,
};
pub use prospects::{Prospect, Prospects};
pub use seats::{
    Account, Admissions, CutoffRow, OfficialResult, Placements, Reason, RefusalRow, ScoreUnit,
    SeatKind, SwappedRun, assign_once,
};
pub use simulation::{
    AT_RISK, Backtest, CollegeMeasure, CollegeResult, Compared, CutoffStart, Interval,
    KnownPeriods, MakeUp, Market, ScenarioResult, ShardChances, SimulateOptions, Simulation,
    Simulator, SliceResult, StudentMeasure,
};
