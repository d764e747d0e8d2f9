//! What a run says of itself: `report.html`, which needs no network and shows no single student,
//! and the drift of its tables.

mod baselines;
mod charts;
mod drift;
mod interactions;
mod map;
mod market;
mod mutual;
mod naming;
mod page;
mod places;
mod simulation;

pub use drift::drift_since;
pub use page::{Notes, ReportData, render_page};
