//! What a run says of itself: `report.html`, which needs no network and shows no single student,
//! and the drift of its tables.

use matchrank_base::{error, index, kernels};
use matchrank_data::{cohort, features, history, input};
use matchrank_engine::{format, graph};
use matchrank_learn::{evaluate, model, train};
use matchrank_market as market;

mod baselines;
mod charts;
mod drift;
mod interactions;
mod map;
mod mutual;
mod naming;
mod page;
mod places;
mod seats;
mod simulation;

pub use drift::drift_since;
pub use page::{Notes, ReportData, render_page};
