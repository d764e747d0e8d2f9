//! `refit`: trains again on every student, and writes that model in place of the evaluated one.

use std::num::NonZeroU32;

use serde::Serialize;

use super::factorize::write_embedded;
use crate::cohort::Cohort;
use crate::error::Result;
use crate::format::{read_model, write_weights};
use crate::monitor::Stage;
use crate::pairs::PairOptions;
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::workspace::Workspace;
use crate::store::Artifacts;
use crate::train::{TrainSpec, Training};

#[derive(Serialize)]
pub struct RefitStep {
    pub cohort: Artifacts,
    pub evaluated: Artifacts,
    pub pairs: PairOptions,
    pub spec: TrainSpec,
    /// How many the evaluated model took, unless it began warm.
    pub epochs: Option<NonZeroU32>,
}

impl Step for RefitStep {
    const STAGE: Stage = Stage::Refit;
    type Output = ();

    fn run(self, workspace: &Workspace, executor: &Executor) -> Result<()> {
        let (cohort, monitor) = (&Cohort::open(self.cohort.clone())?, workspace.monitor);
        let training = Training {
            cohort,
            spec: &self.spec,
            checkpoints: Some(&workspace.checkpoints),
            monitor,
        };
        let model = training.refit(self.pairs, &read_model(&self.evaluated)?, self.epochs)?;
        write_weights(workspace.folder, &*(model.parameters.weights)()?, &cohort.encoders)?;
        write_embedded(&model, &self.cohort, workspace, executor)
    }
}
