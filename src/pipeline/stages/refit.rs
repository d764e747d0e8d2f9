//! `refit`: trains again on every student, and writes that model in place of the evaluated one.

use std::num::NonZeroU32;

use serde::Serialize;

use super::factorize::{EmbedJob, write_embedded};
use crate::format::{read_model, write_weights};
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::workspace::{JobFiles, Workspace};
use crate::{cohort::Cohort, error::Result, monitor::Stage, store::Artifacts, train::TrainSpec};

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
        let model = workspace.training(cohort, &self.spec).refit(&evaluated, self.epochs)?;
        write_weights(workspace.folder, &*(model.parameters.weights)()?, &cohort.encoders)?;
        let shared = write_embedded(&model, workspace.folder)?;
        executor.map(&EmbedJob, JobFiles { cohort: self.cohort, shared }, workspace).map(drop)
    }
}
