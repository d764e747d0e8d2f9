//! One input table, from whatever files hold it, handed on a plain column at a time.

mod cells;
mod csv;
mod download;
mod origin;
mod parquet;
mod sheet;
mod source;
mod stack;
mod typing;

use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use arrow::array::{Int64Array, LargeStringArray};
use arrow::datatypes::DataType as Arrow;
pub use origin::Origin;
use origin::PartOrigin;
use polars::prelude::{Column, DataType, PolarsResult};
use rayon::prelude::*;
pub use sheet::folded;
use sheet::{MOST_ROWS, Sheet};
pub use source::Source;
use stack::{Stack, Stored};

use super::findings::Findings;
use super::text::Spelling;
use crate::error::{Error, Result, first_few, nearest};
use crate::ragged::Ragged;
use crate::store::s3::Local;

/// A cell is cut to this many characters in a message.
const SHOWN_CHARACTERS: usize = 40;

pub struct Table<'a> {
    pub origin: Arc<Origin>,
    pub findings: &'a Findings,
    columns: Vec<Stack>,
    height: usize,
    separator: Option<u8>,
    spelling: Spelling,
    /// The conventions for numbers and for dates that the table as a whole shows.
    habits: [OnceLock<Option<usize>>; 2],
    /// Columns are read from the files for as long as the table lasts.
    _files: Local,
}

/// The position of a column in its table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Field(usize);

/// Ids, and the type in which they are stored; none in a file without types.
pub(super) enum IdCells {
    /// Any that fit 64 signed bits.
    Integers(Int64Array, Arrow),
    Texts(LargeStringArray, Option<Arrow>),
}

impl<'a> Table<'a> {
    /// `id` names a column, by which a text file's header is known. The table may have no rows.
    pub fn parse(
        source: Source,
        id: &str,
        spelling: Spelling,
        findings: &'a Findings,
    ) -> Result<Self> {
        let paths: Vec<_> = source.parts.iter().map(|part| part.path.clone()).collect();
        let sheets = source.parts.into_par_iter().map(|part| Sheet::read(part, id, findings));
        let mut sheets = sheets.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
        let (mut origin, mut height) =
            (Origin { path: source.path.to_path_buf(), parts: Vec::new() }, 0);
        for (path, sheet) in paths.into_iter().zip(&mut sheets) {
            origin.parts.push(PartOrigin { path, first_row: height, lines: sheet.lines.take() });
            height += sheet.height;
        }
        if height > MOST_ROWS {
            return Err(origin.fault(format!("it has more than {MOST_ROWS} rows; export fewer")));
        }
        let separator = sheets.iter().find_map(|sheet| sheet.separator);
        let warn = |warning| findings.warn(origin.fault(warning).to_string());
        let columns = stack::stack(sheets, warn).map_err(|problem| origin.fault(problem))?;
        let (origin, habits) = (origin.into(), Default::default());
        Ok(Self {
            origin,
            findings,
            columns,
            height,
            separator,
            spelling,
            habits,
            _files: source.path,
        })
    }

    pub fn with_rows(self) -> Result<Self> {
        match self.height {
            0 => Err(self.fault("the table is empty; check the export")),
            _ => Ok(self),
        }
    }

    pub fn fault(&self, problem: impl Display) -> Error {
        self.origin.fault(problem)
    }

    /// One error for all the `cells`, each a row and its text, that have a problem; or none.
    pub fn check<S: AsRef<str>>(
        &self,
        field: Field,
        cells: impl IntoIterator<Item = (usize, S)>,
        (problem, advice): (&str, &str),
    ) -> Result<()> {
        let cells: Vec<_> = cells.into_iter().collect();
        if cells.is_empty() {
            return Ok(());
        }
        let mut seen = foldhash::HashSet::default();
        let cells_shown = cells.iter().map(|(row, text)| (self.origin.place(*row), text.as_ref()));
        let distinct = cells_shown.filter(|(_, text)| text.is_empty() || seen.insert(*text));
        let examples = first_few(distinct.map(|(place, text)| match text {
            "" => place,
            text => {
                format!("`{:.SHOWN_CHARACTERS$}` ({place})", text.replace(char::is_control, " "))
            }
        }));
        let (name, count) = (self.name(field), cells.len());
        Err(self.fault(format!("column `{name}`: {count} row(s) {problem}: {examples}; {advice}")))
    }

    /// Like [`check`](Self::check), but notes the error and goes on.
    pub fn note<S: AsRef<str>>(
        &self,
        field: Field,
        cells: impl IntoIterator<Item = (usize, S)>,
        complaint: (&str, &str),
    ) {
        self.findings.keep(self.check(field, cells, complaint));
    }

    pub fn height(&self) -> usize {
        self.height
    }

    /// Every column but an unnamed index that pandas stored.
    pub fn data_fields(&self) -> impl Iterator<Item = Field> {
        let is_index =
            |name: &str| name.starts_with("__index_level_") || name.starts_with("Unnamed: ");
        self.fields().filter(move |&field| !is_index(self.name(field)))
    }

    fn fields(&self) -> impl Iterator<Item = Field> + use<> {
        (0..self.columns.len()).map(Field)
    }

    /// Reads it from its files, each time.
    fn read(&self, field: Field) -> Result<Stored> {
        self.columns[field.0].read(|problem| self.fault(problem))
    }

    pub fn name(&self, field: Field) -> &str {
        &self.columns[field.0].name
    }

    pub fn type_name(&self, field: Field) -> String {
        self.read(field).map_or("unknown".to_owned(), |stored| stored.cells.dtype().to_string())
    }

    /// Finds the column that the setting `key` names, in any letter case.
    pub fn find(&self, name: &str, key: &str) -> Result<Field> {
        if let Some(exact) = self.fields().find(|&field| self.name(field) == name) {
            return Ok(exact);
        }
        let alike = self.fields().filter(|&field| folded(self.name(field)) == folded(name));
        match alike.collect::<Vec<_>>()[..] {
            [field] => Ok(field),
            [] => {
                let near = nearest(name, self.fields().map(|field| self.name(field)));
                Err(self.fault(format!(
                    "there is no column `{name}`; check `{key}` (the nearest column is `{:.SHOWN_CHARACTERS$}`)",
                    near.unwrap_or_default()
                )))
            }
            _ => Err(self.fault(format!(
                "several columns are called `{name}` but for letter case; spell one exactly in `{key}`"
            ))),
        }
    }

    /// Those of `rows` that hold anything: a spreadsheet leaves blank ones at the end of a table.
    pub fn filled(&self, mut rows: Vec<u32>) -> Result<Vec<u32>> {
        let mut filled = Vec::new();
        for field in self.data_fields() {
            if rows.is_empty() {
                break;
            }
            let cells = self.read(field)?.cells;
            filled.extend(rows.extract_if(.., |row| {
                cells.get(*row as usize).is_ok_and(|cell| {
                    !cell.is_null()
                        && !cell.is_nan()
                        && cell.get_str().is_none_or(|s| !s.trim().is_empty())
                })
            }));
        }
        filled.sort_unstable();
        Ok(filled)
    }

    fn converted<T>(
        &self,
        field: Field,
        cells: &Column,
        to: impl Fn(&Column) -> PolarsResult<T>,
    ) -> Result<T> {
        to(cells).map_err(|cause| {
            self.fault(format!(
                "column `{}` ({}) cannot be read: {cause}",
                self.name(field),
                cells.dtype()
            ))
        })
    }

    pub fn texts(&self, field: Field) -> Result<LargeStringArray> {
        self.converted(field, &self.read(field)?.cells, cells::texts)
    }

    pub fn ids(&self, field: Field) -> Result<IdCells> {
        self.id_cells(field, &self.read(field)?)
    }

    fn id_cells(&self, field: Field, Stored { cells, is_untyped }: &Stored) -> Result<IdCells> {
        let stored = cells::id_type(cells.dtype()).ok_or_else(|| {
            let (name, kind) = (self.name(field), cells.dtype());
            self.fault(format!(
                "column `{name}` has the type {kind}; export ids as whole numbers or text"
            ))
        })?;
        Ok(match stored.is_integer() && stored != Arrow::UInt64 {
            true => IdCells::Integers(self.converted(field, cells, cells::integers)?, stored),
            false => IdCells::Texts(
                self.converted(field, cells, cells::texts)?,
                Some(stored).filter(|_| !is_untyped),
            ),
        })
    }

    pub fn is_list(&self, field: Field) -> bool {
        self.read(field).is_ok_and(|stored| matches!(stored.cells.dtype(), DataType::List(_)))
    }

    /// All the ids in a column of lists, stored or spelled out, and the length of each row's list.
    pub fn id_lists(&self, field: Field) -> Result<(IdCells, Vec<usize>)> {
        let column = self.read(field)?.cells;
        if matches!(column.dtype(), DataType::List(_)) {
            let (cells, lengths) = self.converted(field, &column, cells::items)?;
            return Ok((self.id_cells(field, &Stored { cells, is_untyped: false })?, lengths));
        }
        let texts = self.converted(field, &column, cells::texts)?;
        let lists: Ragged<_> =
            texts.iter().map(|text| text.into_iter().flat_map(super::text::items)).collect();
        Ok((
            IdCells::Texts(LargeStringArray::from_iter_values(lists.items()), None),
            lists.iter().map(<[_]>::len).collect(),
        ))
    }
}
