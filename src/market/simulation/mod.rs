//! Many draws of a market under each scenario, on the same random numbers.

mod anchors;
mod backtest;
mod chances;
mod known_periods;
mod market;
mod moves;
mod outcome;
mod results;
mod simulator;
mod spread;

pub use backtest::{Backtest, CutoffStart, Simulation};
pub use chances::{AT_RISK, ShardChances};
pub use known_periods::KnownPeriods;
pub use market::Market;
pub use outcome::{CollegeMeasure, StudentMeasure};
pub use results::{CollegeResult, Compared, MakeUp, ScenarioResult, SliceResult};
pub use simulator::{SimulateOptions, Simulator};
pub use spread::Interval;
