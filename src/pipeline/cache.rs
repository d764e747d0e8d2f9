//! Runs a stage, or finds its files from an earlier run with the same inputs and settings.

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::manifest::{Manifest, StageRecord};
use super::progress::{Event, Stage, Watcher};
use crate::error::Result;
use crate::store::{Draft, Fingerprint, Folder, json_bytes, remove_folder};

/// Tells this build from every other, even at the same version number.
const PROGRAM: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SOURCE_DIGEST"));

pub const CACHE: &str = "cache";
const KEY_DIGITS: usize = 24;
const EXCHANGE: &str = "exchange";
const CHECKPOINTS: &str = ".checkpoints";

#[derive(Serialize, Deserialize)]
pub struct Outcome<T> {
    pub found: T,
    /// Kept, so that a skipped stage still gives them.
    pub warnings: Vec<String>,
}

/// A stage's committed files.
pub type Done<T> = Folder<Outcome<T>>;

/// What a stage works with.
pub struct Job<'a> {
    /// Where its files go, named as they are in a run.
    pub folder: &'a Path,
    /// For files that outlast a killed attempt at the same work.
    pub checkpoints: &'a Path,
    pub warnings: Vec<String>,
    pub watcher: Watcher<'a>,
}

pub struct Cache<'a> {
    pub root: PathBuf,
    pub force: bool,
    pub watcher: Watcher<'a>,
    pub manifest: &'a mut Manifest,
    /// What earlier calls with the same run id did.
    pub earlier: Vec<StageRecord>,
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
        let name = format!("{stage}-{}", &key[..KEY_DIGITS]);
        let (path, checkpoints) =
            (self.root.join(&name), self.root.join(format!("{name}{CHECKPOINTS}")));
        let is_forced = self.force && self.earlier.iter().all(|record| record.name != stage);
        let earlier = if is_forced { None } else { Done::<T>::open(&path) };
        let cached = earlier.is_some();
        if is_forced {
            remove_folder(&checkpoints)?;
        }
        let done = match earlier {
            Some(done) => done,
            None => do_work((&path, &checkpoints), self.watcher, work).inspect_err(|_| {
                // Frees a full disk. The first error is the one to report.
                remove_folder(&path).ok();
            })?,
        };
        remove_folder(&checkpoints)?;
        done.facts.warnings.iter().for_each(|warning| self.warn(warning));
        self.manifest.cache.push(name);
        self.record(stage, cached);
        Ok(done)
    }

    pub fn warn(&mut self, warning: &str) {
        (self.watcher)(Event::Warning(warning));
        self.manifest.warnings.push(warning.to_owned());
    }

    pub fn record(&mut self, name: Stage, cached: bool) {
        let seconds = std::mem::replace(&mut self.clock, Instant::now()).elapsed().as_secs_f64();
        let earlier = self.earlier.iter().filter(|record| record.name == name);
        let seconds = earlier.fold(seconds, |sum, record| sum + record.seconds);
        let record = StageRecord { name, seconds, cached };
        (self.watcher)(Event::Finished(&record));
        self.manifest.stages.push(record);
    }
}

/// Commits what `work` writes to `path`.
pub fn do_work<T: Serialize>(
    (path, checkpoints): (&Path, &Path),
    watcher: Watcher,
    work: impl FnOnce(&mut Job) -> Result<T>,
) -> Result<Done<T>> {
    let draft = Draft::begin(path.to_owned())?;
    let mut job = Job { folder: draft.path(), checkpoints, warnings: Vec::new(), watcher };
    let found = work(&mut job)?;
    let warnings = job.warnings;
    draft.commit(Outcome { found, warnings })
}

/// The folder in the cache that the machines of one run share.
pub fn exchange_name(manifest: &Manifest) -> String {
    format!("{EXCHANGE}-{}", &Fingerprint::of_bytes(&json_bytes(manifest)).blake3[..KEY_DIGITS])
}

/// Whether a folder in the cache has a name that a stage gives.
pub fn is_stage_folder(name: &str) -> bool {
    name.trim_end_matches(CHECKPOINTS).split_once('-').is_some_and(|(stage, key)| {
        let is_key = key.len() == KEY_DIGITS && key.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_key && (stage == EXCHANGE || <Stage as clap::ValueEnum>::from_str(stage, false).is_ok())
    })
}
