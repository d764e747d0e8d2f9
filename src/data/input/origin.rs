//! Where each row of a table came from, for messages.

use std::fmt::Display;

use crate::error::{Error, Result};
use crate::monitor::{Monitor, Warning};

/// The number that an editor shows beside each row of a part.
#[derive(Default)]
pub struct Lines {
    /// Whether these are the lines of a text file, and not rows.
    pub are_text: bool,
    /// A row and its number, wherever that does not follow from the row before.
    jumps: Vec<(u32, u32)>,
}

impl Lines {
    /// Records a row's number. Rows must come in order.
    pub fn set(&mut self, row: usize, line: u32) {
        if self.of(row) != line as usize {
            self.jumps.push((row as u32, line));
        }
    }

    pub fn of(&self, row: usize) -> usize {
        let earlier = &self.jumps[..self.jumps.partition_point(|jump| jump.0 as usize <= row)];
        let (from, line) = earlier.last().copied().unwrap_or((0, 1));
        line as usize + row - from as usize
    }

    pub fn unit(&self) -> &'static str {
        if self.are_text { "line" } else { "row" }
    }
}

pub struct Origin {
    pub name: String,
    pub parts: Vec<PartOrigin>,
}

pub struct PartOrigin {
    pub name: String,
    pub first_row: usize,
    pub lines: Lines,
}

impl Origin {
    pub fn fault(&self, problem: impl Display) -> Error {
        Error::in_table(&self.name, problem)
    }

    /// Gives a check's warnings, or its problem, as this table's.
    pub fn report(&self, checked: Result<Vec<String>, String>, monitor: &Monitor) -> Result<()> {
        let warnings = checked.map_err(|problem| self.fault(problem))?;
        warnings.into_iter().for_each(|x| monitor.warn(Warning::from(x).in_table(&self.name)));
        Ok(())
    }

    pub(super) fn part(&self, row: usize) -> &PartOrigin {
        &self.parts[self.parts.partition_point(|part| part.first_row <= row) - 1]
    }

    /// Where a row is, in words. `row` counts from 0, and the message from 1.
    pub fn place(&self, row: usize) -> String {
        let part = self.part(row);
        let first = if part.name.is_empty() && !part.lines.are_text { 0 } else { part.first_row };
        let place = format!("{} {}", part.lines.unit(), part.lines.of(row - first));
        if part.name.is_empty() { place } else { format!("{place} of {}", part.name) }
    }
}
