//! `manifest.json`: what a run was made from, and how it went.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::progress::Stage;
use super::settings::Settings;
use super::stages::{factorize, ingest, pairs, score};
use crate::store::Fingerprint;
use crate::train;

const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize)]
pub struct StageRecord {
    pub name: Stage,
    pub seconds: f64,
    pub cached: bool,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Stopped early on request. Such a manifest is printed, never stored.
    Partial,
    Complete,
}

/// A stage's own entry is `None` until it has run.
#[derive(Debug, Serialize)]
pub struct Manifest {
    format_version: u32,
    pub run_id: String,
    created: DateTime<Utc>,
    pub status: Status,
    matchrank_version: &'static str,
    pub settings: Settings,
    /// If so, `training` holds the settings that won, and `settings` those that the search began at.
    pub tuned: bool,
    pub inputs: BTreeMap<&'static str, Fingerprint>,
    pub stages: Vec<StageRecord>,
    pub cohort: Option<ingest::Sizes>,
    pub pairs: Option<pairs::Counts>,
    pub training: Option<train::Summary>,
    pub factors: Option<factorize::Widths>,
    pub scoring: Option<score::Coverage>,
    pub warnings: Vec<String>,
    /// Every other file of the run.
    pub files: BTreeMap<String, Fingerprint>,
}

impl Manifest {
    pub fn begin(
        settings: Settings,
        inputs: BTreeMap<&'static str, Fingerprint>,
        tuned: bool,
    ) -> Self {
        let created = Utc::now();
        Self {
            format_version: FORMAT_VERSION,
            run_id: created.format("%Y%m%d-%H%M%S-%6f").to_string(),
            created,
            status: Status::Partial,
            matchrank_version: env!("CARGO_PKG_VERSION"),
            settings,
            tuned,
            inputs,
            stages: Vec::new(),
            cohort: None,
            pairs: None,
            training: None,
            factors: None,
            scoring: None,
            warnings: Vec::new(),
            files: BTreeMap::new(),
        }
    }
}
