//! The merged cells and the number formats of a sheet in an OpenDocument file, which calamine does
//! not hand on.

use std::path::Path;

use calamine::Dimensions;
use quick_xml::events::{BytesStart, Event as XmlEvent};

use super::digit_format::{DigitFormat, FormattedCell};
use super::zipped::{attribute, entry};
use crate::formats::request::Decoded;
use crate::input::text::is_code;

pub fn merged_and_formatted(
    path: &Path,
    sheet: &str,
) -> Decoded<(Vec<Dimensions>, Vec<FormattedCell>)> {
    let count = |element: &BytesStart, name| -> Decoded<u32> {
        Ok(attribute(element, name)?.map_or(Ok(1), |x| x.parse())?)
    };
    let (content, mut merged, mut formatted) = (entry(path, "content.xml")?, vec![], vec![]);
    let (mut reader, mut is_in_sheet) = (quick_xml::Reader::from_reader(&content[..]), false);
    // One element may stand for several equal rows, or for several equal cells of a row.
    let (mut rows, mut columns, mut number) = (0..0u32, 0..0u32, None);
    loop {
        match reader.read_event()? {
            XmlEvent::Start(element) | XmlEvent::Empty(element) => match element.name().as_ref() {
                "table:table" => {
                    is_in_sheet = attribute(&element, "table:name")?.as_deref() == Some(sheet);
                    (rows, number) = (0..0, None);
                }
                "table:table-row" if is_in_sheet => {
                    let height = count(&element, "table:number-rows-repeated")?;
                    (rows, columns) = (rows.end..rows.end.saturating_add(height), 0..0);
                }
                "table:table-cell" | "table:covered-table-cell" if is_in_sheet => {
                    let width = count(&element, "table:number-columns-repeated")?;
                    columns = columns.end..columns.end.saturating_add(width);
                    let has_value = attribute(&element, "office:value-type")?.is_some();
                    let value = attribute(&element, "office:value")?.filter(|_| has_value);
                    number = value.and_then(|value| value.parse::<f64>().ok());
                    let below = count(&element, "table:number-rows-spanned")?.saturating_sub(1);
                    let (top, bottom) = (rows.start, rows.start.saturating_add(below));
                    if below > 0 && has_value {
                        let span = |column| Dimensions::new((top, column), (bottom, column));
                        merged.extend(columns.clone().map(span));
                    }
                }
                _ => {}
            },
            XmlEvent::Text(text) => {
                if let Some(format) = number.and_then(|number| format_showing(number, text.trim()))
                {
                    let cells = rows.clone().flat_map(|row| columns.clone().map(move |x| (row, x)));
                    formatted.extend(cells.map(|cell| (cell, format.clone())));
                    number = None;
                }
            }
            XmlEvent::Eof => return Ok((merged, formatted)),
            _ => {}
        }
    }
}

/// The format under which `number` shows as `text`. A cell holds both, so its style is not needed.
fn format_showing(number: f64, text: &str) -> Option<DigitFormat> {
    (is_code(text) || text.contains('-')).then_some(())?;
    let format = DigitFormat::parse(&text.replace(|x: char| x.is_ascii_digit(), "0"))?;
    (format.show(number)? == text).then_some(format)
}
