//! The roles that a column can be given, and what its name says of them.

use crate::input::{Field, Table};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Id,
    Period,
    Split,
    Label,
    Capacity,
    Opens,
    Closes,
    Latitude,
    Longitude,
    Number,
    Date,
    Vector,
    Category,
    Code,
    Set,
    Text,
    Ignored,
    Student,
    College,
    Rank,
    Score,
    Choice,
    Open,
    Time,
    Kind,
}

/// A key of the pipeline file that names no one column, its value, and why it is set.
pub struct InferredKey {
    pub name: &'static str,
    pub value: toml::Value,
    pub reason: &'static str,
}

impl InferredKey {
    pub fn new(name: &'static str, value: impl Into<toml::Value>, reason: &'static str) -> Self {
        Self { name, value: value.into(), reason }
    }
}

/// A column whose role is settled, and the reason.
pub type KnownColumn = (Field, Role, &'static str);

pub fn free_fields<'a>(table: &'a Table, known: &'a [KnownColumn]) -> impl Iterator<Item = Field> {
    table.data_fields().filter(|field| known.iter().all(|known| known.0 != *field))
}

/// Whether one of `words`, which spaces separate, is a word of the column's name, as in `home_zip`
/// or `HomeZip`.
pub fn is_named(table: &Table, field: Field, words: &str) -> bool {
    crate::input::text::has_word(table.name(field), words)
}
