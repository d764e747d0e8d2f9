//! One sheet of a workbook as a part of a table.

use arrow::array::AsArray;
use arrow::datatypes::DataType;
use calamine::{Data, DataType as _, Dimensions};

use super::digit_format::FormattedCell;
use super::open::Workbook;
use super::sheet_cells::{SheetCell, first_rows, left_edge, record};
use crate::error::Result;
use crate::formats::error_cells::{SheetPlace, is_error};
use crate::formats::header::MAX_TITLE_ROWS;
use crate::formats::request::FileRequest;
use crate::formats::rows::{RowReader, SAMPLE_ROWS};
use crate::input::arrays::strict_cast;
use crate::input::source::{Cells, Part, check_width};
use crate::input::text::{Quantity, is_gap, without_noise};

/// What a column holds besides stored numbers.
#[derive(Clone, Copy, Default)]
struct ColumnFacts {
    has_text: bool,
    /// Whether any text is neither a number nor a gap.
    has_words: bool,
    /// Whether any text has a point or a comma, which may be a decimal mark.
    has_points: bool,
    has_commas: bool,
}

impl ColumnFacts {
    fn add(&mut self, value: Option<&Data>) {
        match value {
            None | Some(Data::Float(_) | Data::Int(_) | Data::Error(_)) => {}
            Some(Data::String(text)) if is_error(text.trim()) => {}
            Some(other) => {
                let text = other.to_string();
                self.has_text = true;
                self.has_words = self.has_words || Quantity::Number.read(text.trim()) == [None; 2];
                self.has_points |= text.contains('.') && !is_gap(&text);
                self.has_commas |= text.contains(',');
            }
        }
    }

    /// Whether stored fractions stand among text that may have a decimal comma. They are then
    /// spelled `1234e-3`, which reads alike under both marks, where `1.234` could mean thousands.
    fn needs_no_point(self) -> bool {
        self.has_text && !self.has_words && (self.has_commas || !self.has_points)
    }
}

pub fn read_workbook(request: &FileRequest) -> Result<Part> {
    let mut book = Workbook::open(request)?;
    let sheet = book.choose_sheet()?;
    let (merged, formatted) = book.merged_and_formatted(&sheet)?;
    let mut cells = book.cells(&sheet, usize::MAX)?;
    let has_others = book.shown_sheets() != [sheet.clone()];
    drop(book);
    show_codes(&mut cells, formatted);
    let top = first_rows(&cells, MAX_TITLE_ROWS + SAMPLE_ROWS);
    if top.is_empty() {
        return Err(request.fault(format!("sheet `{sheet}` is empty; check the export")));
    }
    let mut rows = RowReader::new(request, top, false, false)?;
    let (header, header_end, left) = (rows.header.clone(), rows.header_end, left_edge(&cells));
    check_width(header.len()).map_err(|problem| request.fault(problem))?;
    rows.sheet = Some(SheetPlace { name: sheet.clone(), left });

    fill_down(&mut cells, merged.into_iter().filter(|x| x.start.0 >= header_end));

    let mut facts = vec![ColumnFacts::default(); header.len()];
    for (_, at, value) in cells.iter().filter(|cell| cell.0 >= header_end) {
        facts.get_mut((at - left) as usize).into_iter().for_each(|facts| facts.add(value.as_ref()));
    }
    for row in cells.chunk_by(|a, b| a.0 == b.0) {
        rows.add(row[0].0 + 1, &record(row, left, header.len(), |at| facts[at].needs_no_point()))?;
    }
    let mut part = rows.finish()?;
    let facts = facts.into_iter().zip(&header).filter(|x| !x.1.is_empty());
    for ((_, reader), _) in part.columns.iter_mut().zip(facts).filter(|x| !x.1.0.has_text) {
        let read = std::mem::replace(reader, Box::new(|| unreachable!("it is replaced below")));
        *reader = Box::new(move || read().map(with_fractions_typed));
    }
    part.name = format!("sheet `{sheet}`");
    part.style.sheet = has_others.then_some(sheet);
    Ok(part)
}

/// A number with a format such as `00000` becomes the text that it shows, as it does in CSV.
fn show_codes(cells: &mut [SheetCell], formatted: Vec<FormattedCell>) {
    for (place, format) in formatted {
        if let Ok(at) = cells.binary_search_by_key(&place, |cell| (cell.0, cell.1))
            && let Some(value @ (Data::Float(_) | Data::Int(_))) = &mut cells[at].2
            && let Some(shown) = value.as_f64().and_then(|x| format.show(without_noise(x)))
        {
            *value = Data::String(shown);
        }
    }
}

/// A cell that is merged over several rows stands for each of them that holds anything.
fn fill_down(cells: &mut Vec<SheetCell>, merged: impl Iterator<Item = Dimensions>) {
    let mut rows = Vec::from_iter(cells.iter().map(|cell| cell.0));
    rows.dedup();
    let mut merged = Vec::from_iter(merged.map(|x| (x.start.1, x.start.0, x.end.0)));
    merged.sort_unstable();
    // Only a damaged file has ranges that overlap.
    merged.dedup_by(|next, last| next.0 == last.0 && next.1 <= last.2);
    let mut copies = Vec::new();
    for (column, top, bottom) in merged {
        let Ok(at) = cells.binary_search_by_key(&(top, column), |cell| (cell.0, cell.1)) else {
            continue;
        };
        let later = &rows[rows.partition_point(|&row| row <= top)..];
        let below = later.iter().take_while(|&&row| row <= bottom);
        copies.extend(below.map(|&row| (row, column, cells[at].2.clone())));
    }
    cells.extend(copies);
    cells.sort_by_key(|cell| (cell.0, cell.1));
}

/// Types a column of stored numbers that has fractions, so that 1.234 stays a fraction whichever
/// decimal mark the table's text uses.
fn with_fractions_typed(cells: Cells) -> Cells {
    let texts = cells.array.as_string_opt::<i64>();
    let has_fraction = texts.is_some_and(|texts| texts.iter().flatten().any(|x| x.contains('.')));
    let typed = has_fraction.then(|| strict_cast(&cells.array, &DataType::Float64).ok()).flatten();
    typed.map_or(cells, |array| Cells { array, is_untyped: false })
}
