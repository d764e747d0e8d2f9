//! What a log of events says of the colleges at one time, and the features that a student's own
//! history has with each college.

mod bags;
mod content;
mod embedding;
mod event;
mod evidence;
mod layout;
mod neighbours;
mod one_college;
mod peers;
mod plain;
mod rules;
mod snapshot;
mod time;
mod trend;

pub use bags::Asker;
pub use event::{DECLINED, LogEvent, outcomes, until};
pub use evidence::Evidence;
pub use layout::{CONTEXT, names, rough_weights, width};
pub use plain::Reason;
pub use rules::LogRules;
pub use snapshot::{Catalogue, Snapshot, SnapshotTables, Typical};
pub use time::{DAY, TimeScale, date_unit};
pub use trend::{CORRECTION, HALF_LIVES, WIDTH as TREND_WIDTH};
