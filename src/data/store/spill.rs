//! Arrays that are set aside, to be read again in another order than they were written in.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::ArrayRef;

use super::offsets::{read_at, write_at};
use super::{columns::ipc_array, columns::ipc_bytes, table::record_batch};
use crate::error::{AtPath, Result};

#[derive(Clone)]
pub enum Spill {
    Memory,
    Disk(Arc<ScratchFile>),
}

/// A file that has no name, so that it disappears with the process.
pub struct ScratchFile {
    folder: PathBuf,
    file: File,
    length: AtomicU64,
}

pub enum Spilled {
    Kept(ArrayRef),
    /// These bytes of the file, as Arrow IPC.
    Written(Arc<ScratchFile>, Range<u64>),
}

impl Spill {
    pub fn in_folder(folder: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(folder).or_cannot("write in", folder)?;
        Ok(Self::Disk(ScratchFile { folder: folder.to_owned(), file, length: 0.into() }.into()))
    }

    /// A spill in the system's temporary folder, for a command that has no output folder. Where
    /// there is no room for scratch files at all, as in a read-only container, small tables still
    /// fit in memory.
    pub fn temporary() -> Self {
        Self::in_folder(&std::env::temp_dir()).unwrap_or(Self::Memory)
    }

    pub fn write(&self, array: ArrayRef) -> Result<Spilled> {
        let Self::Disk(scratch) = self else { return Ok(Spilled::Kept(array)) };
        let bytes = ipc_bytes(&record_batch(vec![("", array)]));
        let offset = scratch.length.fetch_add(bytes.len() as u64, Relaxed);
        write_at(&scratch.file, &bytes, offset).or_cannot("write in", &scratch.folder)?;
        Ok(Spilled::Written(scratch.clone(), offset..offset + bytes.len() as u64))
    }
}

impl Spilled {
    pub fn read(&self) -> Result<ArrayRef> {
        let (ScratchFile { folder, file, .. }, span) = match self {
            Self::Kept(array) => return Ok(array.clone()),
            Self::Written(scratch, span) => (&**scratch, span),
        };
        let mut bytes = vec![0; (span.end - span.start) as usize];
        read_at(file, &mut bytes, span.start).or_cannot("read in", folder)?;
        ipc_array(&bytes).or_cannot("read in", folder)
    }
}
