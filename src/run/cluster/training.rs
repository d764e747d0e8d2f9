//! Training on a cluster: each task trains its part for an epoch, from the state that it is sent.

use serde::{Deserialize, Serialize};

use super::driver::Driver;
use crate::cohort::{Cohort, LISTS};
use crate::error::{AtPath, Result};
use crate::graph::{Job, JobFiles, PairSource, StageOutput, TrainingPairs, Workspace};
use crate::run::checkpoints::{read_matrices, write_matrices};
use crate::train::{ClusterEpoch, EpochSpec, OptimizerState, TrainingStats, loss::LossSum};
use crate::{format::PAIRS, store::Artifacts};

const STATE: &str = "state.safetensors";

fn read_state(files: &Artifacts) -> Result<OptimizerState> {
    let path = &files.store.folder.join(STATE);
    let state = read_matrices(path).and_then(|(all, ())| all.try_into().ok());
    state.ok_or("it is damaged").or_cannot("read", path)
}

fn tables_of(pairs: TrainingPairs) -> &'static [&'static str] {
    if pairs.source == PairSource::Table { &[PAIRS] } else { &[LISTS] }
}

pub(super) fn train_epoch<'a>(driver: &'a Driver, pairs: TrainingPairs) -> Box<ClusterEpoch<'a>> {
    Box::new(move |spec, start, merge| {
        let (scratch, job) = (driver.scratch()?, EpochJob { pairs, spec: spec.clone() });
        write_matrices(&scratch.path().join(STATE), &start.each_ref(), &())?;
        let visit = |_, output: StageOutput<LossSum>| {
            merge(output.value, read_state(&output.files)?);
            Ok(Vec::from_iter(output.files.files.into_values()))
        };
        let shared = Artifacts::seal(&scratch.path().into())?;
        let used = driver.round(|_| job.request(), &shared, true, visit)?;
        driver.exchange.discard(&used.concat());
        Ok(())
    })
}

/// Counts one part's students.
#[derive(Serialize, Deserialize)]
pub struct StatsJob(pub TrainingPairs);

impl Job for StatsJob {
    const NAME: &str = "training stats";
    type Output = TrainingStats;

    fn reads(&self) -> &'static [&'static str] {
        tables_of(self.0)
    }

    fn run(&self, JobFiles { cohort, .. }: JobFiles, _: &Workspace) -> Result<TrainingStats> {
        Ok(self.0.open(&Cohort::open(cohort.clone())?, &cohort.store)?.stats)
    }
}

#[derive(Serialize, Deserialize)]
pub struct EpochJob {
    pairs: TrainingPairs,
    spec: EpochSpec,
}

impl Job for EpochJob {
    const NAME: &str = "epoch";
    type Output = LossSum;

    fn reads(&self) -> &'static [&'static str] {
        tables_of(self.pairs)
    }

    fn run(&self, files: JobFiles, workspace: &Workspace) -> Result<LossSum> {
        let cohort = Cohort::open(files.cohort.clone())?;
        let data = self.pairs.open(&cohort, &files.cohort.store)?;
        let (sum, state) = self.spec.train_part(data, read_state(&files.shared)?)?;
        write_matrices(&workspace.store.folder.join(STATE), &state.each_ref(), &()).map(|()| sum)
    }
}
