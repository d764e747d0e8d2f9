//! `manifest.json`: what a run was made from, and how it went.

use std::collections::BTreeMap;
use std::path::Path;

use chrono::{DateTime, Utc};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::gate::Verdict;
use super::progress::Stage;
use super::settings::Settings;
use super::stages::{factorize, ingest, pairs, score};
use crate::cohort::{Drift, Portrait};
use crate::error::{Error, Result};
use crate::evaluate::Rating;
use crate::model::{DESCRIPTION, StoredModel};
use crate::store::s3::Local;
use crate::store::{Fingerprint, is_newer, json_bytes, latest, read_versioned};
use crate::train;

const FORMAT_VERSION: u32 = 1;
pub const MANIFEST: &str = "manifest.json";
/// Where a run with a refit keeps the model from before it.
pub const EVALUATED: &str = "evaluated/";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StageRecord {
    pub name: Stage,
    pub seconds: f64,
    pub cached: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Stopped early on request.
    #[default]
    Partial,
    Complete,
    Refused,
}

/// A stage's own entry is `None` until it has run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    format_version: u32,
    pub run_id: String,
    pub created: DateTime<Utc>,
    pub status: Status,
    matchrank_version: String,
    /// The run that was published when this one began.
    pub follows: Option<String>,
    pub settings: Settings,
    /// If so, `training` holds the settings that won, and `settings` those that the search began at.
    pub tuned: bool,
    pub threads: usize,
    pub inputs: BTreeMap<String, Fingerprint>,
    pub stages: Vec<StageRecord>,
    pub cohort: Option<ingest::Sizes>,
    pub pairs: Option<pairs::Counts>,
    pub training: Option<train::Summary>,
    pub factors: Option<factorize::Widths>,
    pub validation: Option<Rating>,
    pub scoring: Option<score::Coverage>,
    pub placements: Option<crate::market::Placements>,
    pub gate: Option<Verdict>,
    pub drift: Option<Drift>,
    pub warnings: Vec<String>,
    pub portrait: Portrait,
    /// The stages' folders in the cache, which stay as long as the run does.
    pub cache: Vec<String>,
    /// Every other file of the run.
    pub files: BTreeMap<String, Fingerprint>,
}

impl Manifest {
    pub fn begin(run_id: Option<&str>, settings: Settings, follows: Option<&str>) -> Self {
        let created = Utc::now();
        Self {
            format_version: FORMAT_VERSION,
            run_id: run_id
                .map_or_else(|| created.format("%Y%m%d-%H%M%S-%6f").to_string(), str::to_owned),
            created,
            matchrank_version: env!("CARGO_PKG_VERSION").to_owned(),
            follows: follows.map(str::to_owned),
            settings,
            ..Self::default()
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        read_versioned(path, FORMAT_VERSION)
    }

    pub fn is_newer(path: &Path) -> bool {
        is_newer(path, FORMAT_VERSION)
    }

    /// Two ways to know a result again: by its model, and by its inputs and settings.
    pub fn marks(&self) -> [String; 2] {
        let model = json_bytes(&self.files.get(DESCRIPTION));
        let recipe = json_bytes(&(&self.inputs, self.settings.recipe(), self.tuned));
        [model, recipe].map(|bytes| Fingerprint::of_bytes(&bytes).blake3)
    }
}

/// A finished run on the disk.
pub struct StoredRun {
    pub folder: Local,
    pub manifest: Manifest,
}

impl StoredRun {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self { folder: folder.into(), manifest: Manifest::read(&folder.join(MANIFEST))? })
    }

    /// A run that a user named, of which the folders `wanted` will be read.
    pub fn named(run: &Path, wanted: &[&str]) -> Result<Self> {
        let folder = latest::resolve(run, &[&[MANIFEST], wanted].concat())?;
        Ok(Self { manifest: Manifest::read(&folder.join(MANIFEST))?, folder })
    }

    pub fn verify(&self) -> Result<()> {
        let files = self.manifest.files.par_iter();
        let checked =
            files.try_for_each(|(name, recorded)| recorded.verify(&self.folder.join(name)));
        checked.map_err(|cause| Error::input(cause.to_string()))
    }

    fn evaluated(&self) -> &'static str {
        if self.manifest.settings.train.refit { EVALUATED } else { "" }
    }

    /// The model that the run's metrics are of.
    pub fn evaluated_model(&self) -> Result<StoredModel> {
        StoredModel::read(&self.folder.join(self.evaluated()))
    }

    pub fn evaluated_fingerprint(&self) -> Option<&Fingerprint> {
        self.manifest.files.get(&format!("{}{DESCRIPTION}", self.evaluated()))
    }
}
