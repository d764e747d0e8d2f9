//! `report.html`: a run's findings on one page, which needs no network and shows no single student.

mod charts;
mod interactions;
mod map;
mod market;
mod page;
mod standing;

pub use interactions::interactions;
pub use map::map;
pub use market::{demand, placements};
pub use page::{Findings, page};
