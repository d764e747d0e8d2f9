//! From preferences to the market: demand, each college's likely applicants, and seats.

mod applications;
mod assignment;
mod demand;
mod draw;
mod forecast;
mod priorities;
mod prospects;
mod seats;

pub use applications::Applications;
pub use assignment::{Assignment, Placements, Unranked};
pub use demand::{DemandOptions, anyone_waits, forecast_demand};
pub use forecast::Forecast;
pub use priorities::Priorities;
pub use prospects::Prospects;
