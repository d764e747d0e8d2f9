//! Many draws of a market under each scenario, on the same random numbers.

mod backtest;
mod chances;
mod market;
mod outcome;
mod results;
mod simulator;
mod spread;

pub use backtest::{Backtest, Simulation};
pub use chances::{AT_RISK, ShardChances};
pub use market::Market;
pub use outcome::{CollegeMeasure, StudentMeasure};
pub use results::{CollegeResult, Compared, ScenarioResult, SliceResult};
pub use simulator::{SimulateOptions, Simulator};
pub use spread::Interval;
