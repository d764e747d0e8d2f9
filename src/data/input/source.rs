//! Where a table comes from: its columns' names, each column as an Arrow array, and a fingerprint.

use arrow::array::ArrayRef;

use serde::{Deserialize, Serialize};

use super::time_units::Frequency;
use super::{diagnostics::Diagnostics, origin::Lines, origin::PartOrigin};
use crate::error::Error;
use crate::store::Spill;
use crate::{error::Result, store::Fingerprint};

pub const MAX_COLUMNS: usize = 10_000;
/// Rows are counted in 32 bits.
pub const MAX_ROWS: usize = 4_000_000_000;

pub trait Source: Send + Sync {
    /// What messages call the table.
    fn name(&self) -> &str;
    /// The table's parts, from the top down. A format that is stored by rows leaves its columns in
    /// `spill`.
    fn parts(
        &self,
        expected: &Expected,
        spill: &Spill,
        diagnostics: &Diagnostics,
    ) -> Result<Vec<Part>>;
    /// Equal fingerprints mean equal content.
    fn fingerprint(&self) -> Result<Fingerprint>;
    /// Fails if the table has changed. Its columns are read one by one, and all must be of one
    /// version.
    fn check_unchanged(&self) -> Result<()> {
        Ok(())
    }
}

/// The keys that say what to read of a table's files.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Selection {
    pub sheet: Option<String>,
    pub version: Option<u64>,
    pub header: Option<Vec<String>>,
    /// The sheets of the same workbook that other tables name.
    pub taken: Vec<String>,
    /// Other tables in the same workbook that name no sheet, and choose theirs before this one
    /// does.
    pub earlier: Vec<Expected>,
}

/// What the reader expects of a table, by which its header and its sheet are known.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Expected {
    /// Its section in the pipeline file. Empty for a table that a command's argument names.
    pub section: String,
    pub id: String,
    /// Columns that it has, and in `without`, columns that belong to other tables. A name may have
    /// a `*` in it.
    pub with: Vec<String>,
    pub without: Vec<String>,
}

/// One column's values, in one of the types that [`plain`](super::arrays::plain) gives.
#[derive(Clone)]
pub struct Cells {
    pub array: ArrayRef,
    /// Whether the format has no types, so that the cells are text, or whole numbers that were.
    pub is_untyped: bool,
}

/// Reads one column of a part, each time that it is called.
pub type ColumnReader = Box<dyn Fn() -> Result<Cells> + Send + Sync>;

/// A reader of a column that is in memory already.
pub fn loaded(array: ArrayRef, is_untyped: bool) -> ColumnReader {
    Box::new(move || Ok(Cells { array: array.clone(), is_untyped }))
}

/// Some of a table's rows, such as one file's.
#[derive(Default)]
pub struct Part {
    /// The part's name, which is empty if it is the whole table.
    pub name: String,
    pub columns: Vec<(String, ColumnReader)>,
    pub height: usize,
    pub lines: Lines,
    pub style: Style,
    /// Where the rows came from, if this is the table's only part and was joined from others.
    pub joined: Vec<PartOrigin>,
    /// The columns that hold pandas' Periods, each with its frequency.
    pub frequencies: Vec<(String, Frequency)>,
    /// The id of each column that Parquet knows by one, with its name.
    pub field_ids: Vec<(i64, String)>,
}

/// What the way in which a table is written says about it.
#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Style {
    pub separator: Option<u8>,
    /// Which of a workbook's several sheets it is.
    pub sheet: Option<String>,
    /// A survey's second header row: the question behind each column's name.
    pub questions: Vec<(String, String)>,
    /// Whether the row that was taken for the header reads like the rest.
    pub may_lack_header: bool,
    pub flaws: Vec<ColumnFlaw>,
    /// The columns whose stored type is a category with no order.
    pub categories: Vec<String>,
    /// Whether the order of its rows means nothing, as in a Delta table.
    pub is_unordered: bool,
    /// In a cluster's shard, the conventions for numbers and for dates that the columns which were
    /// left behind have shown.
    pub conventions: [Option<usize>; 2],
}

/// Why a column cannot be trusted, which is an error only if the column is used.
#[derive(Clone, Serialize, Deserialize)]
pub struct ColumnFlaw {
    pub column: String,
    /// The whole error, with the file's name.
    pub message: String,
    /// Whether the cells at fault may count as missing values of a feature.
    pub spares_features: bool,
}

pub fn check_width(columns: usize) -> Result<(), String> {
    let advice = "export fewer, or join them into a list";
    let problem = || format!("it has more than {MAX_COLUMNS} columns; {advice}");
    if columns > MAX_COLUMNS { Err(problem()) } else { Ok(()) }
}

/// The form that all spellings of a column's name share: `Student ID` is `student_id`.
pub fn folded(name: &str) -> String {
    const BREAKS: [char; 4] = [' ', '-', '\n', '\u{a0}'];
    let name = name.trim().trim_matches('"').to_lowercase();
    if name.contains(BREAKS) { name.replace(BREAKS, "_") } else { name }
}

/// The error for a column that cannot be decoded, which matters only once it is asked for.
pub fn unreadable(table: &str, column: &str, cause: impl std::fmt::Display) -> Error {
    let advice = "export it again, or if it is a feature, put it in `ignore`";
    Error::in_table(table, format!("column `{column}` cannot be read ({cause}); {advice}"))
}
