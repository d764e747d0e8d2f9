//! The students' features on their way to the shards: in a column at a time, out a shard at a time.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;

use super::raw_columns::{RawArray, raw_column};
use crate::error::{AtPath, Result};
use crate::{input::Column, store::columns::ipc_bytes, store::record_batch};

pub enum Spill {
    Memory,
    /// A folder, a file in it, and the file's length. It has no name, so it goes with the process.
    Disk(PathBuf, File, AtomicU64),
}

/// Some rows of one column.
pub enum Spilled {
    Kept(RecordBatch),
    /// These bytes of the file, as Arrow IPC.
    Written(Range<u64>),
}

impl Spill {
    pub fn in_folder(folder: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(folder).or_cannot("write in", folder)?;
        Ok(Self::Disk(folder.to_owned(), file, AtomicU64::new(0)))
    }

    pub fn write(&self, (name, array): RawArray) -> Result<Spilled> {
        let batch = record_batch(vec![(&name, array)]);
        let Self::Disk(folder, file, end) = self else { return Ok(Spilled::Kept(batch)) };
        let bytes = ipc_bytes(&batch);
        let offset = end.fetch_add(bytes.len() as u64, Relaxed);
        file.write_all_at(&bytes, offset).or_cannot("write in", folder)?;
        Ok(Spilled::Written(offset..offset + bytes.len() as u64))
    }

    pub fn read(&self, spilled: &Spilled) -> Result<Column> {
        let batch = match (spilled, self) {
            (Spilled::Kept(batch), _) => batch.clone(),
            (Spilled::Written(span), Self::Disk(folder, file, _)) => {
                let mut bytes = vec![0; (span.end - span.start) as usize];
                file.read_exact_at(&mut bytes, span.start).or_cannot("read in", folder)?;
                let reader = StreamReader::try_new(&bytes[..], None);
                let batch = reader.and_then(|mut reader| reader.next().expect("one was written"));
                batch.or_cannot("read in", folder)?
            }
            (_, Self::Memory) => unreachable!("nothing is written without a file"),
        };
        Ok(raw_column(batch.schema_ref().field(0).name(), batch.column(0)))
    }
}
