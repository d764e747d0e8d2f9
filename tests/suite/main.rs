//! Drives the real binary and the public library. One target, so that it is linked once.

mod bad_input;
mod cache;
mod eligibility;
mod explain;
mod features;
mod ids;
mod library;
mod outputs;
mod pair_features;
mod pairs;
mod periods;
mod personal;
mod project;
mod publishing;
mod real_cohorts;
mod settings;
mod synth;
mod table;
mod training;
mod tuning;
