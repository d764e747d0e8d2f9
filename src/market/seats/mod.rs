//! Gives out the seats: the colleges' priorities, the mechanism, swaps and the fallback.

mod acceptance;
mod account;
mod admissions;
mod assignment;
mod contest;
mod coverage;
mod fallback;
mod held;
mod intake;
mod official;
#[cfg(test)]
mod plain;
mod priorities;
mod priority_table;
mod swaps;

pub use account::{Account, CutoffRow, RefusalRow};
pub use admissions::Admissions;
pub use assignment::{Assignment, Seat, SeatKind};
pub use contest::Reason;
pub use official::{OfficialResult, Placements, assign_once};
pub use priorities::ScoreUnit;
pub use priority_table::SwappedRun;
