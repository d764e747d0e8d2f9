//! The students' columns by which colleges give priority.

use arrow::datatypes::Float64Type;

use crate::error::Result;
use crate::input::{Declared, Table, Values, folded};
use crate::store::{TableStore, columns::numbers};

/// In `priority_by`, this stands for the distance to the college and not for a column.
pub fn is_distance(key: &str) -> bool {
    folded(key) == "distance"
}

/// Each column's name, and its value in each row of the student table.
#[derive(Default)]
pub struct PriorityColumns(Vec<(String, Vec<f64>)>);

impl PriorityColumns {
    /// Notes any problem.
    pub(super) fn read(table: &Table, keys: &[String]) -> Self {
        let mut names = Vec::from_iter(keys.iter().filter(|key| !is_distance(key)));
        names.sort_by_cached_key(|name| folded(name));
        names.dedup_by_key(|name| folded(name));
        let read = |name: &String| {
            let field = table.find(name, "priority_by")?;
            let advice = "`priority_by` takes numbers, dates, or true and false";
            Ok((
                folded(name),
                match table.values(field, Declared::Nothing) {
                    Ok(Some(Values::Dates(days))) => days,
                    _ => table.numbers(field).map_err(|cause| cause.advise(advice))?,
                },
            ))
        };
        Self(names.into_iter().filter_map(|name| table.diagnostics.keep(read(name))).collect())
    }

    pub(super) fn write(&self, store: &dyn TableStore, part: &str, rows: &[u32]) -> Result<()> {
        let of_rows = |all: &[f64]| numbers::<Float64Type>(rows.iter().map(|&x| all[x as usize]));
        let columns = Vec::from_iter(self.0.iter().map(|x| (x.0.as_str(), of_rows(&x.1))));
        if columns.is_empty() { Ok(()) } else { store.write(part, columns) }
    }
}
