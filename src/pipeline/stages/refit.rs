//! `refit`: trains again on every student, and writes that model in place of the evaluated one.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::factorize::{EmbedJob, write_embedded};
use super::train::{cluster_epoch, train_part};
use crate::cohort::{Cohort, LISTS, View};
use crate::format::{read_model, write_weights};
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::workspace::{Job, JobFiles, Workspace};
use crate::train::{EpochSpec, TrainSpec, TrainingSet, TrainingStats, loss::LossSum};
use crate::{
    error::Result, evaluate::ListStats, monitor::Stage, pairs::PairOptions, store::Artifacts,
};

#[derive(Serialize)]
pub struct RefitStep {
    pub cohort: Artifacts,
    pub evaluated: Artifacts,
    pub spec: TrainSpec,
    /// How many the evaluated model took, unless it began warm.
    pub epochs: Option<NonZeroU32>,
}

impl Step for RefitStep {
    const STAGE: Stage = Stage::Refit;
    type Output = ();

    fn run(self, workspace: &Workspace, executor: &Executor) -> Result<()> {
        let (cohort, evaluated) =
            (&Cohort::open(self.cohort.clone())?, read_model(&self.evaluated)?);
        let training = workspace.training(cohort, &self.spec);
        let model = match &executor.cluster {
            None => training.refit(&evaluated, self.epochs)?,
            Some(driver) => {
                let TrainSpec { pairs, seed, gain_levels, .. } = self.spec;
                let job = RefitStatsJob { pairs, seed, gain_levels };
                let parts = executor.map(&job, JobFiles::of(&self.cohort), workspace)?;
                let (mut stats, (each, lists)) =
                    (TrainingStats::default(), parts.into_iter().unzip::<_, _, Vec<_>, Vec<_>>());
                each.into_iter().for_each(|part| stats.merge(part));
                let lists = lists.into_iter().reduce(ListStats::merge).expect("there is a part");
                let epoch =
                    cluster_epoch(driver, move |x| RefitEpochJob { epoch: x.clone(), pairs, seed });
                let data = TrainingSet::on_cluster(cohort, &*epoch, stats);
                training.refit_on(&data, lists, &evaluated, self.epochs)?
            }
        };
        write_weights(workspace.folder, &*(model.parameters.weights)()?, &cohort.encoders)?;
        let shared = write_embedded(&model, workspace.folder)?;
        executor.map(&EmbedJob, JobFiles { cohort: self.cohort, shared }, workspace).map(drop)
    }
}

/// Counts all of one part's students, and sums their lists.
#[derive(Serialize, Deserialize)]
pub struct RefitStatsJob {
    pairs: PairOptions,
    seed: u64,
    gain_levels: NonZeroU32,
}

impl Job for RefitStatsJob {
    const NAME: &str = "refit stats";
    const READS: &[&str] = &[LISTS];
    type Output = (TrainingStats, ListStats);

    fn run(&self, files: JobFiles, _: &Workspace) -> Result<Self::Output> {
        let cohort = Cohort::open(files.cohort)?;
        let data = TrainingSet::of_lists(View::all(&cohort), self.pairs, self.seed)?;
        Ok((data.stats.clone(), ListStats::of(&View::all(&cohort), self.gain_levels)?))
    }
}

/// Trains for one epoch on all of one part's students.
#[derive(Serialize, Deserialize)]
pub struct RefitEpochJob {
    epoch: EpochSpec,
    pairs: PairOptions,
    seed: u64,
}

impl Job for RefitEpochJob {
    const NAME: &str = "refit epoch";
    const READS: &[&str] = &[LISTS];
    type Output = LossSum;

    fn run(&self, files: JobFiles, workspace: &Workspace) -> Result<LossSum> {
        let cohort = Cohort::open(files.cohort)?;
        let data = TrainingSet::of_lists(View::all(&cohort), self.pairs, self.seed)?;
        train_part(data, &self.epoch, &files.shared, workspace)
    }
}
