//! Where a stage or a task works, and the folder that it commits.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Result};
use crate::format::{CheckpointFolder, read_model};
use crate::monitor::{Monitor, Warning};
use crate::store::{Artifacts, Fingerprint, read_json, remove_folder, write_json};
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
        write_json(&folder.join(RECEIPT), &output).map(|()| output)
    }

    /// The receipt in a folder, whose other files are not looked at.
    pub fn read(folder: &Path) -> Result<Self> {
        let output: Self = read_json(&folder.join(RECEIPT))?;
        Ok(Self { files: Artifacts { folder: folder.to_owned(), ..output.files }, ..output })
    }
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
