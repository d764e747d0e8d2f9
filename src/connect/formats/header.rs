//! Finds the header among the first rows of a text file or a sheet.

use csv::StringRecord;

use super::error_cells::is_error;
use crate::input::source::folded;
use crate::input::text::{Quantity, is_gap};

/// How far down a header is looked for.
pub const MAX_TITLE_ROWS: usize = 100;
/// The names of Qualtrics' own columns, each with the text that it has in the row of questions.
const QUALTRICS_COLUMNS: [(&str, &str); 3] =
    [("ResponseId", "Response ID"), ("StartDate", "Start Date"), ("RecordedDate", "Recorded Date")];

/// How many of a row's cells hold a value.
pub fn filled(row: &StringRecord) -> usize {
    row.iter().map(str::trim).filter(|cell| !cell.is_empty() && !is_error(cell)).count()
}

/// The header's position, and whether it holds `id`. The header is the first row that holds `id`,
/// or failing that, the first that is about as full as any.
pub fn find_header(top: &[(u32, StringRecord)], id: &str) -> Option<(usize, bool)> {
    let (id, rows) = (folded(id), || top.iter().take(MAX_TITLE_ROWS).map(|row| &row.1));
    let widest = rows().map(filled).max().filter(|&widest| widest > 0)?;
    let holds_id = |row: &StringRecord| !id.is_empty() && row.iter().any(|x| folded(x) == id);
    let is_comment =
        |row: &StringRecord| row[0].strip_prefix("# ").is_some_and(|x| folded(x) == id);
    // R and pandas leave the first column's name out.
    let is_full = |(row, next): (&StringRecord, &StringRecord)| {
        let lacks_one = filled(row) + 1 == widest && (row.len() < widest || row[0].is_empty());
        filled(row) == widest || lacks_one && !row.iter().any(is_quantity) && is_quantity(&next[0])
    };
    let with_next = || rows().zip(rows().skip(1).chain(rows().next_back()));
    let by_id = rows()
        .position(holds_id)
        .or_else(|| rows().position(|x| is_comment(x) && filled(x) == widest));
    by_id.map(|at| (at, true)).or_else(|| with_next().position(is_full).map(|at| (at, false)))
}

pub fn is_quantity(cell: &str) -> bool {
    let (cell, kinds) = (cell.trim(), [Quantity::Number, Quantity::Date]);
    !is_gap(cell) && kinds.iter().any(|kind| kind.read(cell) != [None; 2])
}

/// How many of the rows under the header belong to it. Qualtrics puts the questions there, and in
/// CSV their ids under those.
pub fn survey_rows(header: &StringRecord, below: &[(u32, StringRecord)]) -> usize {
    let is_import =
        |row: &StringRecord| row.iter().any(|cell| cell.trim().starts_with("{\"ImportId\""));
    let is_questions =
        |row: &StringRecord| header.iter().zip(row).any(|pair| QUALTRICS_COLUMNS.contains(&pair));
    match below.iter().take(2).position(|row| is_import(&row.1)) {
        Some(at) => at + 1,
        None => below.first().is_some_and(|row| is_questions(&row.1)).into(),
    }
}

/// Whether every row has one cell more than the header, the first being R's number for the row.
pub fn has_row_names(header: &StringRecord, below: &[(u32, StringRecord)]) -> bool {
    let number =
        |row: &StringRecord| row[0].parse::<u64>().ok().filter(|_| row.len() == header.len() + 1);
    let numbers: Option<foldhash::HashSet<_>> = below.iter().map(|row| number(&row.1)).collect();
    numbers.is_some_and(|numbers| numbers.len() == below.len())
        && below.iter().any(|row| !row.1[header.len()].is_empty())
}
