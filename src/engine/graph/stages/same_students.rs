//! Checks that a run with the sides swapped ranked these students, and not others with their ids.

use arrow::array::ArrayRef;

use crate::cohort::{Roles, read_ids};
use crate::error::{Result, bail};
use crate::features::{Encoder, Rows};
use crate::format::{StoredRun, read_model};
use crate::input::{Diagnostics, Source, Table};
use crate::{recommend::read_feature, store::Spill};

/// With fewer students than this, a few edited profiles could look like a new intake.
const FEWEST_STUDENTS: usize = 20;

/// The swapped `run` that `key` names scores each id by the profile that it stored. Profiles may
/// be edited after that run, so it is refused only if they are at least half as far from their own
/// stored ones as from other students'.
pub(super) fn check_same_students(
    key: &str,
    run: &StoredRun,
    students: &dyn Source,
    roles: &Roles,
) -> Result<()> {
    let model = read_model(&run.store)?;
    let encoder = &model.encoders().colleges;
    // Nothing can be compared if the swapped run read other columns, or an id has a row a period.
    let encoded = roles.period.is_none().then(|| encode(encoder, students, roles).ok());
    let Some((ids, today)) = encoded.flatten() else { return Ok(()) };
    let stored = encoder.without_ids(model.colleges.set.encoded.rows.clone());
    let positions = model.colleges.ids.positions_of::<u32>(&ids).into_iter().enumerate();
    let known = Vec::from_iter(positions.filter_map(|(row, at)| Some((row, at? as usize))));
    let mut dense = vec![0.0; today.width()];
    let mut distance = |row: usize, at: usize| {
        today.entries(row).for_each(|(feature, x)| dense[feature] += x);
        stored.entries(at).for_each(|(feature, x)| dense[feature] -= x);
        let both = today.entries(row).chain(stored.entries(at));
        both.map(|(feature, _)| f64::from(std::mem::take(&mut dense[feature])).powi(2)).sum::<f64>()
    };
    let [own, others] = [0, known.len() / 2].map(|shift| {
        let shifted = known.iter().cycle().skip(shift);
        known.iter().zip(shifted).map(|(ours, theirs)| distance(ours.0, theirs.1)).sum::<f64>()
    });
    if known.len() >= FEWEST_STUDENTS && own > others / 2.0 {
        bail!(
            "`{key}` ranked other students under these ids: their profiles are not those that it \
             holds; run the swapped side on these students, with `model` to keep what it learned"
        );
    }
    Ok(())
}

/// The students' ids, and their features as the swapped run's `encoder` of colleges makes them.
fn encode(encoder: &Encoder, students: &dyn Source, roles: &Roles) -> Result<(ArrayRef, Rows)> {
    let (expected, diagnostics) = (&roles.expected("students"), &Diagnostics::default());
    let table = Table::parse(students, expected, roles.spelling, &Spill::Memory, diagnostics)?;
    let table = table.with_times(encoder.time_reading());
    let (ids, rows) = read_ids(&table, table.find(&roles.students.id, "students.id")?)?;
    let columns = encoder.columns.iter().map(|rule| read_feature(&table, rule));
    let columns = columns.collect::<Result<_>>()?;
    let columns = encoder.conform_all(&table.origin, columns, table.height())?;
    Ok((ids.column(&rows), encoder.encode_columns(&columns, &rows, |_| "")))
}
