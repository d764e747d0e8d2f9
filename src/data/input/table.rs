//! One input table, from whatever source holds it, handed on a plain column at a time.

use std::fmt::Display;
use std::sync::{Arc, Mutex, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, LargeStringArray};

use super::origin::{Origin, PartOrigin};
use super::source::{Cells, Expected, MAX_ROWS, Part, Source, Style, folded};
use super::stack::{StackedColumn, flaws_of, stack};
use super::time_units::TimeReading;
use super::{arrays::Converted, cells::spelled, diagnostics::Diagnostics};
use crate::error::{Error, Result, first_few, nearest};
use crate::input::text::{ColumnSpellings, Spelling};
use crate::store::Spill;
use crate::{monitor::Warning, store::columns::take};

/// A cell is cut to this many characters in a message.
const SHOWN_CHARACTERS: usize = 40;

pub struct Table<'a> {
    pub origin: Arc<Origin>,
    pub diagnostics: &'a Diagnostics,
    /// Whether these are some rows of a table whose spelling is unknown, so that none is assumed.
    pub excerpt: bool,
    times: TimeReading,
    columns: Vec<StackedColumn>,
    height: usize,
    pub style: Style,
    section: String,
    pub(super) spelling: Spelling,
    /// The conventions for numbers and for dates that the table as a whole shows.
    pub(super) conventions: [OnceLock<Option<usize>>; 2],
    /// The convention that each column of numbers or dates was read by, for the columns read so
    /// far.
    pub(super) settled: Mutex<ColumnSpellings>,
}

/// The position of a column in its table.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Field(usize);

impl<'a> Table<'a> {
    /// Opens a source's table, which may have no rows.
    pub fn parse(
        source: &dyn Source,
        expected: &Expected,
        spelling: Spelling,
        spill: &Spill,
        diagnostics: &'a Diagnostics,
    ) -> Result<Self> {
        let parts = source.parts(expected, spill, diagnostics)?;
        Self::of_parts(source.name(), parts, expected, spelling, diagnostics)
    }

    pub fn of_parts(
        name: &str,
        mut parts: Vec<Part>,
        expected: &Expected,
        spelling: Spelling,
        diagnostics: &'a Diagnostics,
    ) -> Result<Self> {
        let (mut origin, mut height) = (Origin { name: name.into(), parts: vec![] }, 0);
        for part in &mut parts {
            let (name, lines) = (part.name.clone(), std::mem::take(&mut part.lines));
            origin.parts.push(PartOrigin { name, first_row: height, lines });
            origin.parts.append(&mut part.joined);
            height += part.height;
        }
        if height > MAX_ROWS {
            return Err(origin.fault(format!("it has more than {MAX_ROWS} rows; export fewer")));
        }
        let styled = parts.iter().find(|part| part.style.separator.is_some()).or(parts.first());
        let mut style = styled.map(|x| x.style.clone()).unwrap_or_default();
        style.flaws = flaws_of(name, &parts, expected);
        let table = Self {
            origin: Arc::new(origin),
            diagnostics,
            excerpt: false,
            times: TimeReading::Units,
            columns: Vec::new(),
            height,
            style,
            section: expected.section.clone(),
            spelling,
            conventions: Default::default(),
            settled: Mutex::default(),
        };
        let warn = |warning: Warning| diagnostics.warn(warning.in_table(&table.origin.name));
        let columns = stack(parts, warn).map_err(|problem| table.misnamed(problem))?;
        Ok(Self { columns, ..table })
    }

    /// The error for a problem with the columns' names. It says so if the header seems to be
    /// missing.
    pub fn misnamed(&self, problem: String) -> Error {
        let advice = format!("add one, or name the columns in `{}.header`", self.section);
        if !self.style.may_lack_header || self.section.is_empty() {
            return self.fault(problem);
        }
        self.fault(format!("the header seems to be missing; {advice}; as it is, {problem}"))
    }

    pub fn warn(&self, message: String) {
        self.diagnostics.warn(Warning::from(message).in_table(&self.origin.name));
    }

    /// Warns of `count` things, unless there are none.
    pub fn warn_of(&self, count: usize, message: &str) {
        let warning = Warning::counted(count, message).map(|x| x.in_table(&self.origin.name));
        warning.into_iter().for_each(|warning| self.diagnostics.warn(warning));
    }

    pub fn with_times(self, times: TimeReading) -> Self {
        Self { times, ..self }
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
        problem: &str,
        advice: &str,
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
            _ => format!("`{:.SHOWN_CHARACTERS$}` ({place})", text.replace(char::is_control, " ")),
        }));
        let (name, count) = (self.name(field), cells.len());
        Err(self.fault(format!("column `{name}`: {count} row(s) {problem}: {examples}; {advice}")))
    }

    /// One error for all the infinite `numbers` of a column, or none.
    pub fn check_finite(&self, field: Field, numbers: &[f64], advice: &str) -> Result<()> {
        let infinite = numbers.iter().enumerate().filter(|cell| cell.1.is_infinite());
        self.check(field, infinite.map(|(row, x)| (row, x.to_string())), "are infinite", advice)
    }

    /// Like [`check`](Self::check), but notes the error and goes on.
    pub fn note<S: AsRef<str>>(
        &self,
        field: Field,
        cells: impl IntoIterator<Item = (usize, S)>,
        problem: &str,
        advice: &str,
    ) {
        self.diagnostics.keep(self.check(field, cells, problem, advice));
    }

    /// How the numbers and dates of the columns that have been read so far are spelled.
    pub fn spellings(&self) -> ColumnSpellings {
        self.settled.lock().expect("held only to insert").clone()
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

    pub fn fields(&self) -> impl Iterator<Item = Field> + use<> {
        (0..self.columns.len()).map(Field)
    }

    /// Reads the column from its source, each time.
    pub fn read(&self, field: Field) -> Result<Cells> {
        self.check_flaws(field, true)?;
        self.columns[field.0].read(&self.origin, self.times)
    }

    /// Refuses a column with gaps that only a feature can bear, such as a spreadsheet's `#N/A`.
    /// Among ids, choices, ranks, seats or priorities, they would change who gets what.
    pub fn check_sound(&self, field: Field) -> Result<()> {
        self.check_flaws(field, false)
    }

    fn check_flaws(&self, field: Field, is_feature: bool) -> Result<()> {
        let mut flaws = self.style.flaws.iter().filter(|x| !(is_feature && x.spares_features));
        let found = flaws.find(|flaw| folded(&flaw.column) == folded(self.name(field)));
        found.map_or(Ok(()), |flaw| Err(Error::input(&flaw.message)))
    }

    pub fn name(&self, field: Field) -> &str {
        &self.columns[field.0].name
    }

    pub fn type_name(&self, field: Field) -> String {
        self.read(field).map_or("unknown".to_owned(), |cells| cells.array.data_type().to_string())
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
                Err(self.misnamed(format!(
                    "there is no column `{name}`; check `{key}` (the nearest column is `{:.SHOWN_CHARACTERS$}`)",
                    near.unwrap_or_default()
                )))
            }
            _ => Err(self.fault(format!(
                "several columns are called `{name}` but for letter case; spell one exactly in `{key}`"
            ))),
        }
    }

    /// The column with this name, for a caller that can do without it.
    pub fn get(&self, name: &str) -> Option<Field> {
        self.find(name, "").ok()
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// The columns with these names. One that is missing is passed over.
    pub fn get_all(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Field> {
        names.into_iter().filter_map(|name| self.get(name.as_ref())).collect()
    }

    /// The `rows` that hold anything: a spreadsheet leaves blank ones at the end of a table.
    pub fn filled(&self, mut rows: Vec<u32>) -> Vec<u32> {
        let mut filled = Vec::new();
        for field in self.data_fields() {
            if rows.is_empty() {
                break;
            }
            // A column that cannot be read is reported where it is used.
            let Ok(column) = self.read(field) else { continue };
            let cells = take(&column.array, rows.clone());
            let nulls = spelled(&cells).map_or(cells.logical_nulls(), |x| x.logical_nulls());
            let mut is_filled = (0..).map(|at| nulls.as_ref().is_none_or(|x| x.is_valid(at)));
            filled.extend(rows.extract_if(.., |_| is_filled.next() == Some(true)));
        }
        filled.sort_unstable();
        filled
    }

    pub(super) fn converted<T>(
        &self,
        field: Field,
        array: &ArrayRef,
        convert: impl Fn(&dyn Array) -> Converted<T>,
    ) -> Result<T> {
        convert(array).map_err(|cause| {
            let (name, kind) = (self.name(field), array.data_type());
            self.fault(format!("column `{name}` ({kind}) cannot be read: {cause}")).caused_by(cause)
        })
    }

    pub fn texts(&self, field: Field) -> Result<LargeStringArray> {
        self.check_sound(field).and_then(|()| self.feature_texts(field))
    }

    /// The texts of a column that only describes, in which `#N/A` is a missing value.
    pub fn feature_texts(&self, field: Field) -> Result<LargeStringArray> {
        self.converted(field, &self.read(field)?.array, spelled)
    }

    pub fn is_list(&self, field: Field) -> bool {
        self.read(field).is_ok_and(|cells| cells.array.as_list_opt::<i64>().is_some())
    }
}
