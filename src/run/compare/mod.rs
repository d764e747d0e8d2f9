//! Compares two runs, or a run and a table of scores, on the students who are held out.

mod paired;
mod runs;

pub use runs::compare_runs;
