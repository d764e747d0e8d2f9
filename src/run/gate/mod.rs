//! Whether a run is fit to take the published one's place.

mod check;
mod lists;
mod log;
mod rule;
mod stored;

pub use check::Gate;
pub use rule::GateRule;
pub use stored::validation_files;
