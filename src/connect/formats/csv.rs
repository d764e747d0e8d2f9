//! One file of separated text, read a record at a time.

use std::io::{self, Read};
use std::sync::LazyLock;

use csv::StringRecord;
use regex::bytes::Regex;

use super::csv_records::{Dialect, Records};
use super::header::{MAX_TITLE_ROWS, filled, find_header};
use super::rows::{RowReader, SAMPLE_ROWS};
use super::{request::FileRequest, text_file::TextFile};
use crate::error::{Result, first_few};
use crate::input::source::Part;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// The separator is chosen on this much of the text.
const HEAD_BYTES: u64 = 4 << 20;

/// A header as R's `write.table` writes it: every name in quotes.
static R_HEADER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^"[^"]*"(?:[ \t,;|]"[^"]*")+[\r\n]"#).expect("a fixed pattern"));

type NumberedRecord = (u32, StringRecord);

pub fn read_csv(file: &TextFile) -> Result<Part> {
    let (request, fault) = (file.request, |cause| file.fault(cause));
    let (open, mut head) = (file.opener().map_err(fault)?, Vec::new());
    open().and_then(|text| text.take(HEAD_BYTES).read_to_end(&mut head)).map_err(fault)?;
    if head.len() as u64 == HEAD_BYTES {
        head.truncate(head.iter().rposition(|x| b"\r\n".contains(x)).unwrap_or(head.len()));
    }
    let dialect = find_dialect(&head, request).map_err(fault)?;
    let mut dialect = dialect.ok_or_else(|| request.fault("the file is empty"))?;
    loop {
        let top = first_records(&head, dialect, MAX_TITLE_ROWS + SAMPLE_ROWS).map_err(fault)?;
        let mut rows = RowReader::new(request, top, R_HEADER.is_match(&head), true)?;
        if read_rows(file, Records::new(open().map_err(fault)?, dialect), dialect, &mut rows)? {
            let mut part = rows.finish()?;
            part.style.separator = Some(dialect.separator);
            return Ok(part);
        }
        dialect.has_escapes = true;
    }
}

/// Adds the file's records to `rows`. Returns false on finding that the file escapes its quotes,
/// so that it must be read again.
fn read_rows(
    file: &TextFile,
    mut records: Records<impl Read>,
    dialect: Dialect,
    rows: &mut RowReader,
) -> Result<bool> {
    let (request, mut record) = (file.request, StringRecord::new());
    let (sound, separator) = (LazyLock::new(|| dialect.well_quoted()), dialect.separator as char);
    let truncated =
        |line| request.fault(format!("the file is truncated in line {line}; export it again"));
    let (mut unclosed, mut is_ended, mut last) = (Vec::new(), true, 0);
    while let Some((line, text)) = records.read(&mut record).map_err(|cause| file.fault(cause))? {
        (last, is_ended) = (line, text.last().is_some_and(|x| b"\r\n".contains(x)));
        let cells = record.as_slice().as_bytes();
        let has_odd_quotes = || text.iter().filter(|&&byte| byte == b'"').count() % 2 == 1;
        let has_lines = text.contains(&b'"') && (cells.contains(&b'\n') || cells.contains(&b'\r'));
        let has_escape = text.contains(&b'\\') && text.windows(2).any(|pair| pair == b"\\\"");
        if has_escape
            && !dialect.has_escapes
            && (record.len() > rows.header.len() || !sound.is_match(text))
        {
            return Ok(false);
        } else if has_lines && !sound.is_match(text) {
            // Loose quotes in another cell, as in `"Big" town`, come in pairs and take in no row.
            let takes_cells =
                |cell: &str| cell.split(['\n', '\r']).skip(1).any(|x| x.contains(separator));
            unclosed.extend((has_odd_quotes() || record.iter().any(takes_cells)).then_some(line));
        } else if !is_ended && has_odd_quotes() && !sound.is_match(text) {
            return Err(truncated(line));
        }
        rows.add(line, &record)?;
    }
    if !unclosed.is_empty() {
        let at = format!("{} row(s) (line {})", unclosed.len(), first_few(&unclosed));
        return Err(request.fault(at + " open a quote that takes in the next lines; close it"));
    } else if rows.is_truncated(last, is_ended) {
        return Err(truncated(last));
    }
    rows.check_widths(&format!("put quotes around cells that hold {separator:?}"))?;
    Ok(true)
}

fn first_records(text: &[u8], dialect: Dialect, count: usize) -> io::Result<Vec<NumberedRecord>> {
    let mut records = Records::new(text, dialect);
    let (mut record, mut top) = (StringRecord::new(), Vec::new());
    while let Some((line, _)) = records.read(&mut record)?.filter(|_| top.len() < count) {
        top.push((line, record.clone()));
    }
    Ok(top)
}

/// The separator under which the header is found, and most rows are as wide as it.
fn find_dialect(head: &[u8], request: &FileRequest) -> io::Result<Option<Dialect>> {
    let (given, mut candidates) = (request.selection.header.as_ref(), Vec::new());
    // Spaces separate only where that is beyond doubt.
    let space = (R_HEADER.is_match(head) || given.is_some()).then_some(b' ');
    for separator in SEPARATORS.into_iter().chain(space) {
        let top = first_records(head, Dialect::plain(separator), MAX_TITLE_ROWS)?;
        let Some((at, has_id)) = find_header(&top, &request.expected.id) else { continue };
        let (header, widest) = (&top[at].1, top.iter().map(|row| filled(&row.1)).max());
        let width = given.map_or(header.len(), Vec::len);
        let alike = top.iter().filter(|row| row.1.len() == width).count();
        let fitness = match given {
            Some(_) => (alike > 0, separator != b' ', alike, widest),
            None => (has_id, filled(header) > 1, alike, widest),
        };
        let is_padded = separator != b' ' && header.iter().any(|name| name.starts_with(' '));
        candidates.push((fitness, Dialect { is_padded, ..Dialect::plain(separator) }));
    }
    Ok(candidates.into_iter().rev().max_by_key(|candidate| candidate.0).map(|x| x.1))
}
