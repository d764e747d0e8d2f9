//! One file's columns, whatever its format.

use std::fs::{self, File};
use std::io::Read;

use flate2::read::MultiGzDecoder;

use super::source::Part;
use super::stack::Piece;
use super::{csv, parquet};
use crate::cohort::findings::Findings;
use crate::error::{AtPath, Error, Result};

pub const MOST_COLUMNS: usize = 10_000;
/// Rows are counted in 32 bits.
pub const MOST_ROWS: usize = 4_000_000_000;
/// Tables compress some ten times over; a file that passes this is not one.
const MOST_INFLATION: u64 = 500;

pub struct Sheet {
    pub columns: Vec<(String, Piece)>,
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
        let Part { path, partitions, .. } = part;
        let mut start = Vec::new();
        File::open(&path)
            .and_then(|file| file.take(4).read_to_end(&mut start))
            .or_cannot("read", &path)?;
        let bytes = || fs::read(&path).or_cannot("read", &path);
        let located = |problem: String| format!("{}: {problem}", path.display());
        let text = |bytes: &[u8]| csv::read(bytes, id, |warning| findings.warn(located(warning)));
        let sheet = match start[..] {
            [b'P', b'A', b'R', b'1', ..] => parquet::open(&path),
            _ if path.extension().is_some_and(|x| x == "parquet") => {
                Err("not a Parquet file; export it again".to_owned())
            }
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                Err("it is a workbook or an archive; save the table as CSV".to_owned())
            }
            [0x1f, 0x8b, ..] => inflate(&bytes()?).and_then(|bytes| text(&bytes)),
            // Spark writes an empty file for a part with no rows.
            [] => Ok(Self { columns: Vec::new(), height: 0, lines: None, separator: None }),
            _ => text(&bytes()?),
        };
        let mut sheet = sheet.map_err(|problem| Error::input(located(problem)))?;
        let mut names = foldhash::HashSet::default();
        if let Some((twice, _)) = sheet.columns.iter().find(|x| !names.insert(x.0.clone())) {
            return Err(Error::input(located(format!(
                "two columns are called `{twice}`; rename one"
            ))));
        }
        for (name, value) in partitions {
            if sheet.columns.iter().all(|column| folded(&column.0) != folded(&name)) {
                sheet.columns.push((name, Piece::Constant(value)));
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
