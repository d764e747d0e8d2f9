//! Fits and calibrates the model of lists, once for `demand`, `assign` and `simulate`.

use serde::Serialize;

use crate::format::{read_model, write_list_model};
use crate::market::ListLearner;
use crate::model::ListModel;
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::workspace::{JobFiles, Workspace};
use crate::{error::Result, monitor::Stage, store::Artifacts};

#[derive(Serialize)]
pub struct ListModelStep {
    pub files: JobFiles,
    /// The model that has not seen the validation students.
    pub evaluated: Artifacts,
    /// The one that `model` names, which may have a model of lists already.
    pub pretrained: Option<Artifacts>,
    /// The last period's name, empty without periods.
    pub period: String,
    /// The length of a list where nobody has stated one.
    pub usual_length: usize,
    pub seed: u64,
}

impl Step for ListModelStep {
    const STAGE: Stage = Stage::Demand;
    type Output = ();

    fn run(self, workspace: &Workspace, _: &Executor) -> Result<()> {
        let ((cohort, model), monitor) = (&self.files.open()?, workspace.monitor);
        let (learner, pretrained) = (
            ListLearner { cohort, monitor },
            self.pretrained.as_ref().map(read_model).transpose()?,
        );
        // Another similarity puts the scores on another scale.
        let stored = pretrained
            .filter(|x| x.parameters.similarity == model.parameters.similarity)
            .and_then(|x| x.lists);
        let lists = match stored {
            Some(lists) => ListModel::clone(&lists),
            None => learner.fit(&read_model(&self.evaluated)?, self.usual_length, self.seed)?,
        };
        let lists = learner.calibrate(model, lists, &self.period)?;

        write_list_model(workspace.folder, &lists).map(drop)
    }
}
