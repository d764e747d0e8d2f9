//! What the stages of a run have made so far, and the parts of it that a later stage is given.

use super::workspace::{JobFiles, RunFiles, StageOutput};
use crate::cohort::{PROFILES, Split, lists_table};
use crate::evaluate::Evaluation;
use crate::format::scoring_files;
use crate::market::{Forecast, MutualSummary, Placements, Simulation};
use crate::pipeline::stages::{MetricsAhead, TrainOutput};
use crate::{store::Artifacts, train::FactorSummary};

#[derive(Default)]
pub struct Results {
    pub files: RunFiles,
    pub ingested: Artifacts,
    pub scenarios: Artifacts,
    pub other_side: Artifacts,
    pub pairs: Artifacts,
    pub trained: Option<StageOutput<TrainOutput>>,
    /// The model that is evaluated, and the one that is published.
    pub evaluated: Artifacts,
    pub model: Artifacts,
    pub factors: FactorSummary,
    pub metrics_ahead: Option<MetricsAhead>,
    pub evaluation: Evaluation,
    pub mutual: Option<MutualSummary>,
    pub lists: Option<Artifacts>,
    pub forecast: Option<Forecast>,
    pub placements: Option<Placements>,
    pub simulation: Option<Simulation>,
}

impl Results {
    pub fn add(&mut self, files: &Artifacts, under: &str) {
        for ((name, fingerprint), path) in files.files.iter().zip(files.paths()) {
            self.files.insert(format!("{under}{name}"), (path, fingerprint.clone()));
        }
    }

    /// The profiles, the lists of `splits`, and the `other` tables. Nothing that shapes the
    /// evaluated model is given the test students' lists, so none of it is redone for them.
    pub fn cohort(&self, splits: &[Split], other: &[&str]) -> Artifacts {
        let lists = Vec::from_iter(splits.iter().map(|&split| lists_table(split)));
        self.ingested.select(&[&PROFILES, &lists[..], other].concat())
    }

    /// The same, with a model.
    pub fn with_model(&self, splits: &[Split], other: &[&str], model: &Artifacts) -> JobFiles {
        JobFiles { cohort: self.cohort(splits, other), shared: scoring_files(model) }
    }
}
