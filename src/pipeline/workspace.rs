//! Where a stage or a task works, and the folder that it commits.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Result};
use crate::format::{CheckpointFolder, read_model};
use crate::monitor::{Monitor, Warning};
use crate::store::{Artifacts, Fingerprint, remove_folder, replace_file};
use crate::train::{TrainSpec, Training};
use crate::{cohort::Cohort, model::Model};

/// Written last, so that a folder without it counts as unwritten.
pub const RECEIPT: &str = "stage.json";

pub struct Workspace<'a> {
    /// Where the files go, named as they are in a run.
    pub folder: &'a Path,
    /// For files that outlast a killed attempt at the same work.
    pub checkpoints: CheckpointFolder,
    pub monitor: &'a Monitor,
}

impl Workspace<'_> {
    /// Trains with this workspace's checkpoints and monitor.
    pub fn training<'a>(&'a self, cohort: &'a Cohort, spec: &'a TrainSpec) -> Training<'a> {
        Training { cohort, spec, checkpoints: Some(&self.checkpoints), monitor: self.monitor }
    }
}

#[derive(Serialize, Deserialize)]
pub struct StageOutput<T> {
    pub files: Artifacts,
    pub value: T,
    /// Kept, so that a skipped stage still gives them.
    pub warnings: Vec<Warning>,
}

impl<T: Serialize + DeserializeOwned> StageOutput<T> {
    /// Starts from an empty folder: old files are unlinked, never overwritten, since runs share them.
    pub fn commit(
        folder: &Path,
        checkpoints: &Path,
        monitor: &Monitor,
        work: impl FnOnce(&Workspace) -> Result<T>,
    ) -> Result<Self> {
        remove_folder(folder)?;
        fs::create_dir_all(folder).or_cannot("create", folder)?;
        let checkpoints = CheckpointFolder(checkpoints.to_owned());
        let (value, warnings) =
            monitor.with_warnings(|monitor| work(&Workspace { folder, checkpoints, monitor }));
        let output = Self { value: value?, files: Artifacts::seal(folder)?, warnings };
        let fields = &serde_json::to_vec(&output).expect("keys are text")[1..];
        let receipt = [receipt_start(fields).as_bytes(), fields].concat();
        replace_file(&folder.join(RECEIPT), &receipt).map(|()| output)
    }

    /// The receipt in a folder, whose other files are not looked at.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = &folder.join(RECEIPT);
        let receipt = fs::read(path).or_cannot("read", path)?;
        let parts = receipt.split_at_checked(receipt_start(&[]).len());
        let is_whole = parts.is_some_and(|(start, rest)| start == receipt_start(rest).as_bytes());
        is_whole.then_some(()).ok_or("it is damaged").or_cannot("read", path)?;
        let output: Self = serde_json::from_slice(&receipt).or_cannot("read", path)?;
        Ok(Self { files: Artifacts { folder: folder.to_owned(), ..output.files }, ..output })
    }
}

/// A receipt holds results too, so its first field is the digest of the other `fields`.
fn receipt_start(fields: &[u8]) -> String {
    format!(r#"{{"blake3":"{}","#, Fingerprint::of_bytes(fields).blake3)
}

/// What a job reads.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobFiles {
    /// One part of the cohort.
    pub cohort: Artifacts,
    /// What is the same for every part, such as a model.
    pub shared: Artifacts,
}

impl JobFiles {
    pub fn of(cohort: &Artifacts) -> Self {
        Self { cohort: cohort.clone(), shared: Artifacts::default() }
    }

    /// The cohort, and the shared files as a model.
    pub fn open(&self) -> Result<(Cohort, Model)> {
        Ok((Cohort::open(self.cohort.clone())?, read_model(&self.shared)?))
    }
}

/// Work that can be done on each part of a cohort by itself.
pub trait Job: Serialize + DeserializeOwned + Sync {
    const NAME: &str;
    /// The tables that a cluster's task is sent, besides the profiles.
    const READS: &[&str] = &[];
    type Output: Serialize + DeserializeOwned + Send;

    fn run(&self, files: JobFiles, workspace: &Workspace) -> Result<Self::Output>;
}

/// Each file of a run by name, with its place in the cache, or its URL.
pub type RunFiles = BTreeMap<String, (PathBuf, Fingerprint)>;
