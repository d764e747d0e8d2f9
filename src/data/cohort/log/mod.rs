//! A log of events as input: its times, its clock, and the horizons of its backtest.

mod backtest;
mod clock;
mod events;
mod everyone;
mod stored;
mod times;
mod windows;

pub(super) use backtest::{Examples, Horizons};
pub(super) use clock::Horizon;
pub use clock::{TEST_PERIOD, VALIDATION_PERIOD};
pub use events::Log;
pub(super) use events::LogTable;
pub use everyone::Everyone;
pub use stored::{read_snapshot, snapshot_columns};
pub(super) use windows::read_windows;
