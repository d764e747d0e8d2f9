//! The colleges' numbers of seats.

use super::roles::{Roles, Seats};
use crate::index::{CollegeIndex, indexes};
use crate::input::{Table, cells_of};
use crate::{error::Result, features::lone_number};

/// The seats in each row of the table, NaN where unknown. Only `rows` are checked.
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

/// The positions among `rows` of the colleges whose capacity is 0. A run that gives out no seats
/// takes any other cell, such as `unlimited`, for a college with room.
pub(super) fn without_seats(
    table: &Table,
    roles: &Roles,
    rows: &[u32],
) -> Result<Vec<CollegeIndex>> {
    let Some(name) = &roles.colleges.capacity else { return Ok(Vec::new()) };
    let cells = table.feature_texts(table.find(name, "colleges.capacity")?)?;
    // A spreadsheet's arithmetic may leave a trace of rounding in a 0.
    let is_zero = |cell: &str| lone_number(cell.trim()).is_some_and(|seats| seats.abs() < 1e-6);
    let cells = cells_of(&cells, rows).into_iter().zip(indexes(rows.len()));
    let full = Vec::from_iter(cells.filter(|cell| is_zero(cell.0)).map(|cell| cell.1));
    if full.len() == rows.len() && roles.seats == Seats::Unread {
        return Err(table.fault(format!(
            "column `{name}` is 0 for every college, so none could be recommended; correct it, or \
             remove `colleges.capacity`"
        )));
    }
    Ok(full)
}
