//! The cells of a sheet in an xlsx file, and what the file says about them besides their values.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use calamine::{Data, DataRef, Xlsx};
use foldhash::HashMap;

use super::digit_format::{DigitFormat, FormattedCell};
use super::sheet_cells::SheetCell;
use super::zipped::{attribute, each_element, entry};
use crate::formats::request::Decoded;

type XlsxBook = Xlsx<BufReader<File>>;

/// Reads cell by cell, since in calamine's dense ranges one far-off cell makes a small sheet huge.
pub fn cells(
    book: &mut XlsxBook,
    path: &Path,
    sheet: &str,
    rows: usize,
) -> Decoded<Vec<SheetCell>> {
    let (mut reader, mut cells, mut seen) =
        (book.worksheet_cells_reader(sheet)?, Vec::<SheetCell>::new(), 0);
    let mut formulas = HashMap::<u32, Vec<usize>>::default();
    while let Some(cell) = reader.next_cell_with_formula_metadata()?.filter(|_| seen <= rows) {
        let is_empty = cell.value == DataRef::Empty;
        if !is_empty && cell.formula.is_some() {
            formulas.entry(cell.pos.1).or_default().push(cells.len());
        }
        if !is_empty || cell.formula.is_some() {
            seen += usize::from(cells.last().is_none_or(|last| last.0 != cell.pos.0));
            cells.push((cell.pos.0, cell.pos.1, (!is_empty).then(|| cell.value.into())));
        }
    }
    // A program that cannot calculate stores 0 as each result, and marks the workbook. Others set
    // that mark too, so zeros count as uncalculated only in a column with no other result.
    formulas.retain(|_, column| column.iter().all(|&at| cells[at].2 == Some(Data::Float(0.0))));
    if !formulas.is_empty() && asks_for_calculation(path)? {
        formulas.into_values().flatten().for_each(|at| cells[at].2 = None);
    }
    Ok(cells)
}

/// Whether the workbook says that its stored results may be out of date.
fn asks_for_calculation(path: &Path) -> Decoded<bool> {
    let mut is_marked = false;
    each_element(&entry(path, "workbook.xml")?, "calcPr", |element| {
        let flag = |name| attribute(element, name).map(|x| x.map(|x| x == "1" || x == "true"));
        is_marked = flag("fullCalcOnLoad")? == Some(true)
            || flag("calcOnSave")? == Some(false)
            || flag("calcCompleted")? == Some(false);
        Ok(())
    })?;
    Ok(is_marked)
}

pub fn formatted_cells(book: &mut XlsxBook, sheet: &str) -> Decoded<Vec<FormattedCell>> {
    let (mut reader, mut cells) = (book.worksheet_cells_reader(sheet)?, Vec::new());
    let codes = reader.styles().iter().map(|style| style.number_format.as_ref());
    let formats = Vec::from_iter(codes.map(|code| DigitFormat::parse(&code?.format_code)));
    if formats.iter().any(Option::is_some) {
        while let Some((row, column, style)) = reader.next_style_id()? {
            cells.extend(formats[style].clone().map(|format| ((row, column), format)));
        }
    }
    Ok(cells)
}
