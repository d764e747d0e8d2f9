//! The number formats of a sheet's cells in the binary workbooks, xls and xlsb, which calamine does
//! not hand on. The records are those of Microsoft's [MS-XLS] and [MS-XLSB].

use std::io::Read;
use std::path::Path;

use foldhash::HashMap;

use super::digit_format::{DigitFormat, FormattedCell};
use super::zipped::{attribute, each_element, entry};
use crate::formats::request::Decoded;

const CUT_SHORT: &str = "a record is cut short";

/// A little-endian number of `size` bytes.
fn number(bytes: &[u8], at: usize, size: usize) -> Decoded<u32> {
    let bytes = bytes.get(at..at + size).ok_or(CUT_SHORT)?;
    Ok(bytes.iter().rev().fold(0, |sum, &byte| (sum << 8) | u32::from(byte)))
}

/// Decodes `count` characters of `size` bytes each. A single byte is the low half of a UTF-16 unit.
fn text(bytes: &[u8], at: usize, count: u32, size: usize) -> Decoded<String> {
    let bytes = bytes.get(at..at + count as usize * size).ok_or(CUT_SHORT)?;
    let units = bytes.chunks(size).map(|unit| Ok(number(unit, 0, size)? as u16));
    Ok(String::from_utf16_lossy(&units.collect::<Decoded<Vec<_>>>()?))
}

/// A cell names a style by its position, and a style names a format by its id.
#[derive(Default)]
struct CellStyles {
    formats: HashMap<u32, DigitFormat>,
    styles: Vec<u32>,
}

impl CellStyles {
    fn add_format(&mut self, id: u32, code: &str) {
        self.formats.extend(DigitFormat::parse(code).map(|format| (id, format)));
    }

    fn of_cell(&self, cell: (u32, u32), style: u32) -> Option<FormattedCell> {
        Some((cell, self.formats.get(self.styles.get(style as usize)?)?.clone()))
    }
}

/// Each record's type and content, up to the end of one sheet or of the workbook's own part.
fn xls_records(mut bytes: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    const END: u32 = 0x000a;
    std::iter::from_fn(move || {
        let (kind, length) = (number(bytes, 0, 2).ok()?, number(bytes, 2, 2).ok()?);
        let (content, rest) = bytes[4..].split_at_checked(length as usize)?;
        bytes = rest;
        (kind != END).then_some((kind, content))
    })
}

pub fn xls_formatted_cells(path: &Path, sheet: &str) -> Decoded<Vec<FormattedCell>> {
    const FORMAT: u32 = 0x041e;
    const XF: u32 = 0x00e0;
    const BOUND_SHEET: u32 = 0x0085;
    const NUMBER_RK_OR_FORMULA: [u32; 3] = [0x0203, 0x027e, 0x0006];
    const MUL_RK: u32 = 0x00bd;
    // Files from before Excel 97 have no such container or no such stream, and other records.
    let (Ok(mut file), mut bytes) = (cfb::open(path), Vec::new()) else { return Ok(Vec::new()) };
    let Ok(mut stream) = file.open_stream("Workbook") else { return Ok(Vec::new()) };
    stream.read_to_end(&mut bytes)?;
    // A flag before each text says whether its characters take two bytes.
    let flagged_text = |record: &[u8], flag: usize, count| {
        text(record, flag + 1, count, 1 + (number(record, flag, 1)? & 1) as usize)
    };
    let (mut styles, mut start, mut cells) = (CellStyles::default(), None, Vec::new());
    for (kind, record) in xls_records(&bytes) {
        match kind {
            FORMAT => {
                let code = flagged_text(record, 4, number(record, 2, 2)?).unwrap_or_default();
                styles.add_format(number(record, 0, 2)?, &code);
            }
            XF => styles.styles.push(number(record, 2, 2)?),
            BOUND_SHEET
                if flagged_text(record, 7, number(record, 6, 1)?).is_ok_and(|x| x == sheet) =>
            {
                start = Some(number(record, 0, 4)? as usize);
            }
            _ => {}
        }
    }
    for (kind, record) in xls_records(start.and_then(|at| bytes.get(at..)).unwrap_or_default()) {
        let count = match kind {
            MUL_RK => record.len().saturating_sub(6) / 6,
            _ => usize::from(NUMBER_RK_OR_FORMULA.contains(&kind)),
        };
        for at in 0..count {
            let cell = (number(record, 0, 2)?, number(record, 2, 2)? + at as u32);
            cells.extend(styles.of_cell(cell, number(record, 4 + 6 * at, 2)?));
        }
    }
    Ok(cells)
}

/// Each record's type and content. The type and the length take seven bits of each of their bytes.
fn xlsb_records(mut bytes: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    fn take_number(bytes: &mut &[u8]) -> Option<u32> {
        let own = bytes.split_off(..=bytes.iter().take(4).position(|&byte| byte < 0x80)?)?;
        Some(own.iter().rev().fold(0, |sum, &byte| (sum << 7) | u32::from(byte & 0x7f)))
    }
    std::iter::from_fn(move || {
        let (kind, length) = (take_number(&mut bytes)?, take_number(&mut bytes)?);
        Some((kind, bytes.split_off(..length as usize)?))
    })
}

fn wide_text(record: &[u8], at: usize) -> Decoded<String> {
    text(record, at + 4, number(record, at, 4)?, 2)
}

pub fn xlsb_formatted_cells(path: &Path, sheet: &str) -> Decoded<Vec<FormattedCell>> {
    const FORMAT: u32 = 0x002c;
    const BEGIN_CELL_XFS: u32 = 0x0269;
    const XF: u32 = 0x002f;
    const ROW: u32 = 0x0000;
    const END_SHEET_DATA: u32 = 0x0092;
    let (mut styles, mut cells) = (CellStyles::default(), Vec::new());
    for (kind, record) in xlsb_records(&entry(path, "xl/styles.bin")?) {
        match kind {
            FORMAT => styles.add_format(number(record, 0, 2)?, &wide_text(record, 2)?),
            // The styles before this record are named ones, which no cell refers to.
            BEGIN_CELL_XFS => styles.styles.clear(),
            XF => styles.styles.push(number(record, 2, 2)?),
            _ => {}
        }
    }
    if styles.formats.is_empty() {
        return Ok(cells);
    }
    let (mut row, mut next_column) = (0, 0);
    for (kind, record) in xlsb_records(&xlsb_sheet(path, sheet)?) {
        let (column, style) = match kind {
            ROW => {
                (row, next_column) = (number(record, 0, 4)?, 0);
                continue;
            }
            0x01..=0x0b => (number(record, 0, 4)?, number(record, 4, 3)?),
            // The short form of a cell lies next to the one before.
            0x0c..=0x12 => (next_column, number(record, 0, 3)?),
            END_SHEET_DATA => break,
            _ => continue,
        };
        next_column = column.saturating_add(1);
        cells.extend(styles.of_cell((row, column), style));
    }
    Ok(cells)
}

/// The content of the file that holds a sheet.
fn xlsb_sheet(path: &Path, sheet: &str) -> Decoded<Vec<u8>> {
    const BUNDLE_SHEET: u32 = 0x009c;
    let (book, mut id, mut file) = (entry(path, "xl/workbook.bin")?, None, None);
    for (_, record) in xlsb_records(&book).filter(|record| record.0 == BUNDLE_SHEET) {
        let Ok(own_id) = wide_text(record, 8) else { continue };
        if wide_text(record, 12 + 2 * number(record, 8, 4)? as usize)? == sheet {
            id = Some(own_id);
        }
    }
    each_element(&entry(path, "workbook.bin.rels")?, "Relationship", |element| {
        if attribute(element, "Id")? == id {
            file = attribute(element, "Target")?;
        }
        Ok(())
    })?;
    entry(path, file.ok_or("a sheet is missing")?.trim_start_matches('/'))
}
