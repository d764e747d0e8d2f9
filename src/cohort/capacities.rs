//! The colleges' numbers of seats.

use super::roles::{Roles, Seats};
use crate::{error::Result, input::Table};

/// For each row of the table, NaN where unknown. Only `rows` are checked.
pub(super) fn read(table: &Table, roles: &Roles, rows: &[u32]) -> Result<Option<Vec<f64>>> {
    let Some(name) = roles.colleges.capacity.as_ref().filter(|_| roles.seats != Seats::Unread)
    else {
        return Ok(None);
    };
    let field = table.find(name, "colleges.capacity")?;
    let seats = table.numbers(field)?;
    let cells = || rows.iter().map(|&row| (row as usize, seats[row as usize]));
    let wrong = cells().filter(|(_, x)| !x.is_nan() && (*x < 0.0 || x.fract() != 0.0));
    let wrong = wrong.map(|(row, x)| (row, x.to_string()));
    table.note(field, wrong, "are not a number of seats", "give whole numbers from 0 up");
    let gaps = cells().filter(|(_, x)| x.is_nan() && roles.seats == Seats::Required);
    let gaps = gaps.map(|(row, _)| (row, ""));
    table.note(field, gaps, "have no capacity", "giving out seats needs it, and 0 means no seat");
    Ok(Some(seats))
}
