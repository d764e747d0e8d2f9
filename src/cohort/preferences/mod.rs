//! The preferences table, in any of its layouts, as one ordered list a student.

pub(super) mod grid;
mod lists;
pub(super) mod meaning;
pub(super) mod ranks;
pub(super) mod wide;

pub(super) use lists::{among_profiles, read};
