//! Where on this machine the copies of objects lie.

use std::fs::{self, DirBuilder, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::client::endpoint;
use crate::error::{AtPath, Error, Result};
use crate::store::{Fingerprint, LocalPath, lock_file, real_path};
use crate::url::bucket_and_key;

const LOCK: &str = ".lock";
/// The folder below which a copy lies at its bucket and key.
const BUCKETS: &str = "buckets";

/// A temporary place for a copy of `url`, with nothing there yet.
pub fn place_for_copy(url: &Path) -> Result<LocalPath> {
    let home = home("downloads")?;
    // This lock keeps other processes from removing the new folder before it has its own lock.
    let _turn = locked(&home.with_extension("lock"))?;
    // A process that is killed cannot remove its copies, but it does lose its locks.
    for left in fs::read_dir(&home).or_cannot("list", &home)?.flatten() {
        if lock_file(&left.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok()) {
            fs::remove_dir_all(left.path()).ok();
        }
    }
    let folder = TempDir::new_in(&home).or_cannot("write to", &home)?;
    let (root, lock) = (folder.path().join(BUCKETS), locked(&folder.path().join(LOCK))?);
    Ok(LocalPath::copy_of(&bucket_and_key(url).expect("an S3 URL"), root, Some((lock, folder))))
}

/// This machine's folder for an output in a bucket, which stays from run to run.
pub fn lasting_folder(url: &Path) -> Result<PathBuf> {
    let place = format!("{:?} {:?}", endpoint(), bucket_and_key(url));
    Ok(home("outputs")?.join(&Fingerprint::of_bytes(place.as_bytes()).blake3[..24]))
}

/// The place for a mirror of `url` inside its lasting `folder`.
pub fn mirror_in(folder: &Path, url: &Path) -> LocalPath {
    LocalPath::copy_of(&bucket_and_key(url).expect("an S3 URL"), folder.join(BUCKETS), None)
}

fn locked(path: &Path) -> Result<File> {
    lock_file(path).and_then(|file| file.lock().map(|()| file)).or_cannot("lock", path)
}

/// A folder in the user's cache that only its owner may enter, since the bucket's policy does not
/// guard copies. Its path is canonical, so that a canonical path into a copy is known as one.
fn home(name: &str) -> Result<PathBuf> {
    // `dirs` reads this variable only on Linux.
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let caches = named
        .filter(|folder| folder.is_absolute())
        .or_else(dirs::cache_dir)
        .ok_or_else(|| Error::input("S3 needs a local folder to work in; set XDG_CACHE_HOME"))?;
    let folder = caches.join("matchrank").join(name);
    let mut builder = DirBuilder::new();
    // On Windows, a new folder gets the permissions of the user's own folder above it.
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let created = builder.recursive(true).create(&folder);
    let advise = |cause| format!("{cause}; set XDG_CACHE_HOME to a folder to work in");
    created.and_then(|()| real_path(&folder)).map_err(advise).or_cannot("create", &folder)
}
