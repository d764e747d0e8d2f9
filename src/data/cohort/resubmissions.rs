//! A form whose rows are both the profiles and the choices, and which some students sent twice.

use foldhash::HashMap;

use super::{periods::PeriodColumn, profiles::Profiles, reading::Repeats, roles::Roles};
use crate::error::Result;
use crate::input::{RowOrder, Table};

/// Refuses an address that is spelled in two ways. If `repeats` is "last", also keeps only each
/// student's last row.
pub(super) fn keep_last(table: &Table, students: &mut Profiles, roles: &Roles) -> Result<()> {
    let (ids, order) = (&students.ids, RowOrder::new(table));
    let periods = PeriodColumn::read(table, roles.period.as_deref(), &students.rows)?;
    let (mut last, mut retyped) = (HashMap::default(), Vec::new());
    for &row in &students.rows {
        let id = ids.key(row);
        let person = if id.contains('@') { id.trim().to_lowercase() } else { id.to_owned() };
        let kept = last.entry((periods.of(row as usize), person)).or_insert(row);
        if ids.key(*kept) != id {
            retyped.push((row as usize, id));
        } else if roles.preferences.repeats == Repeats::Last {
            *kept = order.later(ids.field, *kept as usize, row as usize)? as u32;
        }
    }
    let problem =
        "repeat an address but for letter case or spaces, so one student would count twice";
    table.check(ids.field, retyped, problem, "spell it alike in each row")?;
    if roles.preferences.repeats == Repeats::Last {
        students.rows = last.into_values().collect();
        students.rows.sort_unstable();
    }
    Ok(())
}
