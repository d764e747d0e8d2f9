//! Where each row of a table came from, for messages.

use std::fmt::Display;

use crate::error::Error;

pub struct Origin {
    pub name: String,
    pub(super) parts: Vec<PartOrigin>,
}

pub(super) struct PartOrigin {
    pub name: String,
    pub first_row: usize,
    /// Each row's line in a text file.
    pub lines: Option<Vec<u32>>,
}

impl Origin {
    pub fn fault(&self, problem: impl Display) -> Error {
        Error::input(format!("{}: {problem}", self.name))
    }

    /// `row` counts from 0; the message counts from 1.
    pub fn place(&self, row: usize) -> String {
        let part = &self.parts[self.parts.partition_point(|part| part.first_row <= row) - 1];
        let place = match &part.lines {
            Some(lines) => format!("line {}", lines[row - part.first_row]),
            None if part.name.is_empty() => format!("row {}", row + 1),
            None => format!("row {}", row - part.first_row + 1),
        };
        if part.name.is_empty() { place } else { format!("{place} of {}", part.name) }
    }
}
