//! `manifest.json`: what a run was made from, and how it went.

use std::path::Path;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::summaries::{
    CohortRecord, Drift, FactorsRecord, GateRecord, LogRecord, MutualRecord, PairsRecord,
    PlacementsRecord, ScoringRecord, SimulationRecord, StageRecord, TableStatsRecord,
    TrainingRecord, ValidationRecord,
};
use super::{identity::Identity, model::DESCRIPTION, seats::ASSIGNMENT};
use crate::store::{Fingerprint, Fingerprints, is_newer, read_versioned};
use crate::{error::Result, input::text::ColumnSpellings, settings::Config, train::LossChoice};

const FORMAT_VERSION: u32 = 1;
pub const MANIFEST: &str = "manifest.json";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// The run was stopped early on request.
    #[default]
    Partial,
    Complete,
    Refused,
}

/// The record of a run. A stage's own entry is `None` until that stage has run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    format_version: u32,
    pub run_id: String,
    pub created: DateTime<Utc>,
    pub status: Status,
    matchrank_version: String,
    /// The run that was published when this one began.
    pub follows: Option<String>,
    pub settings: Config,
    /// Whether the run was tuned. `training` then holds the winning settings, `settings` the first.
    pub tuned: bool,
    /// Whether the stages were run by several calls, as a scheduler's tasks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub staged: bool,
    pub threads: usize,
    pub inputs: Fingerprints,
    pub stages: Vec<StageRecord>,
    pub cohort: Option<CohortRecord>,
    pub pairs: Option<PairsRecord>,
    pub training: Option<TrainingRecord>,
    pub factors: Option<FactorsRecord>,
    pub validation: Option<ValidationRecord>,
    pub scoring: Option<ScoringRecord>,
    pub placements: Option<PlacementsRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub simulation: Option<SimulationRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mutual: Option<MutualRecord>,
    /// How text was read in the students' columns, and in the colleges'.
    #[serde(default)]
    pub spellings: [ColumnSpellings; 2],
    pub gate: Option<GateRecord>,
    pub drift: Option<Drift>,
    pub warnings: Vec<String>,
    #[serde(rename = "portrait")]
    pub table_stats: TableStatsRecord,
    /// The stages' folders in the cache, which stay as long as the run does.
    pub cache: Vec<String>,
    /// Every file of the run but the manifest.
    pub files: Fingerprints,
}

impl Manifest {
    pub fn begin(run_id: Option<&str>, settings: Config, follows: Option<&str>) -> Self {
        let created = Utc::now();
        let by_time = || created.format("%Y%m%d-%H%M%S-%6f").to_string();
        Self {
            format_version: FORMAT_VERSION,
            run_id: run_id.map_or_else(by_time, str::to_owned),
            created,
            matchrank_version: env!("CARGO_PKG_VERSION").to_owned(),
            follows: follows.map(str::to_owned),
            settings,
            ..Self::default()
        }
    }

    /// The last period's name, which is empty without periods.
    pub fn period(&self) -> String {
        self.cohort.as_ref().and_then(|cohort| cohort.period.clone()).unwrap_or_default()
    }

    /// Whether the run gave out seats from stated lists, with no model.
    pub fn has_seats_alone(&self) -> bool {
        self.placements.is_some() && self.factors.is_none()
    }

    pub fn log(&self) -> Option<&LogRecord> {
        self.cohort.as_ref()?.log.as_ref()
    }

    pub fn read(path: &Path) -> Result<Self> {
        read_versioned(path, FORMAT_VERSION)
    }

    pub fn is_newer(path: &Path) -> bool {
        is_newer(path, FORMAT_VERSION)
    }

    /// Two digests that identify the run's result: of its model, or its seats if it has none; and of
    /// its inputs and settings.
    pub fn marks(&self) -> [String; 2] {
        let recipe = self.recipe_mark(&self.settings);
        // A run that could have chosen its loss gets another mark, so that an explicit "ranknet" is
        // not taken for the first release's default.
        let could_race = self.training.as_ref().is_some_and(|training| training.race.is_some());
        let recipe = if could_race { Fingerprint::of_json(&recipe).blake3 } else { recipe };
        let result = self.files.get(DESCRIPTION).or(self.files.get(ASSIGNMENT));
        [Fingerprint::of_json(&result).blake3, recipe]
    }

    /// The run's [`marks`](Self::marks), and the marks that earlier releases gave the same pipeline
    /// file. The first release took an unset loss for RankNet, and later ones did so beside
    /// `train.l2` or `train.learning_rate`.
    pub fn all_marks(&self) -> Vec<String> {
        let (mut recipe, train) = (self.settings.recipe(), &self.settings.train);
        if train.is_auto() {
            recipe.train.loss = Some(LossChoice::Ranknet);
        }
        let first = self.recipe_mark(&recipe);
        let was_ranknet = train.is_auto() && (train.l2.is_some() || train.learning_rate.is_some());
        let later = was_ranknet.then(|| Fingerprint::of_json(&first).blake3);
        self.marks().into_iter().chain([first]).chain(later).collect()
    }

    fn recipe_mark(&self, settings: &Config) -> String {
        Fingerprint::of_json(&(&self.inputs, Identity::of(settings), self.tuned)).blake3
    }
}
