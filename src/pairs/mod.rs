//! From lists to pairs: levels, soft targets, and the pair table's files.

mod contest;
mod table;

pub use contest::{Contest, Contests, Entry, Unlisted, doubt, level};
pub use table::{read_pairs, write_pairs};
