//! Tables in which one side ranks the other, in any layout. The preferences become one ordered list
//! a student, and the priorities are read by the same code.

pub(super) mod grid;
mod lists;
pub(super) mod meaning;
pub(super) mod ranked;
pub(super) mod ranks;
pub(super) mod wide;

pub(super) use lists::{among_profiles, read};
