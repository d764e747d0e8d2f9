//! How well the order of scores agrees with students' lists.

mod balance;
mod dimensions;
mod holdout;
mod mean;
mod metrics;
mod rating;

pub use balance::choose_balance;
pub use dimensions::choose_dimensions;
pub use holdout::Holdout;
pub use mean::Mean;
pub use metrics::{Judge, Metric};
pub use rating::{Rating, rate};
