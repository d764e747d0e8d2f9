//! Deals a table's rows out to shards by student, a column of one part at a time.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, BooleanArray};
use arrow::datatypes::UInt32Type;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::file::{ShardColumn, ShardPart, ShardWriter};
use crate::error::{ErrorKind, Result};
use crate::input::diagnostics::Diagnostics;
use crate::input::ids::{Ids, plain_spelling};
use crate::input::source::{Cells, Expected, Part, folded};
use crate::input::table::{Field, Table};
use crate::input::text::{Quantity, Spelling};
use crate::store::columns::{numbers, take};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cutter {
    pub shards: usize,
    /// The share of the students who are also in the sample, which is the shard after the last.
    pub sample: f64,
}

/// The text that all spellings of an id share, such as 7, 7.0 and "007". Ids that differ may share
/// it too.
fn shared_spelling(id: &str) -> String {
    let signs = plain_spelling(id).chars().filter(|sign| sign.is_alphanumeric());
    signs.skip_while(|&sign| sign == '0').flat_map(char::to_lowercase).collect()
}

impl Cutter {
    /// Writes a file in `folder` for each shard, named by its number. It holds the cells of the
    /// columns that `used` finds in each part, and only the names of the other columns.
    pub fn cut(
        &self,
        name: &str,
        parts: Vec<Part>,
        expected: &Expected,
        used: impl Fn(&Table) -> Vec<Field>,
        folder: &Path,
        diagnostics: &Diagnostics,
    ) -> Result<()> {
        let files = (0..=self.shards).map(|at| ShardWriter::create(folder.join(at.to_string())));
        let mut files = files.collect::<Result<Vec<_>>>()?;
        for part in parts.into_iter().filter(|part| part.height > 0) {
            let table =
                Table::of_parts(name, vec![part], expected, Spelling::default(), diagnostics)?;
            let key =
                if expected.section == "students" { "students.id" } else { "preferences.student" };
            let ids = Ids::read(&table, table.find(&expected.id, key)?)?;
            write_part(&table, &ids, &used(&table), &self.rows_of_shards(&ids), &mut files)?;
        }
        files.into_iter().try_for_each(ShardWriter::finish)
    }

    fn rows_of_shards(&self, ids: &Ids) -> Vec<Vec<u32>> {
        let mut rows = vec![Vec::new(); self.shards + 1];
        for row in 0..ids.len() {
            let id = shared_spelling(&ids.get(row).unwrap_or_default());
            // These seeds are not that of the split, so every shard and the sample are split alike.
            let [shard, draw] =
                [1 << 40, 1 << 41].map(|seed| xxh3_64_with_seed(id.as_bytes(), seed));
            rows[(shard % self.shards as u64) as usize].push(row as u32);
            if (draw as f64) < self.sample * u64::MAX as f64 {
                rows[self.shards].push(row as u32);
            }
        }
        rows
    }
}

/// The cells that a shard gets in place of an unused column. They are empty, except in the rows
/// that have no id and are not blank, which must still be reported as an error.
fn stand_in(table: &Table, ids: &Ids) -> Cells {
    let nameless = (0..table.height() as u32).filter(|&row| !ids.has(row as usize));
    let mut cells = vec![None; table.height()];
    table.filled(nameless.collect()).into_iter().for_each(|row| cells[row as usize] = Some(true));
    Cells { array: Arc::new(BooleanArray::from(cells)), is_untyped: false }
}

/// Writes each shard's `rows` of `table`, which is a single part, to the shard's file.
fn write_part(
    table: &Table,
    ids: &Ids,
    used: &[Field],
    rows: &[Vec<u32>],
    files: &mut [ShardWriter],
) -> Result<()> {
    let is_used = |field| field == ids.field || used.contains(&field);
    let unused = || table.fields().filter(|&field| !is_used(field));
    let mut style = table.style.clone();
    style.conventions =
        [Quantity::Number, Quantity::Date].map(|x| table.convention_of(unused(), x));
    // A flaw's message may quote a cell, so the flaws of unused columns are left out.
    let is_unused = |name: &str| unused().any(|field| folded(table.name(field)) == folded(name));
    style.flaws.retain(|flaw| !is_unused(&flaw.column));
    let stand_in = stand_in(table, ids);
    let origin = &table.origin.parts[0];
    for (file, rows) in files.iter_mut().zip(rows) {
        let lines =
            numbers::<UInt32Type>(rows.iter().map(|&row| origin.lines.of(row as usize) as u32));
        let (name, style) = (origin.name.clone(), style.clone());
        let lines = (file.write(lines)?, origin.lines.are_text);
        file.parts.push(ShardPart { name, style, rows: rows.len(), lines, columns: Vec::new() });
    }
    for field in table.fields() {
        let cells = match if is_used(field) { table.read(field) } else { Ok(stand_in.clone()) } {
            Err(cause) if cause.kind() != ErrorKind::Input => return Err(cause),
            cells => cells.map_err(|cause| cause.to_string()),
        };
        let nulls = cells.iter().find_map(|cells| cells.array.logical_nulls());
        let filled = nulls.and_then(|nulls| nulls.valid_indices().next()).unwrap_or(0) as u32;
        for (file, rows) in files.iter_mut().zip(rows) {
            let column = match &cells {
                Ok(cells) => Ok(ShardColumn {
                    bytes: file.write(take(&cells.array, [&[filled], &rows[..]].concat()))?,
                    is_untyped: cells.is_untyped,
                }),
                Err(problem) => Err(problem.clone()),
            };
            let part = file.parts.last_mut().expect("pushed above");
            part.columns.push((table.name(field).to_owned(), column));
        }
    }
    Ok(())
}
