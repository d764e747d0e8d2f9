//! `train`: fits the weights to the pair table, and writes them with their history.

use serde::{Deserialize, Serialize};

use crate::cohort::{Cohort, View};
use crate::error::{AtPath, Result};
use crate::format::{
    PAIRS, read_matrices, read_pairs, write_history, write_matrices, write_trials, write_weights,
};
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::workspace::{Job, JobFiles, StageOutput, Workspace};
use crate::train::{
    ClusterEpoch, Epoch, EpochSpec, OptimizerState, ParallelSgd, RaceTrial, TrainSpec, Trained,
    TrainingSet, TrainingStats, TrainingSummary, WarmStart,
};
use crate::{monitor::Stage, pipeline::cluster::Driver, store::Artifacts, train::loss::LossSum};

const STATE: &str = "state.safetensors";

/// Gives the published run's id and its weights, or why there can be no warm start.
pub type StartLoader<'a> = Box<dyn Fn(&Cohort) -> Result<(String, WarmStart)> + 'a>;

#[derive(Serialize)]
pub struct TrainStep<'a> {
    pub cohort: Artifacts,
    pub pairs: Artifacts,
    pub spec: TrainSpec,
    pub tune: bool,
    /// Left out of the key on purpose: on unchanged input, more epochs only overfit.
    #[serde(skip)]
    pub start: Option<StartLoader<'a>>,
}

#[derive(Serialize, Deserialize)]
pub struct TrainOutput {
    pub summary: TrainingSummary,
    pub history: Vec<Epoch>,
    pub started_from: Option<String>,
    pub race: Vec<RaceTrial>,
}

impl Step for TrainStep<'_> {
    const STAGE: Stage = Stage::Train;
    type Output = TrainOutput;

    fn run(self, workspace: &Workspace, executor: &Executor) -> Result<TrainOutput> {
        let (cohort, monitor) = (&Cohort::open(self.cohort.clone())?, workspace.monitor);
        let on_cluster = executor.cluster.as_ref().map(|x| cluster_epoch(x, EpochSpec::clone));
        let data = match &on_cluster {
            None => training_set(cohort, &self.pairs)?,
            Some(epoch) => {
                let mut stats = TrainingStats::default();
                let parts = executor.map(&StatsJob, JobFiles::of(&self.cohort), workspace)?;
                parts.into_iter().for_each(|part| stats.merge(part));
                TrainingSet::on_cluster(cohort, &**epoch, stats)
            }
        };
        let cold = |why| monitor.warn(format!("training starts cold: {why}"));
        let start = self.start.and_then(|load| load(cohort).map_err(cold).ok());
        let training = workspace.training(cohort, &self.spec);
        let (Trained { weights, history, summary }, race) = if self.tune {
            let (trials, winner) = training.tune(&data)?;
            write_trials(workspace.folder, &trials).map(|()| (winner, Vec::new()))?
        } else {
            training.fit(&data, start.as_ref().map(|(id, start)| (id.as_str(), start)))?
        };
        write_weights(workspace.folder, &weights, &cohort.encoders)?;
        write_history(workspace.folder, &history)?;
        Ok(TrainOutput { summary, history, race, started_from: start.map(|start| start.0) })
    }
}

fn training_set<'a>(cohort: &'a Cohort, pairs: &'a Artifacts) -> Result<TrainingSet<'a>> {
    TrainingSet::open(View::training(cohort), |shard| read_pairs(&pairs.folder, shard))
}

fn read_state(files: &Artifacts) -> Result<OptimizerState> {
    let state = read_matrices(&files.folder.join(STATE)).and_then(|(all, ())| all.try_into().ok());
    state.ok_or("it is damaged").or_cannot("read", &files.folder.join(STATE))
}

/// `job_of` gives the job that trains one part for one epoch.
pub(super) fn cluster_epoch<'a, J: Job<Output = LossSum>>(
    driver: &'a Driver,
    job_of: impl Fn(&EpochSpec) -> J + Sync + 'a,
) -> Box<ClusterEpoch<'a>> {
    Box::new(move |spec, start, merge| {
        let (scratch, job) = (driver.scratch()?, job_of(spec));
        write_matrices(&scratch.path().join(STATE), &start.each_ref(), &())?;
        let visit = |_, output: StageOutput<LossSum>| {
            merge(output.value, read_state(&output.files)?);
            Ok(Vec::from_iter(output.files.files.into_values()))
        };
        let used = driver.round(|_| &job, &Artifacts::seal(scratch.path())?, true, visit)?;
        driver.exchange.discard(&used.concat());
        Ok(())
    })
}

/// Counts one part's training students.
#[derive(Serialize, Deserialize)]
pub struct StatsJob;

impl Job for StatsJob {
    const NAME: &str = "training stats";
    const READS: &[&str] = &[PAIRS];
    type Output = TrainingStats;

    fn run(&self, files: JobFiles, _: &Workspace) -> Result<TrainingStats> {
        Ok(training_set(&Cohort::open(files.cohort.clone())?, &files.cohort)?.stats)
    }
}

impl Job for EpochSpec {
    const NAME: &str = "epoch";
    const READS: &[&str] = &[PAIRS];
    type Output = LossSum;

    fn run(&self, files: JobFiles, workspace: &Workspace) -> Result<LossSum> {
        let cohort = Cohort::open(files.cohort.clone())?;
        train_part(training_set(&cohort, &files.cohort)?, self, &files.shared, workspace)
    }
}

/// Trains for one epoch from the state in `start`, and writes the state that follows.
pub(super) fn train_part(
    data: TrainingSet,
    spec: &EpochSpec,
    start: &Artifacts,
    workspace: &Workspace,
) -> Result<LossSum> {
    let (sum, state) = ParallelSgd::part_of_epoch(data, spec, &read_state(start)?)?;
    write_matrices(&workspace.folder.join(STATE), &state.each_ref(), &()).map(|()| sum)
}
