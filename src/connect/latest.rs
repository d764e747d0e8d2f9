//! Which run of an output folder is the published one, and the lock that guards it.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::folder_link;
use crate::s3::{Bucket, Session, place_for_copy};
use crate::store::{LocalPath, local_name, lock_file, once_free, read_json, real_path, write_json};
use crate::url::{is_url, url_below};

pub const RUNS: &str = "runs";
pub const CACHE: &str = "cache";
pub const LINK: &str = "latest";
pub const POINTER: &str = "latest.json";
/// What to do about a path that is not a run.
pub const GIVE_A_RUN: &str = "give the folder of a whole run, such as out/latest";
pub const MAX_ID_LENGTH: usize = 200;

#[derive(Serialize, Deserialize)]
struct Pointer {
    run_id: String,
}

/// Takes the output's file lock, which dies with its process.
pub fn lock(output: &LocalPath) -> Result<File> {
    let path = output.join(".lock");
    let lock = lock_file(&path).or_cannot("create", &path)?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => {
            let message = format!("another run holds {}; wait for it to end", output.name());
            Err(Error::new(ErrorKind::Busy, message))
        }
        outcome => outcome.or_cannot("lock", &path).map(|()| lock),
    }
}

/// Whether `id` is plain and short enough to be a folder's name.
pub fn is_run_id(id: &str) -> bool {
    let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || "._-+:".contains(c));
    is_plain && id.len() <= MAX_ID_LENGTH && id.starts_with(|c: char| c.is_ascii_alphanumeric())
}

/// The published run's id.
pub fn read(output: &LocalPath) -> Result<Option<String>> {
    let path = output.child(POINTER);
    let advise = |cause| output.explain(cause).advise("delete it, and the next run restores it");
    let exists = once_free(|| path.try_exists()).unwrap_or(false);
    let pointer = exists.then(|| read_json::<Pointer>(&path).map_err(advise));
    match pointer.transpose()?.map(|pointer| pointer.run_id) {
        Some(id) if !is_run_id(&id) => {
            Err(advise(Error::input(format!("{} names no run", path.name()))))
        }
        id => Ok(id),
    }
}

/// The one commit point, which publishes a run. The caller holds the lock, then moves the [`link`].
pub fn commit(output: &Path, run_id: &str) -> Result<()> {
    write_json(&output.join(POINTER), &Pointer { run_id: run_id.to_owned() })
}

/// The folder of a run, below its output's.
pub fn run_folder(run_id: &str) -> PathBuf {
    Path::new(RUNS).join(local_name(run_id))
}

fn is_linked(output: &Path, run_id: &str) -> bool {
    folder_link::leads_to(&output.join(LINK), &run_folder(run_id))
}

/// Points the link at a run. It only repeats the pointer, so a run can go on without it. The caller
/// holds the lock.
pub fn link(output: &Path, run_id: &str) -> Result<()> {
    if is_linked(output, run_id) {
        return Ok(());
    }
    folder_link::point(&output.join(LINK), &run_folder(run_id))
}

/// The published run's id, for a command that holds no lock. A lagging link is mended if possible.
pub fn look(output: &LocalPath) -> Result<Option<String>> {
    let latest = read(output)?;
    // Locking only where a link can be mended keeps a reader from turning a run away.
    if latest.as_ref().is_some_and(|id| !is_linked(output, id))
        && folder_link::can_link(output, Path::new(RUNS))
        && let Ok(_lock) = lock(output)
        && let Some(id) = read(output)?
    {
        link(output, &id).ok();
    }
    Ok(latest)
}

/// The folder that a user's RUN stands for now, which stays the same when `latest` moves. Only the
/// `wanted` files and folders, whose names end in a slash, are fetched from a bucket.
pub fn resolve(run: &Path, wanted: &[&str], session: &Session) -> Result<LocalPath> {
    let address = address(run, session)?;
    if !is_url(run) {
        return Ok(address.as_path().into());
    }
    let (bucket, copy) = (Bucket::open(&address, session)?, place_for_copy(&address)?);
    bucket.download_named(wanted, &copy).map(|()| copy)
}

/// The folder or the URL that a user's RUN stands for now. None of the run's files is fetched.
pub fn address(run: &Path, session: &Session) -> Result<PathBuf> {
    let output = run.parent().filter(|_| run.ends_with(LINK));
    if is_url(run) {
        let output = output.filter(|output| is_url(output));
        return output.map_or(Ok(run.to_owned()), |output| latest_in_bucket(output, session));
    }
    let latest = output.map(|x| look(&x.into()).map(|id| Some(x.join(run_folder(&id?)))));
    let folder = latest.transpose()?.flatten().unwrap_or_else(|| run.to_owned());
    real_path(&folder).or_cannot("open", run).map_err(|cause| cause.advise(GIVE_A_RUN))
}

fn latest_in_bucket(output: &Path, session: &Session) -> Result<PathBuf> {
    let (bucket, copy) = (Bucket::open(output, session)?, place_for_copy(output)?);
    bucket.download_file(POINTER, &copy)?;
    let none =
        || Error::input(format!("{} holds no published run; check the URL", output.display()));
    Ok(url_below(output, &format!("{RUNS}/{}", read(&copy)?.ok_or_else(none)?)))
}
