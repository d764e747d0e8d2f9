//! A table of the colleges' order of the students.

mod order_column;
mod table;

pub(super) use table::read;
