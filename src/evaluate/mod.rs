//! How well the order of scores agrees with students' lists.

mod balance;
mod dimensions;
mod figures;
mod holdout;
mod mean;
mod metrics;
mod odds;
mod popularity;
mod protocol;
mod ranking;
mod rating;
mod sharpness;
mod sheet;
#[cfg(test)]
mod simulation;
mod spread;
mod student_table;
mod tallies;

pub use balance::choose_balance;
pub use dimensions::{narrowest, rate_widths};
pub use figures::{
    CROSS_VALIDATION, Figure, Lead, OURS, best_split, write_comparisons, write_metrics,
};
pub use holdout::Holdout;
pub use odds::Calibration;
pub use popularity::Popularity;
pub use protocol::{Measure, Protocol};
pub use ranking::Ranking;
pub use rating::{Rating, rate};
pub use sharpness::choose_sharpness;
pub use sheet::{BASELINES, COMPLETION, Panel, Totals};
pub use student_table::StudentTable;
pub use tallies::Tallies;
