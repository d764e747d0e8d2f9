//! Where a table comes from: its columns' names, each column as an Arrow array, and a fingerprint.

use arrow::array::ArrayRef;

use super::diagnostics::Diagnostics;
use crate::{error::Result, store::Fingerprint};

pub const MAX_COLUMNS: usize = 10_000;
/// Rows are counted in 32 bits.
pub const MAX_ROWS: usize = 4_000_000_000;

pub trait Source: Send + Sync {
    /// What messages call the table.
    fn name(&self) -> &str;
    /// The table's parts, from the top down. `id` names a column, by which a header is known.
    fn parts(&self, id: &str, diagnostics: &Diagnostics) -> Result<Vec<Part>>;
    /// Equal fingerprints mean equal content.
    fn fingerprint(&self) -> Result<Fingerprint>;
    /// Columns are read one by one, and all must be of one version of the table.
    fn check_unchanged(&self) -> Result<()> {
        Ok(())
    }
}

/// One column's values, in one of the types that [`plain_columns`](super::arrays::plain_columns) gives.
#[derive(Clone)]
pub struct Cells {
    pub array: ArrayRef,
    /// Whether the cells are text only because the format has no types.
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
    /// Empty if it is the whole table.
    pub name: String,
    pub columns: Vec<(String, ColumnReader)>,
    pub height: usize,
    /// Each row's line in a text file.
    pub lines: Option<Vec<u32>>,
    pub separator: Option<u8>,
}

pub fn check_width(columns: usize) -> Result<(), String> {
    let advice = "export fewer, or join them into a list";
    let problem = || format!("it has more than {MAX_COLUMNS} columns; {advice}");
    if columns > MAX_COLUMNS { Err(problem()) } else { Ok(()) }
}

/// What two spellings of a column's name share: `Student ID` is `student_id`.
pub fn folded(name: &str) -> String {
    name.trim().trim_matches('"').to_lowercase().replace([' ', '-', '\n', '\u{a0}'], "_")
}
