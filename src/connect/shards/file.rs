//! A file of one shard's rows of some parts of a table. It holds arrays as Arrow IPC, then an
//! index, and then the index's length.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use arrow::array::ArrayRef;
use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Result};
use crate::input::source::Style;
use crate::store::columns::{ipc_array, ipc_bytes};
use crate::store::{create_file, once_free, read_at, record_batch};

/// A shard's rows of one part. Every part of the table is there, even with no rows.
#[derive(Serialize, Deserialize)]
pub struct ShardPart {
    pub name: String,
    pub style: Style,
    pub rows: usize,
    /// Where the file holds each row's number in the part, and whether those count lines of text.
    pub lines: (Range<u64>, bool),
    /// A column that could not be read has its error, which matters only if it is asked for.
    pub columns: Vec<(String, Result<ShardColumn, String>)>,
}

#[derive(Serialize, Deserialize)]
pub struct ShardColumn {
    /// Where the file holds the cells. The part's first filled cell comes before the shard's own,
    /// since a column's type depends on which parts fill it, and every shard must find the same.
    pub bytes: Range<u64>,
    pub is_untyped: bool,
}

/// Opens its file for each write, since there may be more shards than the limit on open files.
pub struct ShardWriter {
    path: PathBuf,
    length: u64,
    pub parts: Vec<ShardPart>,
}

impl ShardWriter {
    pub fn create(path: PathBuf) -> Result<Self> {
        create_file(&path).map(|_| Self { path, length: 0, parts: Vec::new() })
    }

    fn append(&mut self, bytes: &[u8]) -> Result<Range<u64>> {
        let file = once_free(|| File::options().append(true).open(&self.path));
        file.and_then(|mut file| file.write_all(bytes)).or_cannot("write", &self.path)?;
        let start = self.length;
        self.length += bytes.len() as u64;
        Ok(start..self.length)
    }

    pub fn write(&mut self, array: ArrayRef) -> Result<Range<u64>> {
        self.append(&ipc_bytes(&record_batch(vec![("", array)])))
    }

    pub fn finish(mut self) -> Result<()> {
        let index = serde_json::to_vec(&self.parts).expect("plain data");
        self.append(&[&index[..], &(index.len() as u64).to_le_bytes()].concat()).map(drop)
    }
}

fn read_bytes(path: &Path, span: Range<u64>) -> Result<Vec<u8>> {
    let mut bytes = vec![0; (span.end - span.start) as usize];
    let read = File::open(path).and_then(|file| read_at(&file, &mut bytes, span.start));
    read.or_cannot("read", path).map(|()| bytes)
}

pub fn read_array(path: &Path, span: Range<u64>) -> Result<ArrayRef> {
    ipc_array(&read_bytes(path, span)?).or_cannot("read", path)
}

/// Reads the index at the end of a file, whose digest must have been checked.
pub fn read_index(path: &Path) -> Result<Vec<ShardPart>> {
    let end = path.metadata().or_cannot("read", path)?.len() - 8;
    let length = u64::from_le_bytes(read_bytes(path, end..end + 8)?.try_into().expect("8 bytes"));
    serde_json::from_slice(&read_bytes(path, end - length..end)?).or_cannot("read", path)
}
