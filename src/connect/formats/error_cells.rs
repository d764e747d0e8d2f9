//! Cells in which a spreadsheet shows an error in place of a value, in a sheet or its CSV export.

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

/// Where an error cell is, what is wrong with it and what to do, for a message.
pub fn describe_error(text: &str, line: u32, column: usize, sheet: Option<&SheetPlace>) -> String {
    let place = sheet.map_or(format!("line {line}"), |sheet| {
        let letters = column_letters(sheet.left as usize + column);
        format!("cell {letters}{line} in row {line} of sheet `{}`", sheet.name)
    });
    match text {
        UNCALCULATED => format!(
            "{place}: the formula was never calculated; open the workbook in a spreadsheet \
             program, have it recalculate, and save it again"
        ),
        _ => format!("{place}: it holds the error `{text}`; correct the cell, or empty it"),
    }
}

/// A spreadsheet's name for a column: `A` for 0, and `AA` for 26.
fn column_letters(column: usize) -> String {
    let before = if column < 26 { String::new() } else { column_letters(column / 26 - 1) };
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}
