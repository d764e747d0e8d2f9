//! A sheet's cells, as the text that they would have in CSV.

use calamine::Data;
use chrono::{NaiveTime, Timelike};
use csv::StringRecord;

use crate::formats::error_cells::{UNCALCULATED, is_error};
use crate::input::source::MAX_COLUMNS;

/// The row, the column and the value of a cell that holds anything. The value is `None` for a
/// formula that was saved without its result.
pub type SheetCell = (u32, u32, Option<Data>);

pub fn left_edge(cells: &[SheetCell]) -> u32 {
    cells.iter().map(|cell| cell.1).min().unwrap_or(0)
}

pub fn first_rows(cells: &[SheetCell], count: usize) -> Vec<(u32, StringRecord)> {
    let (left, rows) = (left_edge(cells), cells.chunk_by(|a, b| a.0 == b.0).take(count));
    let width =
        |row: &[SheetCell]| ((row[row.len() - 1].1 - left) as usize + 1).min(MAX_COLUMNS + 1);
    rows.map(|row| (row[0].0 + 1, record(row, left, width(row), |_| false))).collect()
}

/// A row's text, for up to `width` cells from column `left` on. Further cells are notes beside the
/// table. Words that stand alone end the record, as a footnote's line does in CSV.
pub fn record(
    row: &[SheetCell],
    left: u32,
    width: usize,
    needs_no_point: impl Fn(usize) -> bool,
) -> StringRecord {
    let length = match row {
        [(_, at, Some(Data::String(text)))] if text.contains(' ') => {
            width.min((at - left) as usize + 1)
        }
        _ => width,
    };
    let mut texts = vec![String::new(); length];
    for (at, value) in row.iter().map(|cell| ((cell.1 - left) as usize, cell.2.as_ref())) {
        if let Some(text) = texts.get_mut(at) {
            *text = value.map_or_else(|| UNCALCULATED.into(), |x| spelled(x, needs_no_point(at)));
        }
    }
    texts.into()
}

fn spelled(value: &Data, needs_no_point: bool) -> String {
    match value {
        // A spreadsheet keeps 15 digits, and this form tells the reader of ids so.
        Data::Float(number) if number.abs() >= 1e15 => format!("{number:E}").replace('E', "E+"),
        Data::Float(number) => {
            let text = fifteen_digits(*number);
            match text.split_once('.').filter(|_| needs_no_point) {
                Some((whole, rest)) => {
                    let digits = whole.trim_start_matches('-').to_owned() + rest;
                    let digits = digits.trim_start_matches('0');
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
        Data::Error(error) if !is_error(&error.to_string()) => "#ERROR!".to_owned(),
        other => other.to_string(),
    }
}

/// Rounds to the 15 digits that a spreadsheet shows and compares, so that 50 × 1.1 is 55, and
/// 0.1 + 0.2 ties with 0.3.
fn fifteen_digits(number: f64) -> String {
    let text = (number + 0.0).to_string();
    let rounded = (text.len() > 15).then(|| format!("{number:.14e}").parse::<f64>().ok());
    rounded.flatten().map_or(text, |rounded| rounded.to_string())
}
