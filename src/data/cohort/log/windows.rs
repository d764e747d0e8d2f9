//! When each college opens and closes.

use super::times::TimeColumn;
use crate::cohort::roles::CollegeRoles;
use crate::{error::Result, history::TimeScale, input::Table};

/// The times at which each row of the college table opens, and at which it closes. A missing time
/// is an infinity.
pub fn read_windows(
    table: &Table,
    roles: &CollegeRoles,
    scale: TimeScale,
) -> Result<[Vec<f64>; 2]> {
    let read = |name: &Option<String>, key, unbounded: f64| {
        let Some(name) = name else { return Ok((None, vec![unbounded; table.height()])) };
        let column = TimeColumn::read(table, name, key)?;
        let (field, times) = (column.field, column.on(scale, table)?);
        let bound = |time: f64| if time.is_nan() { unbounded } else { time };
        Result::Ok((Some(field), Vec::from_iter(times.into_iter().map(bound))))
    };
    let (_, opens) = read(&roles.opens, "colleges.opens", f64::NEG_INFINITY)?;
    let (field, closes) = read(&roles.closes, "colleges.closes", f64::INFINITY)?;
    let early = (0..closes.len()).filter(|&row| closes[row] < opens[row]);
    let early = early.map(|row| (row, scale.spell(closes[row])));
    let advice = "`colleges.closes` cannot come before `colleges.opens`, so correct one of them";
    field.map_or(Ok(()), |field| table.check(field, early, "close before they open", advice))?;
    Ok([opens, closes])
}
