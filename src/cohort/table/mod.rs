//! One input table, from whatever files hold it, handed on as plain columns.

mod cells;
mod csv;
mod origin;
mod parquet;
mod sheet;
mod source;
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
use sheet::{MOST_ROWS, Sheet, Stored};
pub use source::Source;

use super::findings::Findings;
use super::text::Spelling;
use crate::error::{Error, Result, first_few, nearest};
use crate::ragged::Ragged;

/// A cell is cut to this many characters in a message.
const SHOWN_CHARACTERS: usize = 40;

pub struct Table<'a> {
    pub origin: Arc<Origin>,
    pub findings: &'a Findings,
    columns: Vec<Stored>,
    height: usize,
    separator: Option<u8>,
    spelling: Spelling,
    /// The conventions for numbers and for dates that the table as a whole shows.
    habits: [OnceLock<Option<usize>>; 2],
}

/// The position of a column in its table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Field(usize);

/// Ids as text, and the type in which they are stored; none in a file without types.
pub(super) type IdCells = (LargeStringArray, Option<Arrow>);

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
        let (mut origin, mut height) = (Origin { path: source.path, parts: Vec::new() }, 0);
        for (path, sheet) in paths.into_iter().zip(&mut sheets) {
            origin.parts.push(PartOrigin { path, first_row: height, lines: sheet.lines.take() });
            height += sheet.height;
        }
        if height > MOST_ROWS {
            return Err(origin.fault(format!("it has more than {MOST_ROWS} rows; export fewer")));
        }
        let separator = sheets.iter().find_map(|sheet| sheet.separator);
        let warn = |warning| findings.warn(origin.fault(warning).to_string());
        let columns = sheet::stack(sheets, warn).map_err(|problem| origin.fault(problem))?;
        let (origin, habits) = (origin.into(), Default::default());
        Ok(Self { origin, findings, columns, height, separator, spelling, habits })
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

    fn column(&self, field: Field) -> &Column {
        &self.columns[field.0].cells
    }

    pub fn name(&self, field: Field) -> &str {
        self.column(field).name()
    }

    pub fn type_name(&self, field: Field) -> String {
        self.column(field).dtype().to_string()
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

    /// Whether a row holds nothing at all, as a spreadsheet leaves at the end of a table.
    pub fn is_blank(&self, row: usize) -> bool {
        self.data_fields().all(|field| {
            self.column(field).get(row).is_ok_and(|cell| {
                cell.is_null()
                    || cell.is_nan()
                    || cell.get_str().is_some_and(|s| s.trim().is_empty())
            })
        })
    }

    fn converted<T>(&self, field: Field, to: impl Fn(&Column) -> PolarsResult<T>) -> Result<T> {
        to(self.column(field)).map_err(|cause| {
            let (name, kind) = (self.name(field), self.type_name(field));
            self.fault(format!("column `{name}` ({kind}) cannot be read: {cause}"))
        })
    }

    pub fn texts(&self, field: Field) -> Result<LargeStringArray> {
        self.converted(field, cells::texts)
    }

    pub fn ids(&self, field: Field) -> Result<IdCells> {
        self.id_cells(field, self.column(field))
    }

    /// A column of integers that fit 64 signed bits, and the type in which it is stored.
    pub fn integers(&self, field: Field) -> Result<Option<(Int64Array, Arrow)>> {
        let stored = cells::id_type(self.column(field).dtype());
        let stored = stored.filter(|stored| stored.is_integer() && *stored != Arrow::UInt64);
        stored.map(|stored| Ok((self.converted(field, cells::integers)?, stored))).transpose()
    }

    fn id_cells(&self, field: Field, ids: &Column) -> Result<IdCells> {
        let stored = cells::id_type(ids.dtype()).ok_or_else(|| {
            let (name, kind) = (self.name(field), self.type_name(field));
            self.fault(format!(
                "column `{name}` has the type {kind}; export ids as whole numbers or text"
            ))
        })?;
        let texts = self.converted(field, |_| cells::texts(ids))?;
        Ok((texts, Some(stored).filter(|_| !self.columns[field.0].is_untyped)))
    }

    pub fn is_list(&self, field: Field) -> bool {
        matches!(self.column(field).dtype(), DataType::List(_))
    }

    /// All the ids in a column of lists, stored or spelled out, and each row's positions among them.
    pub fn id_lists(&self, field: Field) -> Result<(IdCells, Ragged<u32>)> {
        if self.is_list(field) {
            let (items, rows) = self.converted(field, cells::items)?;
            return Ok((self.id_cells(field, &items)?, rows));
        }
        let (mut all, mut rows) = (Vec::new(), Ragged::default());
        for text in &self.texts(field)? {
            let start = all.len() as u32;
            all.extend(text.into_iter().flat_map(super::text::items).map(Some));
            rows.push(start..all.len() as u32);
        }
        Ok(((all.into_iter().collect(), None), rows))
    }
}
