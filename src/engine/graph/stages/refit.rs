//! `refit`: trains again on every student, and writes that model in place of the evaluated one.

use std::num::NonZeroU32;

use serde::Serialize;

use super::factorize::{ListStatsJob, keep_embedded};
use crate::format::{keep_weights, read_model};
use crate::graph::step::{Step, Workspace};
use crate::graph::training_pairs::{PairSource, TrainingPairs};
use crate::{cohort::Cohort, error::Result, monitor::Stage, store::Artifacts, train::TrainSpec};

#[derive(Serialize)]
pub struct RefitStep {
    pub cohort: Artifacts,
    pub evaluated: Artifacts,
    pub spec: TrainSpec,
    /// The number of epochs that the evaluated model took; `None` if it had a warm start.
    pub epochs: Option<NonZeroU32>,
}

impl Step for RefitStep {
    const STAGE: Stage = Stage::Refit;
    type Output = ();

    fn run(self, workspace: &Workspace) -> Result<()> {
        let cohort = &Cohort::open(self.cohort.clone())?;
        let evaluated = read_model(&self.evaluated.store)?;
        let training = workspace.training(cohort, &self.spec);
        let model = if cohort.log().is_some() {
            training.refit_log(&evaluated)?
        } else {
            let job = ListStatsJob { gain_levels: self.spec.gain_levels, takes_everyone: true };
            let lists = job.sum(&self.cohort, workspace)?;
            let pairs = TrainingPairs::new(PairSource::AllLists, &self.spec);
            workspace.with_training_set((cohort, workspace.store), pairs, |data| {
                training.refit(data, lists, &evaluated, self.epochs)
            })?
        };
        keep_weights(workspace.store, &(model.parameters.weights)()?, &cohort.encoders)?;
        keep_embedded(model, self.cohort, workspace)
    }
}
