//! `train`: fits the weights to the pair table, and writes them with their history.

use serde::{Deserialize, Serialize};

use crate::cohort::{Cohort, Split, View};
use crate::error::{AtPath, Result};
use crate::format::{
    read_matrices, read_pairs, write_history, write_matrices, write_trials, write_weights,
};
use crate::monitor::Stage;
use crate::pipeline::cluster::Driver;
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::workspace::{Job, Workspace};
use crate::store::Artifacts;
use crate::train::loss::LossSum;
use crate::train::{
    Epoch, EpochSpec, OptimizerState, ParallelSgd, TrainSpec, Trained, Training, TrainingSet,
    TrainingStats, TrainingSummary, WarmStart,
};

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
}

impl Step for TrainStep<'_> {
    const STAGE: Stage = Stage::Train;
    type Output = TrainOutput;

    fn run(self, workspace: &Workspace, executor: &Executor) -> Result<TrainOutput> {
        let (cohort, monitor) = (&Cohort::open(self.cohort.clone())?, workspace.monitor);
        let on_cluster = executor.cluster().map(|driver| {
            move |spec: &_, start: &_, merge: &mut dyn FnMut(_, _)| {
                cluster_epoch(driver, spec, start, merge)
            }
        });
        let data = match &on_cluster {
            None => training_set(cohort, &self.pairs)?,
            Some(epoch) => {
                let mut stats = TrainingStats::default();
                let parts =
                    executor.map(&StatsJob, &self.cohort, &Artifacts::default(), workspace)?;
                parts.into_iter().for_each(|part| stats.merge(part));
                TrainingSet::on_cluster(cohort, epoch, stats)
            }
        };
        let cold = |why| monitor.warn(format!("training starts cold: {why}"));
        let start = self.start.and_then(|load| load(cohort).map_err(cold).ok());
        let training = Training {
            cohort,
            spec: &self.spec,
            checkpoints: Some(&workspace.checkpoints),
            monitor,
        };
        let Trained { weights, history, summary } = if self.tune {
            let (trials, winner) = training.tune(&data)?;
            write_trials(workspace.folder, &trials).map(|()| winner)?
        } else {
            training.fit(&data, start.as_ref().map(|(id, start)| (id.as_str(), start)))?
        };
        write_weights(workspace.folder, &weights, &cohort.encoders)?;
        write_history(workspace.folder, &history)?;
        Ok(TrainOutput { summary, history, started_from: start.map(|start| start.0) })
    }
}

fn training_set<'a>(cohort: &'a Cohort, pairs: &'a Artifacts) -> Result<TrainingSet<'a>> {
    let view = View::all(cohort).splits(&[Split::Train]);
    TrainingSet::open(view, |shard| read_pairs(&pairs.folder, shard))
}

fn read_state(files: &Artifacts) -> Result<OptimizerState> {
    let state = read_matrices(&files.folder.join(STATE)).and_then(|(all, ())| all.try_into().ok());
    state.ok_or("it is damaged").or_cannot("read", &files.folder.join(STATE))
}

fn cluster_epoch(
    driver: &Driver,
    spec: &EpochSpec,
    start: &OptimizerState,
    merge: &mut dyn FnMut(LossSum, OptimizerState),
) -> Result<()> {
    let (scratch, mut used) = (driver.scratch()?, Vec::new());
    write_matrices(&scratch.path().join(STATE), &start.each_ref(), &())?;
    driver.round(
        |_| spec,
        &Artifacts::seal(scratch.path())?,
        true,
        |_, output| {
            merge(output.value, read_state(&output.files)?);
            used.extend(output.files.files.into_values());
            Ok(())
        },
    )?;
    driver.exchange.discard(&used);
    Ok(())
}

/// Counts one part's training students.
#[derive(Serialize, Deserialize)]
pub struct StatsJob;

impl Job for StatsJob {
    const NAME: &str = "training stats";
    const READS_PAIRS: bool = true;
    type Output = TrainingStats;

    fn run(&self, files: Artifacts, _: &Artifacts, _: &Workspace) -> Result<TrainingStats> {
        Ok(training_set(&Cohort::open(files.clone())?, &files)?.stats)
    }
}

impl Job for EpochSpec {
    const NAME: &str = "epoch";
    const READS_PAIRS: bool = true;
    type Output = LossSum;

    fn run(&self, files: Artifacts, start: &Artifacts, workspace: &Workspace) -> Result<LossSum> {
        let cohort = Cohort::open(files.clone())?;
        let (sum, state) =
            ParallelSgd::part_of_epoch(training_set(&cohort, &files)?, self, &read_state(start)?)?;
        write_matrices(&workspace.folder.join(STATE), &state.each_ref(), &()).map(|()| sum)
    }
}
