//! Cells in which a spreadsheet shows an error in place of a value, in a sheet or its CSV export.

use super::request::FileRequest;
use crate::input::source::ColumnFlaw;

/// Stands in a sheet's row for a formula that was saved without its result.
pub const UNCALCULATED: &str = "#UNCALCULATED!";
/// The error of a lookup that found nothing, in English, German, Dutch, and Spanish or Italian.
const NOT_AVAILABLE: [&str; 4] = ["#N/A", "#NV", "#N/B", "#N/D"];
const OTHER_ERRORS: &str = "#REF! #VALUE! #DIV/0! #NAME? #NUM! #NULL! #ERROR! #SPILL! #CALC! \
    #DATA! #BLOCKED! #UNKNOWN! #FIELD! #CONNECT! #BUSY! #PYTHON! #BEZUG! #WERT! #ZAHL! #VALEUR! \
    #NOM? #NOMBRE! #¡REF! #¡VALOR! #¡DIV/0! #¿NOMBRE? #¡NUM! #RIF! #VALORE! #NOME? #VERW! #WAARDE! \
    #NAAM? #DEEL/0!";

pub fn is_not_available(cell: &str) -> bool {
    NOT_AVAILABLE.contains(&cell)
}

/// Whether a cell shows an error. LibreOffice also numbers its errors, as in `Err:502`.
pub fn is_error(cell: &str) -> bool {
    match cell.as_bytes() {
        [b'#', ..] => {
            cell == UNCALCULATED
                || is_not_available(cell)
                || OTHER_ERRORS.split(' ').any(|error| error == cell)
        }
        [b'E', b'r', b'r', b':', b'5', b'0'..=b'9', b'0'..=b'9'] => true,
        _ => false,
    }
}

/// The sheet that holds a table, and the position of the table's first column in it.
pub struct SheetPlace {
    pub name: String,
    pub left: u32,
}

pub struct ErrorCell {
    pub line: u32,
    pub column: usize,
    pub text: String,
    /// Whether a feature may take the cell for a missing value.
    pub is_gap: bool,
}

impl ErrorCell {
    pub fn flaw(
        &self,
        request: &FileRequest,
        name: &str,
        sheet: Option<&SheetPlace>,
    ) -> ColumnFlaw {
        let Self { line, column, text, is_gap } = self;
        let place = sheet.map_or(format!("line {line}"), |sheet| {
            let letters = column_letters(sheet.left as usize + column);
            format!("cell {letters}{line} in row {line} of sheet `{}`", sheet.name)
        });
        let problem = match &**text {
            UNCALCULATED => "the formula was never calculated; open the workbook in a spreadsheet \
                             program, have it recalculate, and save it again"
                .to_owned(),
            _ => format!("it holds the error `{text}`; correct the cell, or empty it"),
        };
        let message = request.fault(format!("column `{name}`, {place}: {problem}")).to_string();
        ColumnFlaw { column: name.to_owned(), message, spares_features: *is_gap }
    }
}

/// A spreadsheet's name for a column: `A` for 0, and `AA` for 26.
fn column_letters(column: usize) -> String {
    let before = if column < 26 { String::new() } else { column_letters(column / 26 - 1) };
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}
