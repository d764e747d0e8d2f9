//! Opens files for the system's locks, which die with their process.

use std::fs::File;
use std::io;
use std::path::Path;

/// A file to lock. On NFS, a lock holds between hosts only on a file that is open for writing, and
/// Windows cannot lock one that is open only for appending.
pub fn lock_file(path: &Path) -> io::Result<File> {
    File::options().create(true).write(true).truncate(false).open(path)
}

/// What to lock for a folder that must be left with no extra file in it.
#[cfg(unix)]
pub fn folder_lock(folder: &Path) -> io::Result<File> {
    File::open(folder)
}

/// Windows cannot lock a folder, so this is a file in it that disappears when it is closed. While
/// another process has that file open, the error is `WouldBlock`.
#[cfg(windows)]
pub fn folder_lock(folder: &Path) -> io::Result<File> {
    use std::os::windows::fs::OpenOptionsExt;
    const DELETE_ON_CLOSE: u32 = 0x0400_0000;
    let mut options = File::options();
    options.create(true).write(true).truncate(false).share_mode(0).custom_flags(DELETE_ON_CLOSE);
    options.open(folder.join(".folder-lock")).map_err(|cause| match cause.raw_os_error() {
        Some(super::in_use::SHARING_VIOLATION) => io::ErrorKind::WouldBlock.into(),
        _ => cause,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_has_one_holder(open: impl Fn() -> io::Result<File>) {
        let take = || open().and_then(|file| Ok(file.try_lock().map(|()| file)?));
        let first = take().unwrap();
        assert_eq!(take().unwrap_err().kind(), io::ErrorKind::WouldBlock);
        drop(first);
        take().unwrap();
    }

    #[test]
    fn a_lock_has_one_holder_and_a_folders_leaves_no_file() {
        let folder = tempfile::tempdir().unwrap();
        assert_has_one_holder(|| folder_lock(folder.path()));
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
        assert_has_one_holder(|| lock_file(&folder.path().join(".lock")));
    }
}
