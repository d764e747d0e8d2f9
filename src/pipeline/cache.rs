//! Runs a stage, or finds its files from an earlier run with the same inputs and settings.

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::manifest::StageRecord;
use super::progress::{Event, Stage, Watcher};
use crate::error::Result;
use crate::store::{Draft, Fingerprint, Folder, json_bytes, remove_folder};

/// Tells this build from every other, even at the same version number.
const PROGRAM: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SOURCE_DIGEST"));

#[derive(Serialize, Deserialize)]
pub struct Outcome<T> {
    pub found: T,
    /// Kept, so that a skipped stage still gives them.
    warnings: Vec<String>,
}

/// A stage's committed files.
pub type Done<T> = Folder<Outcome<T>>;

/// What a stage works with.
pub struct Job<'a> {
    /// Where its files go, named as they are in a run.
    pub folder: &'a Path,
    pub warnings: Vec<String>,
    pub watcher: Watcher<'a>,
}

pub struct Cache<'a> {
    pub root: PathBuf,
    pub force: bool,
    pub watcher: Watcher<'a>,
    pub records: Vec<StageRecord>,
    pub warnings: Vec<String>,
    /// When the last stage ended: what a stage does to find its key is its own time.
    pub clock: Instant,
}

impl Cache<'_> {
    /// `key` must hold everything that `work` depends on: settings, and its inputs' fingerprints.
    pub fn stage<T: Serialize + DeserializeOwned>(
        &mut self,
        stage: Stage,
        key: impl Serialize,
        work: impl FnOnce(&mut Job) -> Result<T>,
    ) -> Result<Done<T>> {
        (self.watcher)(Event::Started(stage));
        let key = Fingerprint::of_bytes(&json_bytes(&(PROGRAM, key))).blake3;
        let path = self.root.join(format!("{stage}-{}", &key[..24]));
        let earlier = if self.force { None } else { Done::<T>::open(&path) };
        let cached = earlier.is_some();
        let done = match earlier {
            Some(done) => done,
            None => self.work(&path, work).inspect_err(|_| {
                // Frees a full disk. The first error is the one to report.
                remove_folder(&path).ok();
            })?,
        };
        done.facts.warnings.iter().for_each(|warning| self.warn(warning));
        self.record(stage, cached);
        Ok(done)
    }

    fn work<T: Serialize>(
        &self,
        path: &Path,
        work: impl FnOnce(&mut Job) -> Result<T>,
    ) -> Result<Done<T>> {
        let draft = Draft::begin(path.to_owned())?;
        let mut job = Job { folder: draft.path(), warnings: Vec::new(), watcher: self.watcher };
        let found = work(&mut job)?;
        let warnings = job.warnings;
        draft.commit(Outcome { found, warnings })
    }

    fn warn(&mut self, warning: &str) {
        (self.watcher)(Event::Warning(warning));
        self.warnings.push(warning.to_owned());
    }

    pub fn record(&mut self, name: Stage, cached: bool) {
        let seconds = std::mem::replace(&mut self.clock, Instant::now()).elapsed().as_secs_f64();
        let record = StageRecord { name, seconds, cached };
        (self.watcher)(Event::Finished(&record));
        self.records.push(record);
    }
}
