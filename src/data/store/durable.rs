//! Small files that are either whole or absent, even after a power cut.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

#[cfg(target_os = "macos")]
use rustix::io::Errno;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::in_use::once_free;
use crate::error::{AtPath, Error, Result};

/// Creates a file and the folders above it.
pub fn create_file(path: &Path) -> Result<File> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).or_cannot("create", folder)?;
    }
    File::create(path).or_cannot("create", path)
}

/// Flushes a file, or a folder's list of names, to the disk.
pub fn sync(path: &Path) -> Result<()> {
    // Windows cannot flush a folder, and flushes a file only if it is open for writing.
    if cfg!(windows) && path.is_dir() {
        return Ok(());
    }
    let file = once_free(|| File::options().read(true).write(cfg!(windows)).open(path));
    file.and_then(|file| flush(&file)).or_cannot("flush", path)
}

fn flush(file: &File) -> io::Result<()> {
    let flushed = file.sync_all();
    // On macOS this also asks the drive to empty its own cache, which a network disk cannot do.
    #[cfg(target_os = "macos")]
    if let Err(cause) = &flushed
        && let Some(Errno::NOTSUP | Errno::INVAL | Errno::NOTTY) = Errno::from_io_error(cause)
    {
        return Ok(rustix::fs::fsync(file)?);
    }
    flushed
}

/// Moves a file or a folder in one step, in place of any file that has the new name.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    // The names of stored folders end in a slash, which not every system takes here.
    once_free(|| fs::rename(from.components(), to.components()))
}

/// Swaps in new content in one step. The caller must be the file's only writer.
pub fn replace_file(path: &Path, content: &[u8]) -> Result<()> {
    let draft = path.with_added_extension("tmp");
    let mut file = create_file(&draft)?;
    let written = file.write_all(content).and_then(|()| flush(&file));
    drop(file);
    written.or_cannot("write", &draft)?;
    rename(&draft, path).or_cannot("replace", path)?;
    path.parent().map_or(Ok(()), sync)
}

pub fn json_bytes(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec_pretty(value).expect("keys are text");
    bytes.push(b'\n');
    bytes
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    replace_file(path, &json_bytes(value))
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let parsed = serde_json::from_slice(&once_free(|| fs::read(path)).or_cannot("read", path)?);
    parsed.map_err(|cause| format!("it is damaged ({cause})")).or_cannot("read", path)
}

/// Removes a folder if it is there.
pub fn remove_folder(path: &Path) -> Result<()> {
    once_free(|| fs::remove_dir_all(path)).or_else(unless_absent).or_cannot("remove", path)
}

/// Removes a file if it is there.
pub fn remove_file(path: &Path) -> Result<()> {
    once_free(|| fs::remove_file(path)).or_else(unless_absent).or_cannot("remove", path)
}

fn unless_absent(error: io::Error) -> io::Result<()> {
    if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) }
}

/// Gives a file that never changes a second name.
pub fn link_or_copy(source: &Path, target: &Path) -> Result<()> {
    let folder = target.parent().expect("a file in a folder");
    fs::create_dir_all(folder).or_cannot("create", folder)?;
    // A link costs no space or time, but not every file system has them.
    if fs::hard_link(source, target).is_err() {
        // NFS may report a link that it made as failed, and a copy onto it would empty both names.
        remove_file(target)?;
        fs::copy(source, target).or_cannot("write", target)?;
        sync(target)?;
    }
    Ok(())
}

/// Reads a stored format. Whatever is wrong with it is for the user to put right.
pub fn read_versioned<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<T> {
    let json: serde_json::Value = read_json(path).map_err(Error::into_input)?;
    let read = match json["format_version"].as_u64() {
        Some(version) if version > newest.into() => {
            Err(format!("its format version is {version}, which needs a newer matchrank"))
        }
        _ => T::deserialize(json).map_err(|cause| format!("it is damaged ({cause})")),
    };
    read.or_cannot("read", path).map_err(Error::into_input)
}

/// Whether `path` holds a format that only a later program knows.
pub fn is_newer(path: &Path, newest: u32) -> bool {
    read_json::<serde_json::Value>(path)
        .is_ok_and(|json| json["format_version"].as_u64() > Some(newest.into()))
}
