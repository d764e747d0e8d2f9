//! A synthetic cohort whose choices follow a planted model.

mod cohort;
mod people;
mod tables;

pub use cohort::{draw_cohort, synthesize};
