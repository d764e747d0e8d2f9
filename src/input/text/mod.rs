//! What a cell of text means, in the ways that people and programs spell things.

mod dates;
mod lists;
mod numbers;
mod quantity;

pub use lists::{parse_list, parse_vector};
pub use numbers::{Reading, is_code, parse_flag, parse_number};
pub use quantity::{Quantity, Spelling, evident, is_gap, is_null, settle};
