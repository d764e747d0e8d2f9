//! `factorize`: completes the stored model, and writes both sides' embeddings.

use std::num::NonZeroU32;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::cohort::{Cohort, Shard, Split, View, lists_table};
use crate::format::{
    DESCRIPTION, PAIR_WEIGHTS, WEIGHTS, read_model, read_weights, scoring_files,
    write_college_embeddings, write_model, write_student_embeddings,
};
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::workspace::{Job, JobFiles, Workspace};
use crate::train::{FactorOptions, FactorSummary, Factorizer};
use crate::{error::Result, evaluate::ListStats, model::Model, monitor::Stage, store::Artifacts};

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
        let files = JobFiles::of(&self.cohort);
        let parts = executor.map(&ListStatsJob(options.gain_levels), files.clone(), workspace)?;
        let stats = parts.into_iter().reduce(ListStats::merge).expect("there is a part");
        let factorizer = Factorizer { cohort, options: *options, monitor };
        let (model, summary) = match trained.files.contains_key(DESCRIPTION) {
            true => factorizer.pretrained(&read_model(trained)?, &stats)?,
            false => {
                factorizer.factorize(read_weights(&trained.folder, &cohort.encoders)?, stats)?
            }
        };
        trained.select(&[WEIGHTS, PAIR_WEIGHTS]).link_into(workspace.folder)?;
        let shared = write_embedded(&model, workspace.folder)?;
        executor.map(&EmbedJob, JobFiles { shared, ..files }, workspace).map(|_| summary)
    }
}

/// Writes a model, whose weights must be there already, and the colleges' embeddings. Returns the
/// files that scoring needs.
pub(super) fn write_embedded(model: &Model, folder: &Path) -> Result<Artifacts> {
    write_college_embeddings(folder, model)?;
    Ok(scoring_files(&write_model(folder, model)?))
}

/// Sums one part's training lists, under this gain of a first choice.
#[derive(Serialize, Deserialize)]
pub struct ListStatsJob(NonZeroU32);

impl Job for ListStatsJob {
    const NAME: &str = "list stats";
    const READS: &[&str] = &[lists_table(Split::Train)];
    type Output = ListStats;

    fn run(&self, files: JobFiles, _: &Workspace) -> Result<ListStats> {
        ListStats::of(&View::training(&Cohort::open(files.cohort)?), self.0)
    }
}

#[derive(Serialize, Deserialize)]
pub struct EmbedJob;

impl Job for EmbedJob {
    const NAME: &str = "embed";
    type Output = ();

    fn run(&self, files: JobFiles, workspace: &Workspace) -> Result<()> {
        let (cohort, model) = files.open()?;
        let write = |shard: Shard| write_student_embeddings(workspace.folder, &model, &shard);
        View::latest(&cohort).map(workspace.monitor, write).map(drop)
    }
}
