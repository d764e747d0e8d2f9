//! One file's columns, and many files' as one.

use std::io::Read;

use flate2::read::MultiGzDecoder;
use polars::prelude::{Column, DataType, PolarsResult};

use super::source::Part;
use super::{csv, parquet};
use crate::cohort::findings::Findings;
use crate::error::{Error, Result};

pub const MOST_COLUMNS: usize = 10_000;
/// Rows are counted in 32 bits.
pub const MOST_ROWS: usize = 4_000_000_000;
/// Tables compress some ten times over; a file that passes this is not one.
const MOST_INFLATION: u64 = 500;

pub struct Stored {
    pub cells: Column,
    /// Whether the cells are text only because the file has no types.
    pub is_untyped: bool,
}

pub struct Sheet {
    pub columns: Vec<Stored>,
    pub height: usize,
    pub lines: Option<Vec<u32>>,
    pub separator: Option<u8>,
}

/// What two spellings of a column's name share: `Student ID` is `student_id`.
pub fn folded(name: &str) -> String {
    name.trim().trim_matches('"').to_lowercase().replace([' ', '-', '\n', '\u{a0}'], "_")
}

impl Sheet {
    pub fn too_wide() -> String {
        format!("it has more than {MOST_COLUMNS} columns; export fewer, or join them into a list")
    }

    pub(super) fn read(part: Part, id: &str, findings: &Findings) -> Result<Self> {
        let Part { path, bytes, partitions } = part;
        let located = |problem: String| format!("{}: {problem}", path.display());
        let text = |bytes: &[u8]| csv::read(bytes, id, |warning| findings.warn(located(warning)));
        let sheet = match bytes[..] {
            [b'P', b'A', b'R', b'1', ..] => parquet::read(bytes),
            _ if path.extension().is_some_and(|x| x == "parquet") => {
                Err("not a Parquet file; export it again".to_owned())
            }
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                Err("it is a workbook or an archive; save the table as CSV".to_owned())
            }
            [0x1f, 0x8b, ..] => inflate(&bytes).and_then(|bytes| text(&bytes)),
            // Spark writes an empty file for a part with no rows.
            [] => Ok(Self { columns: Vec::new(), height: 0, lines: None, separator: None }),
            _ => text(&bytes),
        };
        let mut sheet = sheet.map_err(|problem| Error::input(located(problem)))?;
        let mut names = foldhash::HashSet::default();
        if let Some(twice) = sheet.columns.iter().find(|x| !names.insert(x.cells.name().clone())) {
            let problem = format!("two columns are called `{}`; rename one", twice.cells.name());
            return Err(Error::input(located(problem)));
        }
        for (name, value) in partitions {
            if sheet.columns.iter().all(|column| folded(column.cells.name()) != folded(&name)) {
                let cells = Column::new(name.into(), vec![value.as_deref(); sheet.height]);
                sheet.columns.push(Stored { cells, is_untyped: true });
            }
        }
        Ok(sheet)
    }
}

fn inflate(bytes: &[u8]) -> std::result::Result<Vec<u8>, String> {
    let (mut text, most) = (Vec::new(), MOST_INFLATION * bytes.len() as u64);
    match MultiGzDecoder::new(bytes).take(most).read_to_end(&mut text) {
        Ok(length) if (length as u64) < most => Ok(text),
        Ok(_) => {
            Err(format!("it unpacks to over {MOST_INFLATION} times its size; unpack it first"))
        }
        Err(cause) => {
            Err(format!("the gzip file is truncated or damaged ({cause}); export it again"))
        }
    }
}

/// Puts the sheets one under another, matching columns by name. Where one lacks a column, its rows
/// are null there.
pub fn stack(
    mut sheets: Vec<Sheet>,
    warn: impl Fn(String),
) -> std::result::Result<Vec<Stored>, String> {
    sheets.retain(|sheet| sheet.height > 0);
    if let [only] = &mut sheets[..] {
        return Ok(std::mem::take(&mut only.columns));
    }
    let (mut known, mut pieces) = (foldhash::HashMap::default(), Vec::new());
    for (at, sheet) in sheets.iter().enumerate() {
        for column in &sheet.columns {
            let slot = *known.entry(folded(column.cells.name())).or_insert(pieces.len());
            pieces.resize(pieces.len().max(slot + 1), vec![None; sheets.len()]);
            if pieces[slot][at].replace(column).is_some() {
                return Err(format!(
                    "two columns are called `{}`; rename one",
                    column.cells.name()
                ));
            }
        }
    }
    let join = |pieces: Vec<Option<&Stored>>| {
        let name = pieces.iter().flatten().next().expect("some sheet has it").cells.name();
        if let lacking @ 1.. = pieces.iter().filter(|piece| piece.is_none()).count() {
            warn(format!(
                "{lacking} part(s) lack the column `{name}`, which counts as missing there"
            ));
        }
        let heights = sheets.iter().map(|sheet| sheet.height);
        let mut column = concatenate(&pieces, heights)
            .map_err(|cause| format!("the parts disagree on the type of `{name}` ({cause})"))?;
        column.cells.rename(name.clone());
        Ok(column)
    };
    pieces.into_iter().map(join).collect()
}

fn concatenate(
    pieces: &[Option<&Stored>],
    heights: impl Iterator<Item = usize>,
) -> PolarsResult<Stored> {
    // A writer has to guess the type of a part that is all null.
    let is_filled = |piece: &&Stored| piece.cells.null_count() < piece.cells.len();
    let filled = || pieces.iter().flatten().copied().filter(is_filled);
    let types = filled().map(|piece| piece.cells.dtype().clone());
    let dtype = types.reduce(|a, b| shared_type(a, b)).unwrap_or(DataType::Null);
    let is_untyped =
        dtype.is_string() && filled().any(|x| x.is_untyped || !x.cells.dtype().is_string());
    let mut cells = Column::new_empty("".into(), &dtype);
    for (piece, height) in pieces.iter().zip(heights) {
        cells.append(&match piece.filter(is_filled) {
            Some(piece) => piece.cells.strict_cast(&dtype)?,
            None => Column::full_null("".into(), height, &dtype),
        })?;
    }
    Ok(Stored { cells, is_untyped })
}

/// Text holds any number or date exactly, and is typed again as a whole.
fn shared_type(a: DataType, b: DataType) -> DataType {
    match (a, b) {
        (a, b) if a == b => a,
        (DataType::List(a), DataType::List(b)) if a.is_float() || b.is_float() => {
            DataType::List(DataType::Float64.into())
        }
        (DataType::List(a), DataType::List(b)) => DataType::List(shared_type(*a, *b).into()),
        (a, b) if a.is_signed_integer() && b.is_signed_integer() => DataType::Int64,
        (a, b)
            if a.is_float() && b.is_primitive_numeric()
                || b.is_float() && a.is_primitive_numeric() =>
        {
            DataType::Float64
        }
        _ => DataType::String,
    }
}
