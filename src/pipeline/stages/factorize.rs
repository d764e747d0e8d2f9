//! `factorize`: completes the stored model, and writes both sides' embeddings.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::cohort::{Cohort, Shard, Split, View};
use crate::error::Result;
use crate::evaluate::ListStats;
use crate::format::{
    DESCRIPTION, PAIR_WEIGHTS, WEIGHTS, read_model, read_weights, scoring_files,
    write_college_embeddings, write_model, write_student_embeddings,
};
use crate::model::Model;
use crate::monitor::Stage;
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::workspace::{Job, Workspace};
use crate::store::Artifacts;
use crate::train::{FactorOptions, FactorSummary, adopt, factorize};

#[derive(Serialize)]
pub struct FactorizeStep {
    pub cohort: Artifacts,
    /// Trained weights, or with the key `model`, a whole model.
    pub trained: Artifacts,
    pub options: FactorOptions,
}

impl Step for FactorizeStep {
    const STAGE: Stage = Stage::Factorize;
    type Output = FactorSummary;

    fn run(self, workspace: &Workspace, executor: &Executor) -> Result<FactorSummary> {
        let Self { trained, options, .. } = &self;
        let (cohort, monitor) = (&Cohort::open(self.cohort.clone())?, workspace.monitor);
        let parts = executor.map(
            &ListStatsJob(options.gain_levels),
            &self.cohort,
            &Artifacts::default(),
            workspace,
        )?;
        let stats = parts.into_iter().reduce(ListStats::merge).expect("there is a part");
        let (model, summary) = match trained.files.contains_key(DESCRIPTION) {
            true => adopt(cohort, &read_model(trained)?, &stats.popularity, *options, monitor)?,
            false => factorize(
                cohort,
                read_weights(&trained.folder, &cohort.encoders)?,
                stats,
                *options,
                monitor,
            )?,
        };
        trained.select(&[WEIGHTS, PAIR_WEIGHTS]).link_into(workspace.folder)?;
        write_embedded(&model, &self.cohort, workspace, executor).map(|()| summary)
    }
}

/// Writes a model, whose weights must be there already, and its embeddings.
pub(super) fn write_embedded(
    model: &Model,
    cohort: &Artifacts,
    workspace: &Workspace,
    executor: &Executor,
) -> Result<()> {
    write_college_embeddings(workspace.folder, model)?;
    let files = scoring_files(&write_model(workspace.folder, model)?);
    executor.map(&EmbedJob, cohort, &files, workspace).map(drop)
}

/// Sums one part's training lists, under this gain of a first choice.
#[derive(Serialize, Deserialize)]
pub struct ListStatsJob(NonZeroU32);

impl Job for ListStatsJob {
    const NAME: &str = "list stats";
    type Output = ListStats;

    fn run(&self, cohort: Artifacts, _: &Artifacts, _: &Workspace) -> Result<ListStats> {
        ListStats::of(&View::all(&Cohort::open(cohort)?).splits(&[Split::Train]), self.0)
    }
}

#[derive(Serialize, Deserialize)]
pub struct EmbedJob;

impl Job for EmbedJob {
    const NAME: &str = "embed";
    type Output = ();

    fn run(&self, cohort: Artifacts, model: &Artifacts, workspace: &Workspace) -> Result<()> {
        let (cohort, model) = (Cohort::open(cohort)?, read_model(model)?);
        let write = |shard: Shard| write_student_embeddings(workspace.folder, &model, &shard);
        View::latest(&cohort).map(workspace.monitor, write).map(drop)
    }
}
