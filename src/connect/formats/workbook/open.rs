//! Opens a workbook (xlsx, xlsb, xls or ods), and gives the cells of its sheets.

use std::fs::File;
use std::io::{BufReader, Read};

use calamine::{
    Data, Dimensions, Error as Fault, OdsError, Reader, SheetType, SheetVisible, Sheets, XlsError,
    XlsxError, open_workbook,
};

use super::binary_formats::{xls_formatted_cells, xlsb_formatted_cells};
use super::digit_format::FormattedCell;
use super::sheet_cells::{SheetCell, first_rows};
use super::sheet_choice::{evident_sheet, named_sheet};
use super::size::{FORMAT, check_archive};
use super::{ods, xlsx};
use crate::error::{AtPath, Result};
use crate::formats::header::MAX_TITLE_ROWS;
use crate::formats::request::{Decoded, FileRequest};

pub struct Workbook<'a> {
    request: &'a FileRequest<'a>,
    sheets: Sheets<BufReader<File>>,
}

pub fn shown_sheets(request: &FileRequest) -> Result<Vec<String>> {
    Ok(Workbook::open(request)?.shown_sheets())
}

impl<'a> Workbook<'a> {
    /// The format is told by the content, since exports often have the wrong extension.
    pub fn open(request: &'a FileRequest) -> Result<Self> {
        let (path, mut start) = (request.path, [0]);
        let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
        read.or_cannot("read", path)?;
        let is_zip = start == *b"P";
        let files = if is_zip { check_archive(request)? } else { Vec::new() };
        let has = |ending: &str| files.iter().any(|name| name.to_lowercase().ends_with(ending));
        let not_a_workbook = match () {
            () if has("document.xml") => "it is a Word document; save the table as CSV",
            () if has(".iwa") => "it is an Apple Numbers file; export it as xlsx or CSV",
            () => "it is a ZIP archive, and no workbook; unpack the table from it",
        };
        let xlsx = || open_workbook(path).map(Sheets::Xlsx).map_err(Fault::Xlsx);
        let opened = request.decoding(FORMAT, || {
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
                () => return Ok(Err(not_a_workbook)),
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

    /// A sheet's cells in order of row. Reading may stop after `rows` rows that hold anything.
    pub fn cells(&mut self, sheet: &str, rows: usize) -> Result<Vec<SheetCell>> {
        let mut cells = self.request.decoding(FORMAT, || match &mut self.sheets {
            Sheets::Xlsx(book) => xlsx::cells(book, self.request.path, sheet, rows),
            book => range_cells(book, sheet),
        })?;
        cells.sort_by_key(|cell| (cell.0, cell.1));
        Ok(cells)
    }

    /// The ranges of merged cells, and the cells whose format shows a number as a code.
    pub fn merged_and_formatted(
        &mut self,
        sheet: &str,
    ) -> Result<(Vec<Dimensions>, Vec<FormattedCell>)> {
        let path = self.request.path;
        self.request.decoding(FORMAT, || match &mut self.sheets {
            Sheets::Xlsx(book) => {
                Ok((book.merge_cells_by_sheet_name(sheet)?, xlsx::formatted_cells(book, sheet)?))
            }
            Sheets::Xls(book) => {
                Ok((book.merge_cells_by_sheet_name(sheet)?, xls_formatted_cells(path, sheet)?))
            }
            Sheets::Xlsb(book) => {
                Ok((book.merge_cells_by_sheet_name(sheet)?, xlsb_formatted_cells(path, sheet)?))
            }
            Sheets::Ods(_) => ods::merged_and_formatted(path, sheet),
        })
    }

    pub fn choose_sheet(&mut self) -> Result<String> {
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

/// The cells of a sheet in any format but xlsx.
fn range_cells(book: &mut Sheets<BufReader<File>>, sheet: &str) -> Decoded<Vec<SheetCell>> {
    let mut range = book.worksheet_range(sheet)?;
    // These formats have no mark for formulas that were never calculated. A program that cannot
    // calculate leaves every result blank, which a spreadsheet hardly does.
    let (blank, formulas) = match book {
        Sheets::Xls(book) => (Data::String(String::new()), book.worksheet_formula(sheet)?),
        Sheets::Ods(book) => (Data::Empty, book.worksheet_formula(sheet)?),
        _ => Default::default(),
    };
    let (top, left) = formulas.start().unwrap_or_default();
    let places = || formulas.used_cells().map(|x| (top + x.0 as u32, left + x.1 as u32));
    let mut cells = Vec::new();
    if places().all(|place| range.get_value(place).is_none_or(|value| *value == blank)) {
        for place in places() {
            if range.get_value(place).is_some() {
                range.set_value(place, Data::Empty);
            }
            cells.push((place.0, place.1, None));
        }
    }
    let (top, left) = range.start().unwrap_or_default();
    let used = range.used_cells();
    cells.extend(used.map(|(row, at, x)| (top + row as u32, left + at as u32, Some(x.clone()))));
    Ok(cells)
}
