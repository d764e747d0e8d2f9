//! From lists to pairs: levels, soft targets, and each student's pairs in a compact form.

mod expand;
mod group;
mod options;

pub use expand::PairCounts;
pub use group::{Entry, QueryGroup, QueryGroups, level, sort_entries, target_complement};
pub use options::{PairOptions, Unlisted};
