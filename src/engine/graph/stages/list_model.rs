//! Fits and calibrates the model of lists, once for `demand`, `assign` and `simulate`.

use serde::Serialize;

use super::ingest::read_pretrained;
use crate::format::{keep_list_model, read_model};
use crate::graph::step::{JobFiles, Step, Workspace};
use crate::market::ListLearner;
use crate::model::ListModel;
use crate::{error::Result, monitor::Stage, store::Artifacts};

#[derive(Serialize)]
pub struct ListModelStep {
    pub files: JobFiles,
    /// The model that has not seen the validation students.
    pub evaluated: Artifacts,
    /// The model that the key `model` names, which may have a model of lists already.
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

    fn run(self, workspace: &Workspace) -> Result<()> {
        let ((cohort, model), monitor) = (&self.files.open()?, workspace.monitor);
        let learner = ListLearner { cohort, monitor };
        let pretrained = self.pretrained.as_ref().map(read_pretrained).transpose()?;
        // A stored model of lists fits only its own similarity, which sets the scores' scale.
        let similarity = model.parameters.similarity;
        let pretrained = pretrained.filter(|x| x.ranking.parameters.similarity == similarity);
        let lists = match pretrained.map(|x| x.lists(monitor)).transpose()?.flatten() {
            Some(lists) => ListModel::clone(&lists),
            None => {
                learner.fit(&*read_model(&self.evaluated.store)?, self.usual_length, self.seed)?
            }
        };
        keep_list_model(workspace.store, &learner.calibrate(model, lists, &self.period)?.into())
    }
}
