//! Where on this machine the copies of objects lie.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::client::endpoint;
use crate::error::{AtPath, Error, Result, S3_COPIES};
use crate::store::{Fingerprint, LocalPath, lock_file};
use crate::url::bucket_and_key;

const LOCK: &str = ".lock";

/// A place for a copy of `url`, with nothing there yet.
pub fn place_for_copy(url: &Path) -> Result<LocalPath> {
    let home = home("downloads")?;
    // Held so that no folder is seen between its creation and its lock.
    let _turn = locked(&home.with_extension("lock"))?;
    // A process that is killed cannot remove its copies, but it does lose its locks.
    for left in fs::read_dir(&home).or_cannot("list", &home)?.flatten() {
        if lock_file(&left.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok()) {
            fs::remove_dir_all(left.path()).ok();
        }
    }
    let folder = TempDir::new_in(&home).or_cannot("write to", &home)?;
    let (path, lock) = (stand_in(folder.path(), url), locked(&folder.path().join(LOCK))?);
    Ok(LocalPath { path, copy: Some(Arc::new((lock, folder))) })
}

/// This machine's folder for an output in a bucket, which stays from run to run.
pub fn lasting_folder(url: &Path) -> Result<PathBuf> {
    let place = format!("{:?} {:?}", endpoint(), bucket_and_key(url));
    Ok(home("outputs")?.join(&Fingerprint::of_bytes(place.as_bytes()).blake3[..24]))
}

/// The path under `folder` that messages show as `url`.
pub fn stand_in(folder: &Path, url: &Path) -> PathBuf {
    folder.join(S3_COPIES).join(bucket_and_key(url).expect("an S3 URL"))
}

fn locked(path: &Path) -> Result<File> {
    lock_file(path).and_then(|file| file.lock().map(|()| file)).or_cannot("lock", path)
}

/// Only its owner may enter it: the bucket's policy no longer guards what is copied there.
fn home(name: &str) -> Result<PathBuf> {
    let caches = dirs::cache_dir()
        .ok_or_else(|| Error::input("S3 needs a local folder to work in; set XDG_CACHE_HOME"))?;
    let folder = caches.join("matchrank").join(name);
    let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
    let advise = |cause| format!("{cause}; set XDG_CACHE_HOME to a folder to work in");
    created.map_err(advise).or_cannot("create", &folder).map(|()| folder)
}
