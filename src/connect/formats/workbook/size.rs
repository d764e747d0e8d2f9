//! Refuses a zipped workbook that would unpack to far more than any real one, before it is parsed.

use std::fs::File;
use std::io::{self, BufReader, Read};

use quick_xml::events::{BytesStart, Event as XmlEvent};
use zip::ZipArchive;

use crate::error::Result;
use crate::formats::request::{Decoded, FileRequest};

pub const FORMAT: &str = "workbook";
/// A full sheet of a million rows and fifty columns is about this large.
const MAX_BYTES: u64 = 2 << 30;
/// Real sheets compress 5 to 50 times over. A small file may unpack to `FREE_BYTES` in any case.
const MAX_INFLATION: u64 = 200;
const FREE_BYTES: u64 = 256 << 20;
/// The bytes that calamine keeps for each cell, besides its text.
const CELL_BYTES: u64 = 32;

/// Fails if the archive unpacks to too much, and otherwise returns the names of its files.
pub fn check_archive(request: &FileRequest) -> Result<Vec<String>> {
    let (names, size, most) = request.decoding(FORMAT, || {
        let file = File::open(request.path)?;
        let most = (MAX_INFLATION * file.metadata()?.len()).clamp(FREE_BYTES, MAX_BYTES);
        let mut archive = ZipArchive::new(BufReader::new(file))?;
        let mut size = archive.decompressed_size().map_or(0, |x| x as u64);
        let (mut names, mut unpacked) = (Vec::new(), 0);
        // The sizes that an archive states need not be true.
        for at in 0..archive.len() {
            let entry = archive.by_index_raw(at)?;
            let (name, is_encrypted) = (entry.name()?.into_owned(), entry.encrypted());
            drop(entry);
            if size <= most && !is_encrypted {
                unpacked += io::copy(&mut archive.by_index(at)?.take(most + 1), &mut io::sink())?;
                size = size.max(unpacked);
            }
            names.push(name);
        }
        // An encrypted file's content is no XML, which calamine reports better.
        if let (true, Ok(content)) = (size <= most, archive.by_name("content.xml")) {
            size = size.max(spread_bytes(content).unwrap_or(0));
        }
        Ok((names, size, most))
    })?;
    if size > most {
        let problem = format!("the workbook is too large: it unpacks to over {} MiB", most >> 20);
        let advice = "clear any far-off cells, or save the table as CSV";
        return Err(request.fault(format!("{problem}; {advice}")));
    }
    Ok(names)
}

/// The bytes that an OpenDocument file's sheets take once repeated rows and cells are written out.
fn spread_bytes(content: impl Read) -> Decoded<u64> {
    let repeats = |element: &BytesStart, name: &str| -> Decoded<f64> {
        let value = element.try_get_attribute(name)?;
        Ok(value.map_or(Ok(1), |x| x.value.parse::<u64>())? as f64)
    };
    let (mut reader, mut buffer) =
        (quick_xml::Reader::from_reader(BufReader::new(content)), Vec::new());
    // `row` and `column` each hold the last position and the number of repeats. `extent` holds the
    // last row and column that have a value.
    let (mut row, mut column, mut extent, mut bytes) = ([0.0; 2], [0.0; 2], [0.0f64; 2], 0.0);
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer)? {
            XmlEvent::Start(element) | XmlEvent::Empty(element) => match element.name().as_ref() {
                "table:table-row" => {
                    let count = repeats(&element, "table:number-rows-repeated")?;
                    (row, column) = ([row[0] + count, count], [0.0; 2]);
                }
                "table:table-cell" | "table:covered-table-cell" => {
                    let count = repeats(&element, "table:number-columns-repeated")?;
                    column = [column[0] + count, count];
                    if element.try_get_attribute("office:value-type")?.is_some() {
                        extent = [row[0], extent[1].max(column[0])];
                    }
                }
                _ => {}
            },
            XmlEvent::Text(text) if !text.trim().is_empty() => {
                bytes += row[1] * column[1] * text.len() as f64
            }
            XmlEvent::End(element) if element.name().as_ref() == "table:table" => {
                bytes += extent[0] * extent[1] * CELL_BYTES as f64;
                (row, column, extent) = Default::default();
            }
            XmlEvent::Eof => return Ok(bytes as u64),
            _ => {}
        }
    }
}
