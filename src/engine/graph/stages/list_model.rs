//! Fits and calibrates the model of lists, once for `demand`, `assign` and `simulate`.

use std::sync::Arc;

use serde::Serialize;

use super::ingest::read_pretrained;
use crate::format::{keep_list_model, read_model};
use crate::graph::step::{JobFiles, Step, Workspace};
use crate::model::{ListModel, RankingModel};
use crate::{cohort::Cohort, market::ListLearner, train::for_cohort};
use crate::{error::Result, monitor::Stage, store::Artifacts};

/// Where to find the model that was not trained on the held-out students.
#[derive(Serialize)]
pub struct EvaluatedFiles {
    /// The model that this run's metrics measure.
    pub own: Artifacts,
    /// The model that the key `model` names, which may have been refitted.
    pub pretrained: Option<Artifacts>,
}

impl EvaluatedFiles {
    /// `None` for a refitted model that comes without the one from before its refit.
    pub(super) fn read(&self, cohort: &Cohort) -> Result<Option<Arc<RankingModel>>> {
        let own = read_model(&self.own.store)?;
        let Some(files) = &self.pretrained else { return Ok(Some(own)) };
        let pretrained = read_pretrained(files)?;
        let Some(before) = pretrained.evaluated()? else { return Ok(None) };
        if Arc::ptr_eq(&before, &pretrained.ranking) {
            return Ok(Some(own));
        }
        let mut model = for_cohort(&before, cohort, own.parameters.similarity)?;
        model.rules = own.rules.clone();
        model.parameters.scale = own.parameters.scale;
        Ok(Some(model.into()))
    }
}

#[derive(Serialize)]
pub struct ListModelStep<'a> {
    pub files: JobFiles,
    pub evaluated: &'a EvaluatedFiles,
    /// The last period's name, empty without periods.
    pub period: String,
    /// The length of a list where nobody has stated one.
    pub usual_length: usize,
    pub seed: u64,
}

impl Step for ListModelStep<'_> {
    const STAGE: Stage = Stage::Demand;
    type Output = ();

    fn run(self, workspace: &Workspace) -> Result<()> {
        let ((cohort, model), monitor) = (&self.files.open()?, workspace.monitor);
        let learner = ListLearner { cohort, monitor };
        let pretrained = self.evaluated.pretrained.as_ref().map(read_pretrained).transpose()?;
        // A stored model of lists fits only its own similarity, which sets the scores' scale.
        let similarity = model.parameters.similarity;
        let pretrained = pretrained.filter(|x| x.ranking.parameters.similarity == similarity);
        let lists = match pretrained.map(|x| x.lists(monitor)).transpose()?.flatten() {
            Some(lists) => ListModel::clone(&lists),
            None => {
                let evaluated = self.evaluated.read(cohort)?;
                learner.fit(evaluated.as_ref().unwrap_or(model), self.usual_length, self.seed)?
            }
        };
        keep_list_model(workspace.store, &learner.calibrate(model, lists, &self.period)?.into())
    }
}
