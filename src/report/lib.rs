//! What a run says of itself: `report.html`, which needs no network and shows no single student,
//! and the drift of its tables.

use matchrank_base::{error, index, kernels, monitor};
use matchrank_data::{cohort, features, history, input};
use matchrank_engine::{format, graph};
use matchrank_learn::{evaluate, model, train};
use matchrank_market as market;

mod baselines;
mod brief;
mod charts;
mod drift;
mod drivers;
mod interactions;
mod map;
mod mutual;
mod naming;
mod nouns;
mod page;
mod places;
mod rules;
mod seats;
mod simulation;

pub use drift::drift_since;
pub use page::{Notes, ReportData, render_page, render_seats_page};
