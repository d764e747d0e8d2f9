//! From preferences to the market: demand, each college's likely applicants, and seats.

mod draw;
mod forecast;
mod prospects;
mod seats;

pub use draw::ListDrawer;
pub use forecast::{Counts, Forecast, Outlook};
pub use prospects::Prospects;
pub use seats::{Application, Placements, UNRANKED, assign};
