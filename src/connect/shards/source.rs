//! One shard of a table, read as a table whose rows are known by their places in the whole.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray};
use arrow::compute::filter;
use arrow::datatypes::UInt32Type;

use super::file::{ShardColumn, ShardPart, read_array, read_index};
use crate::error::{AtPath, Error, Result};
use crate::input::origin::{Lines, Origin, PartOrigin};
use crate::input::source::{Cells, ColumnReader, Expected, Part, Source, Style};
use crate::input::stack::{flaws_of, stack};
use crate::input::{TimeReading, diagnostics::Diagnostics};
use crate::store::{Fingerprint, Spill};

pub struct ShardSource {
    name: String,
    /// The shard's files, in the order of the table's own.
    files: Vec<PathBuf>,
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<_> = entries.or_cannot("list", folder)?;
    files.sort();
    Ok(files)
}

/// How many rows the shard in `folder` has.
pub fn shard_rows(folder: &Path) -> Result<usize> {
    let rows = |file: &PathBuf| Ok(read_index(file)?.iter().map(|part| part.rows).sum::<usize>());
    files_in(folder)?.iter().map(rows).sum()
}

fn reader(file: PathBuf, column: Result<ShardColumn, String>) -> ColumnReader {
    Box::new(move || {
        let ShardColumn { bytes, is_untyped } = column.as_ref().map_err(Error::input)?;
        Ok(Cells { array: read_array(&file, bytes.clone())?, is_untyped: *is_untyped })
    })
}

impl ShardSource {
    pub fn open(name: &str, folder: &Path) -> Result<Self> {
        Ok(Self { name: name.to_owned(), files: files_in(folder)? })
    }
}

impl Source for ShardSource {
    fn name(&self) -> &str {
        &self.name
    }

    fn parts(
        &self,
        expected: &Expected,
        _: &Spill,
        diagnostics: &Diagnostics,
    ) -> Result<Vec<Part>> {
        let (mut whole, mut parts, mut is_own) = (Part::default(), Vec::new(), Vec::new());
        for file in &self.files {
            for part in read_index(file)? {
                let ShardPart { name, style, rows, lines: (span, are_text), columns } = part;
                let (numbers, mut lines) = (read_array(file, span)?, Lines::default());
                lines.are_text = are_text;
                let numbers = numbers.as_primitive::<UInt32Type>().values().iter();
                numbers.enumerate().for_each(|(row, &line)| lines.set(row, line));
                let own = Style { flaws: style.flaws.clone(), ..Style::default() };
                let first_row = whole.height;
                whole.joined.push(PartOrigin { name: name.clone(), first_row, lines });
                whole.height += rows;
                if parts.is_empty() || whole.style.separator.is_none() && style.separator.is_some()
                {
                    whole.style = style;
                }
                // The first cell of each column only gives it its type, and is no row.
                is_own.extend((0..=rows).map(|row| row > 0));
                let columns =
                    columns.into_iter().map(|x| (x.0, reader(file.clone(), x.1))).collect();
                parts.push(Part { columns, height: 1 + rows, name, style: own, ..Part::default() });
            }
        }
        let origin = Arc::new(Origin { name: self.name.clone(), parts: Vec::new() });
        if whole.height == 0 {
            return Err(origin.fault("it has no row; use fewer --shards, or a larger --sample"));
        }
        whole.style.flaws = flaws_of(&self.name, &parts, expected);
        let columns = stack(parts, |warning| diagnostics.warn(warning.in_table(&self.name)));
        let is_own = BooleanArray::from(is_own);
        for column in columns.map_err(|problem| origin.fault(problem))? {
            let (name, origin, is_own) = (column.name.clone(), origin.clone(), is_own.clone());
            let read = move || {
                let cells = column.read(&origin, TimeReading::Units)?;
                Ok(Cells { array: filter(&cells.array, &is_own).expect("equally long"), ..cells })
            };
            whole.columns.push((name, Box::new(read)));
        }
        Ok(vec![whole])
    }

    fn fingerprint(&self) -> Result<Fingerprint> {
        let each = self.files.iter().map(|file| Fingerprint::of_file(file));
        Ok(Fingerprint::of_json(&each.collect::<Result<Vec<_>>>()?))
    }
}
