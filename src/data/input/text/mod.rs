//! What a cell of text means, in the ways that people and programs spell things.

mod dates;
mod lists;
mod name_pattern;
mod numbers;
mod quantity;
mod ranks;
mod terms;

pub use dates::{far_date, unknown_zone_among_others};
pub use lists::{ListReader, has_ties, parse_vector};
pub use name_pattern::{NamePattern, has_word};
pub use numbers::{
    Reading, flag_words, is_code, parse_flag, parse_number, plain_numbers, without_noise,
};
pub use quantity::{ColumnSpellings, Quantity, Spelling, evident, is_gap, is_null, settle};
pub use ranks::{ordinal_word, parse_rank, parse_verdict};
pub use terms::{SetCell, TermKind, comma_parts, each_word, has_comma};
