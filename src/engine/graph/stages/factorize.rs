//! `factorize`: completes the stored model, and writes both sides' embeddings.

use std::num::NonZeroU32;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ingest::read_pretrained;
use crate::cohort::{Cohort, LISTS, Shard, Split, View, lists_table};
use crate::format::{
    WEIGHT_FILES, keep_model, read_weights, write_college_embeddings, write_student_embeddings,
};
use crate::graph::step::{Job, JobFiles, Step, Workspace};
use crate::train::{FactorOptions, FactorSummary, Factorizer};
use crate::{
    error::Result, evaluate::ListStats, model::RankingModel, monitor::Stage, store::Artifacts,
};

#[derive(Serialize)]
pub enum TrainedFiles {
    /// The weights that `train` wrote.
    Weights(Artifacts),
    /// A whole model, which was trained before.
    Model(Artifacts),
}

#[derive(Serialize)]
pub struct FactorizeStep {
    pub cohort: Artifacts,
    pub trained: TrainedFiles,
    pub options: FactorOptions,
}

impl Step for FactorizeStep {
    const STAGE: Stage = Stage::Factorize;
    type Output = FactorSummary;

    fn run(self, workspace: &Workspace) -> Result<FactorSummary> {
        let (cohort, options) = (&Cohort::open(self.cohort.clone())?, self.options);
        let job = ListStatsJob { gain_levels: options.gain_levels, takes_everyone: false };
        let stats = || job.sum(&self.cohort, workspace);
        let factorizer = Factorizer { cohort, options, monitor: workspace.monitor };
        let (files, (model, summary)) = match &self.trained {
            TrainedFiles::Model(files) => {
                let trained = &read_pretrained(files)?.ranking;
                let (mut model, summary) = match cohort.log() {
                    Some(_) => factorizer.for_log(&trained.parameters)?,
                    None => factorizer.pretrained(trained, &stats()?)?,
                };
                // The weight of the score holds only for scores of the same kind.
                let is_alike = model.parameters.similarity == trained.parameters.similarity;
                let chance = trained.chance.as_ref().filter(|_| is_alike);
                model.chance = chance.map(|x| x.moved(&trained.colleges, &model.colleges).into());
                (files, (model, FactorSummary { has_chance: chance.is_some(), ..summary }))
            }
            TrainedFiles::Weights(files) => {
                let weights = read_weights(&files.store, &cohort.encoders)?;
                match cohort.log() {
                    Some(_) => (files, factorizer.factorize_log(weights)?),
                    None => (files, factorizer.factorize(weights, stats()?)?),
                }
            }
        };
        files.select(&WEIGHT_FILES).link_into(workspace.store)?;
        keep_embedded(model, self.cohort, workspace).map(|()| summary)
    }
}

/// Stores a model and both sides' embeddings. The model's weights must be stored already.
pub(super) fn keep_embedded(model: RankingModel, cohort: Artifacts, at: &Workspace) -> Result<()> {
    write_college_embeddings(at.store, &model)?;
    let shared = keep_model(at.store, &Arc::new(model))?;
    if at.keeps_details {
        at.map(&EmbedJob, JobFiles { cohort, shared })?;
    }
    Ok(())
}

/// Sums one part's lists: the training students', or everyone's.
#[derive(Serialize, Deserialize)]
pub struct ListStatsJob {
    pub(super) gain_levels: NonZeroU32,
    pub(super) takes_everyone: bool,
}

impl ListStatsJob {
    pub(super) fn sum(&self, cohort: &Artifacts, workspace: &Workspace) -> Result<ListStats> {
        let parts = workspace.map(self, JobFiles::of(cohort))?;
        Ok(parts.into_iter().reduce(ListStats::merge).expect("there is a part"))
    }
}

impl Job for ListStatsJob {
    const NAME: &str = "list stats";
    type Output = ListStats;

    fn reads(&self) -> &'static [&'static str] {
        if self.takes_everyone { &[LISTS] } else { const { &[lists_table(Split::Train)] } }
    }

    fn run(&self, files: JobFiles, _: &Workspace) -> Result<ListStats> {
        let cohort = &Cohort::open(files.cohort)?;
        let view = if self.takes_everyone { View::all(cohort) } else { View::training(cohort) };
        ListStats::of(&view, self.gain_levels)
    }
}

#[derive(Serialize, Deserialize)]
pub struct EmbedJob;

impl Job for EmbedJob {
    const NAME: &str = "embed";
    type Output = ();

    fn run(&self, files: JobFiles, &Workspace { store, monitor, .. }: &Workspace) -> Result<()> {
        let (cohort, model) = files.open()?;
        let write = |shard: Shard| write_student_embeddings(store, &model, &shard);
        View::latest(&cohort).map(monitor, write).map(drop)
    }
}
