//! Tells a file's format by its first bytes, and reads it.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::{csv::read_csv, diagnostics::Diagnostics, parquet::read_parquet, source::Part};
use crate::error::{AtPath, Error, Result};
use crate::monitor::Warning;

/// Tables compress some ten times over; a file that passes this is not one.
const MAX_INFLATION: u64 = 500;

/// `name` is what messages call the file, and `id` names a column, by which a header is known.
pub fn read_file(path: &Path, name: &str, id: &str, diagnostics: &Diagnostics) -> Result<Part> {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(4).read_to_end(&mut start));
    read.or_cannot("read", path)?;
    let bytes = || fs::read(path).or_cannot("read", path);
    let warn = |message: String| diagnostics.warn(Warning::from(message).in_table(name));
    let part = match start[..] {
        [b'P', b'A', b'R', b'1', ..] => return read_parquet(path, name),
        _ if path.extension().is_some_and(|x| x == "parquet") => {
            Err("not a Parquet file; export it again".to_owned())
        }
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Err("it is a workbook or an archive; save the table as CSV".to_owned())
        }
        [0x1f, 0x8b, ..] => inflate(&bytes()?).and_then(|bytes| read_csv(&bytes, id, warn)),
        // Spark writes an empty file for a part with no rows.
        [] => Ok(Part::default()),
        _ => read_csv(&bytes()?, id, warn),
    };
    part.map_err(|problem| Error::input(format!("{name}: {problem}")))
}

fn inflate(bytes: &[u8]) -> Result<Vec<u8>, String> {
    let (mut text, most) = (Vec::new(), MAX_INFLATION * bytes.len() as u64);
    match MultiGzDecoder::new(bytes).take(most).read_to_end(&mut text) {
        Ok(length) if (length as u64) < most => Ok(text),
        Ok(_) => Err(format!("it unpacks to over {MAX_INFLATION} times its size; unpack it first")),
        Err(why) => Err(format!("the gzip file is truncated or damaged ({why}); export it again")),
    }
}
