//! Where each row of a table came from, for messages.

use std::fmt::Display;
use std::path::PathBuf;

use crate::error::Error;

pub struct Origin {
    pub path: PathBuf,
    pub(super) parts: Vec<PartOrigin>,
}

pub(super) struct PartOrigin {
    pub path: PathBuf,
    pub first_row: usize,
    /// Each row's line in a text file.
    pub lines: Option<Vec<u32>>,
}

impl Origin {
    pub fn fault(&self, problem: impl Display) -> Error {
        Error::input(format!("{}: {problem}", self.path.display()))
    }

    /// `row` counts from 0; the message counts from 1.
    pub fn place(&self, row: usize) -> String {
        let part = &self.parts[self.parts.partition_point(|part| part.first_row <= row) - 1];
        let place = match &part.lines {
            Some(lines) => format!("line {}", lines[row - part.first_row]),
            None => format!("row {}", row - part.first_row + 1),
        };
        match part.path.strip_prefix(&self.path).unwrap_or(&part.path) {
            name if name.as_os_str().is_empty() => place,
            name => format!("{place} of {}", name.display()),
        }
    }
}
