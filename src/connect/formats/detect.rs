//! Tells a file's format by its first bytes, and reads it.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::RegexSet;

use super::request::FileRequest;
use super::workbook::{read_workbook, shown_sheets};
use super::{csv::read_csv, ipc::read_ipc, parquet::read_parquet, text_file::TextFile};
use crate::error::{AtPath, Result};
use crate::input::source::Part;

/// The formats that are not read. Each has a pattern for its first bytes, any extensions by which
/// it is also known, and its name for a message.
const OTHERS: [(&str, &[&str], &str); 21] = [
    (r#"\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*\[\s*\["#, &[], "JSON"),
    (r"(?i)\s*<(!doctype html|html|table)", &[], "an HTML page"),
    (r"\s*<\?xml", &[], "XML"),
    (r"%PDF-", &[], "a PDF document"),
    (r"PARE[\x00-\xff]*[\x00-\x08]", &[], "an encrypted Parquet file"),
    (r"ORC[\x00-\xff]*[\x00-\x08]", &["orc"], "an ORC file"),
    (r"Obj\x01", &[], "an Avro file"),
    (r"FEA1\x00", &[], "a Feather file of version 1"),
    (r"SQLite format 3\x00", &[], "an SQLite database"),
    (r"[\x00-\xff]{8}DUCK[\x00-\xff]\x00", &[], "a DuckDB database"),
    (r"\x00\x01\x00\x00Standard (Jet|ACE)", &[], "an Access database"),
    (r"\x89HDF", &[], "an HDF5 file"),
    (r"\x93NUMPY", &[], "a NumPy array"),
    (r"\x80[\x02-\x05]", &[], "a Python pickle"),
    (r"\$FL[23]@", &[], "an SPSS file"),
    (r"<stata_dta>", &["dta"], "a Stata file"),
    (r"\x00{12}\xc2\xea|HEADER RECORD\*", &["sas7bdat"], "a SAS file"),
    (r"RDX[23]\n|X\n\x00", &["rds", "rda", "rdata"], "an R data file"),
    (r"\x28\xb5\x2f\xfd", &[], "compressed by Zstandard"),
    (r"BZh[1-9]1AY&SY", &[], "compressed by bzip2"),
    (
        r"\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|[\x00-\xff]{257}ustar[\x00 ]",
        &[],
        "an xz, 7z, RAR or tar archive",
    ),
];

static OTHER_STARTS: LazyLock<RegexSet> = LazyLock::new(|| {
    let patterns = OTHERS.map(|other| format!(r"(?-u)^(\xef\xbb\xbf)?(?:{})", other.0));
    RegexSet::new(patterns).expect("fixed patterns")
});

enum FileKind {
    Parquet,
    Ipc { is_stream: bool },
    Workbook,
    Text { is_gzip: bool },
    Empty,
}

fn first_bytes(bytes: impl Read) -> std::io::Result<Vec<u8>> {
    let mut start = Vec::new();
    bytes.take(512).read_to_end(&mut start).map(|_| start)
}

fn kind_of(path: &Path) -> Result<FileKind> {
    Ok(match File::open(path).and_then(first_bytes).or_cannot("read", path)?[..] {
        [b'P', b'A', b'R', b'1', ..] => FileKind::Parquet,
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => FileKind::Ipc { is_stream: false },
        [0xff, 0xff, 0xff, 0xff, ..] => FileKind::Ipc { is_stream: true },
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => FileKind::Workbook,
        [0x1f, 0x8b, ..] => FileKind::Text { is_gzip: true },
        [] => FileKind::Empty,
        _ => FileKind::Text { is_gzip: false },
    })
}

pub fn read_file(request: &FileRequest) -> Result<Part> {
    let (kind, selection) = (kind_of(request.path)?, request.selection);
    let misplaced = match kind {
        FileKind::Workbook | FileKind::Empty => None,
        _ if selection.sheet.is_some() => Some(("sheet", "it is not a workbook")),
        FileKind::Text { .. } => None,
        _ => selection.header.as_ref().map(|_| ("header", "it names its own columns")),
    };
    if let Some((key, reason)) = misplaced {
        return Err(request.fault(format!("{reason}; remove {}", request.key(key))));
    }
    let extension = request.path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let not_parquet = || Err(request.fault("not a Parquet file; export it again"));
    match kind {
        FileKind::Parquet => read_parquet(request),
        FileKind::Ipc { is_stream } => read_ipc(request, is_stream),
        FileKind::Workbook => read_workbook(request),
        FileKind::Empty if extension == "parquet" => not_parquet(),
        // Spark writes an empty file for a part with no rows.
        FileKind::Empty => Ok(Part::default()),
        FileKind::Text { is_gzip } => {
            let file = TextFile { request, is_gzip };
            let start = file.bytes().and_then(first_bytes).map_err(|cause| file.fault(cause))?;
            let by_start = OTHER_STARTS.matches(&start).iter().next().map(|at| &OTHERS[at]);
            match by_start.or(OTHERS.iter().find(|other| other.1.contains(&&*extension))) {
                Some((_, _, what)) => Err(request.fault(format!(
                    "it is {what}, which is not read; save the table as Parquet, CSV, Arrow IPC \
                     or a workbook"
                ))),
                None if extension == "parquet" => not_parquet(),
                None => read_csv(&file),
            }
        }
    }
}

/// The names of a workbook's visible sheets; none for any other file.
pub fn sheet_names(request: &FileRequest) -> Result<Vec<String>> {
    match kind_of(request.path)? {
        FileKind::Workbook => shown_sheets(request),
        _ => Ok(Vec::new()),
    }
}
