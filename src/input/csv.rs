//! One file of separated text, as columns of text.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::LargeStringBuilder;
use csv::{ReaderBuilder, StringRecord};

use super::source::{Part, check_width, folded, loaded};
use crate::{error::first_few, input::text::is_null, store::decode};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How far down a header is looked for.
const MAX_TITLE_LINES: usize = 100;

/// `id` names a column, by which the header is known.
pub fn read_csv(bytes: &[u8], id: &str, warn: impl Fn(String)) -> Result<Part, String> {
    let text = decode(bytes).ok_or(
        "it is neither Parquet nor text in one encoding; save it as Parquet or as CSV in UTF-8",
    )?;
    let (separator, header_at, header) = find_header(&text, id).ok_or("the file is empty")?;
    check_width(header.len())?;
    let text = unpadded(&text, separator, &header);
    let is_named = |name: &str| !name.trim().is_empty();
    let mut columns: Vec<_> =
        header.iter().map(|_| LargeStringBuilder::with_capacity(0, 0)).collect();
    let named = header.iter().enumerate().filter(|x| is_named(x.1)).last().map_or(0, |x| x.0 + 1);
    let (mut lines, mut footer) = (Vec::new(), Vec::new());
    let (mut long, mut short, mut unclosed) = (Vec::new(), Vec::new(), Vec::new());
    for (line, record) in records(&text, separator).skip(header_at + 1) {
        let cells = || record.iter().map(str::trim);
        let names = cells().map(|cell| cell.trim_start_matches('\u{feff}'));
        let is_header = names.eq(header.iter().map(str::trim));
        let is_fence = record.len() == 1 && record[0].starts_with("```");
        let is_rule = |cell: &str| cell.trim_matches(['-', '+', '\u{1a}']).is_empty();
        if is_header || is_fence || cells().all(is_rule) {
            continue;
        }
        if named > 1 && is_remark(&record, named) {
            footer.push((line, record));
            continue;
        }
        // A remark that has rows under it was a row, unless it is a comment.
        let earlier = footer.drain(..).filter(|x| !x.1[0].starts_with('#'));
        for (line, record) in earlier.chain([(line, record)]) {
            let is_row = |line: &str| line.matches(separator as char).count() + 1 >= named.max(2);
            let swallows = |cell: &str| cell.lines().skip(1).any(is_row);
            unclosed.extend(record.iter().any(swallows).then_some(line));
            long.extend(record.iter().skip(named).any(is_named).then_some(line));
            short.extend((record.len() < named).then_some(line));
            for (at, column) in columns.iter_mut().enumerate() {
                column.append_option(record.get(at).map(bare).filter(|cell| !is_null(cell)));
            }
            lines.push(line);
        }
    }
    let at = |lines: &[u32]| format!("{} row(s) (line {})", lines.len(), first_few(lines));
    if !unclosed.is_empty() {
        return Err(at(&unclosed) + " open a quote that takes in the next lines; close it");
    } else if !long.is_empty() {
        let advice = format!("put quotes around cells that hold {:?}", separator as char);
        return Err(format!("{} have more cells than the header's {named}; {advice}", at(&long)));
    } else if short.len() == 1 && short.last() == lines.last() && !text.ends_with(['\n', '\r']) {
        return Err(format!("the file is truncated in line {}; export it again", short[0]));
    } else if !short.is_empty() {
        warn(format!("{} end early; their last cells count as missing", at(&short)));
    }
    if let Some((line, _)) = footer.first() {
        warn(format!("the text from line {line} on is taken as a footer, and skipped"));
    }
    let columns = header.iter().zip(columns).filter(|column| is_named(column.0));
    let columns =
        columns.map(|(name, mut x)| (name.trim().into(), loaded(Arc::new(x.finish()), true)));
    let (columns, height) = (columns.collect(), lines.len());
    Ok(Part { columns, height, lines: Some(lines), separator: Some(separator), ..Part::default() })
}

/// Each record, after the line on which it starts.
fn records(text: &str, separator: u8) -> impl Iterator<Item = (u32, StringRecord)> {
    let mut builder = ReaderBuilder::new();
    let reader = builder.delimiter(separator).has_headers(false).flexible(true);
    let (bytes, mut counted, mut line) = (text.as_bytes(), 0, 1);
    let is_break = |at: &usize| {
        bytes[*at] == b'\n' || bytes[*at] == b'\r' && bytes.get(at + 1) != Some(&b'\n')
    };
    reader.from_reader(bytes).into_records().map(move |record| {
        let record = record.expect("text in memory, of any width");
        // The reader's own count misses bare CRs, and stops before the blank lines that it skips.
        let start = record.position().map_or(0, |position| position.byte() as usize);
        let start = start + bytes[start..].iter().take_while(|x| b"\r\n".contains(x)).count();
        line += (std::mem::replace(&mut counted, start)..start).filter(is_break).count() as u32;
        (line, record)
    })
}

/// The separator, the header's place among the records, and its cells. The header is the first
/// line that holds `id`, or failing that, the first that is as full as any.
fn find_header(text: &str, id: &str) -> Option<(u8, usize, StringRecord)> {
    let id = folded(id);
    let candidates = SEPARATORS.into_iter().filter_map(|separator| {
        let top: Vec<_> = records(text, separator).take(MAX_TITLE_LINES).map(|x| x.1).collect();
        let filled = |x: &StringRecord| x.iter().filter(|cell| !cell.trim().is_empty()).count();
        let holds_id = |x: &StringRecord| !id.is_empty() && x.iter().any(|cell| folded(cell) == id);
        let widest = top.iter().map(filled).max().filter(|&widest| widest > 0)?;
        let by_id = top.iter().position(holds_id);
        let at = by_id.or(top.iter().position(|record| filled(record) == widest))?;
        let alike = top.iter().filter(|record| record.len() == top[at].len()).count();
        let fitness = (by_id.is_some(), filled(&top[at]) > 1, alike, widest);
        Some((fitness, (separator, at, top[at].clone())))
    });
    candidates.rev().max_by_key(|candidate| candidate.0).map(|candidate| candidate.1)
}

/// The reader sees a quote only straight after a separator, and people type a space there.
fn unpadded<'a>(text: &'a str, separator: u8, header: &StringRecord) -> Cow<'a, str> {
    if !header.iter().any(|name| name.starts_with(' ')) {
        return text.into();
    }
    let padded = format!(r#"({}) +""#, regex::escape(&char::from(separator).to_string()));
    regex::Regex::new(&padded).expect("a fixed pattern").replace_all(text, "$1\"")
}

/// Without spaces, or the `="007"` that keeps a spreadsheet from dropping zeros.
fn bare(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix("=\"").and_then(|inner| inner.strip_suffix('"')).unwrap_or(cell)
}

/// A comment, a total, or a sentence on a line of its own.
fn is_remark(record: &StringRecord, width: usize) -> bool {
    let first = record[0].trim();
    let is_alone = record.iter().skip(1).all(|cell| cell.trim().is_empty());
    let totals = ["total", "totals", "grand total", "sum"];
    totals.iter().any(|word| word.eq_ignore_ascii_case(first.trim_end_matches(':')))
        || first.starts_with('#') && (first.starts_with("# ") || record.len() < width)
        || is_alone && first.contains(' ') && (record.len() < width || first.contains(':'))
}
