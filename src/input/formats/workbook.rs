//! One sheet of a workbook (xlsx, xlsb, xls or ods), read as its text would be in CSV.

use std::fs::File;
use std::io::{BufReader, Read};

use arrow::datatypes::DataType;
use calamine::{
    Data, DataRef, Error as Fault, OdsError, Reader, SheetType, SheetVisible, Sheets, XlsError,
    XlsxError, open_workbook,
};
use chrono::{NaiveTime, Timelike};
use csv::StringRecord;

use super::header::MAX_TITLE_ROWS;
use super::request::{Decoded, FileRequest};
use super::rows::{RowReader, SAMPLE_ROWS};
use super::sheet_choice::{evident_sheet, named_sheet};
use super::workbook_size::{FORMAT, check_archive};
use crate::error::{AtPath, Result};
use crate::input::arrays::strict_cast;
use crate::input::source::{Cells, MAX_COLUMNS, Part, check_width};
use crate::input::text::{Quantity, is_gap};

/// A cell that holds anything: its row, its column, and its value; none for a formula that was
/// saved without its result.
type SheetCell = (u32, u32, Option<Data>);

pub struct Workbook<'a> {
    request: &'a FileRequest<'a>,
    sheets: Sheets<BufReader<File>>,
}

impl<'a> Workbook<'a> {
    /// Goes by the content, since exports often have the wrong extension.
    pub fn open(request: &'a FileRequest) -> Result<Self> {
        let (path, mut start) = (request.path, [0]);
        File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .or_cannot("read", path)?;
        let is_zip = start == *b"P";
        let files = if is_zip { check_archive(request)? } else { Vec::new() };
        let has = |ending: &str| files.iter().any(|name| name.to_lowercase().ends_with(ending));
        let opened = request.decoding(FORMAT, || {
            let xlsx = || open_workbook(path).map(Sheets::Xlsx).map_err(Fault::Xlsx);
            let opened = match () {
                // An encrypted xlsx file is wrapped in the container of the old format.
                () if !is_zip => match xlsx() {
                    locked @ Err(Fault::Xlsx(XlsxError::Password)) => locked,
                    _ => open_workbook(path).map(Sheets::Xls).map_err(Fault::Xls),
                },
                () if has("workbook.xml") => xlsx(),
                () if has("workbook.bin") => {
                    open_workbook(path).map(Sheets::Xlsb).map_err(Fault::Xlsb)
                }
                () if has("content.xml") || has("mimetype") => {
                    open_workbook(path).map(Sheets::Ods).map_err(Fault::Ods)
                }
                () if has("document.xml") => {
                    return Ok(Err("it is a Word document; save the table as CSV"));
                }
                () if has(".iwa") => {
                    return Ok(Err("it is an Apple Numbers file; export it as xlsx or CSV"));
                }
                () => {
                    return Ok(Err(
                        "it is a ZIP archive, and no workbook; unpack the table from it",
                    ));
                }
            };
            match opened {
                Err(
                    Fault::Xlsx(XlsxError::Password)
                    | Fault::Xls(XlsError::Password)
                    | Fault::Ods(OdsError::Password),
                ) => Ok(Err("the workbook is encrypted; save a copy without a password")),
                opened => Ok(Ok(opened?)),
            }
        })?;
        Ok(Self { request, sheets: opened.map_err(|problem| request.fault(problem))? })
    }

    pub fn shown_sheets(&self) -> Vec<String> {
        let all = self.sheets.sheets_metadata().iter();
        let shown =
            all.filter(|x| x.typ == SheetType::WorkSheet && x.visible == SheetVisible::Visible);
        shown.map(|sheet| sheet.name.clone()).collect()
    }

    /// Row by row, up to about `rows` rows that hold anything.
    fn cells(&mut self, sheet: &str, rows: usize) -> Result<Vec<SheetCell>> {
        let mut cells = self.request.decoding(FORMAT, || match &mut self.sheets {
            Sheets::Xlsx(book) => xlsx_cells(book, sheet, rows),
            book => {
                let range = book.worksheet_range(sheet)?;
                let (top, left) = range.start().unwrap_or_default();
                Ok(range
                    .used_cells()
                    .map(|(row, at, x)| (top + row as u32, left + at as u32, Some(x.clone())))
                    .collect())
            }
        })?;
        cells.sort_by_key(|cell| (cell.0, cell.1));
        Ok(cells)
    }

    fn choose_sheet(&mut self) -> Result<String> {
        let (request, shown) = (self.request, self.shown_sheets());
        match (&request.selection.sheet, &shown[..]) {
            (Some(wanted), _) => named_sheet(request, wanted, self.sheets.sheet_names()),
            (None, [only]) => Ok(only.clone()),
            (None, _) => {
                let mut tops = Vec::new();
                for sheet in shown {
                    let top = first_rows(&self.cells(&sheet, MAX_TITLE_ROWS)?, MAX_TITLE_ROWS);
                    tops.extend((!top.is_empty()).then_some((sheet, top)));
                }
                evident_sheet(request, &tops)
            }
        }
    }
}

/// calamine's ranges are dense, so one far-off cell would make a small sheet huge.
fn xlsx_cells(
    book: &mut calamine::Xlsx<BufReader<File>>,
    sheet: &str,
    rows: usize,
) -> Decoded<Vec<SheetCell>> {
    let (mut reader, mut cells, mut seen) =
        (book.worksheet_cells_reader(sheet)?, Vec::<SheetCell>::new(), 0);
    while let Some(cell) = reader.next_cell_with_formula_metadata()?.filter(|_| seen <= rows) {
        let is_empty = cell.value == DataRef::Empty;
        if !is_empty || cell.formula.is_some() {
            seen += usize::from(cells.last().is_none_or(|last| last.0 != cell.pos.0));
            cells.push((cell.pos.0, cell.pos.1, (!is_empty).then(|| cell.value.into())));
        }
    }
    Ok(cells)
}

/// What a column holds besides stored numbers.
#[derive(Clone, Copy, Default)]
struct ColumnFacts {
    has_text: bool,
    /// Text that is neither a number nor a gap.
    has_words: bool,
    /// Numbers as text, with these marks.
    has_points: bool,
    has_commas: bool,
    /// The first row with a formula that has no result.
    unsaved: Option<u32>,
}

impl ColumnFacts {
    fn add(&mut self, row: u32, value: Option<&Data>) {
        match value {
            None => self.unsaved = self.unsaved.or(Some(row)),
            Some(Data::Float(_) | Data::Int(_)) => {}
            Some(other) => {
                let text = other.to_string();
                self.has_text = true;
                self.has_words = self.has_words || Quantity::Number.read(text.trim()) == [None; 2];
                self.has_points |= text.contains('.') && !is_gap(&text);
                self.has_commas |= text.contains(',');
            }
        }
    }

    /// Whether stored fractions stand among text that may have another decimal mark. With a point,
    /// they would be taken as evidence of that mark, or 1.234 for thousands.
    fn needs_no_point(self) -> bool {
        self.has_text && !self.has_words && (self.has_commas || !self.has_points)
    }
}

pub fn read_workbook(request: &FileRequest) -> Result<Part> {
    let mut book = Workbook::open(request)?;
    let sheet = book.choose_sheet()?;
    let (cells, has_others) =
        (book.cells(&sheet, usize::MAX)?, book.shown_sheets() != [sheet.clone()]);
    drop(book);
    let top = first_rows(&cells, MAX_TITLE_ROWS + SAMPLE_ROWS);
    if top.is_empty() {
        return Err(request.fault(format!("sheet `{sheet}` is empty; check the export")));
    }
    let mut rows = RowReader::new(request, top, false, false)?;
    let (header, header_end, left) = (rows.header.clone(), rows.header_end, left_edge(&cells));
    check_width(header.len()).map_err(|problem| request.fault(problem))?;

    let mut facts = vec![ColumnFacts::default(); header.len()];
    for (row, at, value) in cells.iter().filter(|cell| cell.0 >= header_end) {
        facts
            .get_mut((at - left) as usize)
            .into_iter()
            .for_each(|facts| facts.add(row + 1, value.as_ref()));
    }
    for row in cells.chunk_by(|a, b| a.0 == b.0) {
        rows.add(row[0].0 + 1, &record(row, left, header.len(), |at| facts[at].needs_no_point()))?;
    }
    let mut part = rows.finish()?;
    let facts = facts.into_iter().zip(&header).filter(|x| !x.1.is_empty());
    for ((name, reader), (facts, _)) in part.columns.iter_mut().zip(facts) {
        let read = std::mem::replace(reader, Box::new(|| unreachable!("it is replaced below")));
        let unsaved = facts.unsaved.map(|row| request.fault(format!(
            "column `{name}`, row {row} of sheet `{sheet}`: the formula was saved without its result; \
             open the workbook in a spreadsheet program, and save it again"
        )));
        *reader = Box::new(move || match &unsaved {
            Some(fault) => Err(fault.clone()),
            None => {
                read().map(|cells| if facts.has_text { cells } else { with_fractions_typed(cells) })
            }
        });
    }
    part.name = format!("sheet `{sheet}`");
    part.style.sheet = has_others.then_some(sheet);
    Ok(part)
}

/// A stored 1.234 is a fraction, whatever the table's text says of decimal marks.
fn with_fractions_typed(cells: Cells) -> Cells {
    let texts = arrow::array::AsArray::as_string_opt::<i64>(&cells.array);
    let has_fraction = texts.is_some_and(|texts| texts.iter().flatten().any(|x| x.contains('.')));
    let typed = has_fraction.then(|| strict_cast(&cells.array, &DataType::Float64).ok()).flatten();
    typed.map_or(cells, |array| Cells { array, is_untyped: false })
}

fn left_edge(cells: &[SheetCell]) -> u32 {
    cells.iter().map(|cell| cell.1).min().unwrap_or(0)
}

fn first_rows(cells: &[SheetCell], count: usize) -> Vec<(u32, StringRecord)> {
    let (left, rows) = (left_edge(cells), cells.chunk_by(|a, b| a.0 == b.0).take(count));
    let width =
        |row: &[SheetCell]| ((row[row.len() - 1].1 - left) as usize + 1).min(MAX_COLUMNS + 1);
    rows.map(|row| (row[0].0 + 1, record(row, left, width(row), |_| false))).collect()
}

/// Up to `width` cells from column `left` on. A sheet's cells cannot slip, so any past the header
/// are notes; and a row with one cell is as short as a line of text with one.
fn record(
    row: &[SheetCell],
    left: u32,
    width: usize,
    needs_no_point: impl Fn(usize) -> bool,
) -> StringRecord {
    let is_note =
        matches!(row, [(_, at, Some(Data::String(text)))] if *at == left && text.contains(' '));
    let mut texts = vec![String::new(); if is_note { 1 } else { width }];
    for (at, value) in row.iter().filter_map(|x| Some(((x.1 - left) as usize, x.2.as_ref()?))) {
        if let Some(text) = texts.get_mut(at) {
            *text = spelled(value, needs_no_point(at));
        }
    }
    texts.into()
}

fn spelled(value: &Data, needs_no_point: bool) -> String {
    match value {
        // A spreadsheet keeps 15 digits, and this form tells the reader of ids so.
        Data::Float(number) if number.abs() >= 1e15 => format!("{number:E}").replace('E', "E+"),
        Data::Float(number) => {
            let text = (number + 0.0).to_string();
            match text.split_once('.').filter(|_| needs_no_point) {
                Some((whole, rest)) => {
                    let digits = (whole.trim_start_matches('-').to_owned() + rest)
                        .trim_start_matches('0')
                        .to_owned();
                    format!("{}{digits}e-{}", if *number < 0.0 { "-" } else { "" }, rest.len())
                }
                None => text,
            }
        }
        Data::DateTime(time) => match time.as_datetime().filter(|_| time.is_datetime()) {
            None => time.as_f64().to_string(),
            Some(moment) if time.as_f64() < 1.0 => moment.format("%T").to_string(),
            Some(moment) if moment.time() == NaiveTime::MIN => moment.date().to_string(),
            Some(moment) if moment.nanosecond() == 0 => moment.format("%F %T").to_string(),
            Some(moment) => moment.format("%F %T%.3f").to_string(),
        },
        other => other.to_string(),
    }
}
