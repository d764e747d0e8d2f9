//! `chance`: learns the chance of a yes, and writes the model with it and each student's choosiness.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::cohort::{DECLINED_PAIRS, LISTS, Shard, View};
use crate::format::{WEIGHT_FILES, keep_model, read_model, scoring_files, write_choosiness};
use crate::graph::step::{Job, JobFiles, Step, Workspace};
use crate::{chance::ChanceLearner, error::Result, evaluate::MetricRow, model::RankingModel};
use crate::{cohort::Cohort, monitor::Stage, store::Artifacts};

#[derive(Serialize)]
pub struct ChanceStep {
    pub cohort: Artifacts,
    /// The model that is to be published.
    pub model: Artifacts,
    /// The model that has not seen the held-out students; `None` if `model` came with its chance.
    pub evaluated: Option<Artifacts>,
}

impl Step for ChanceStep {
    const STAGE: Stage = Stage::Chance;
    /// The chance's rows of the metrics.
    type Output = Vec<MetricRow>;

    fn run(
        self,
        workspace @ &Workspace { store, monitor, .. }: &Workspace,
    ) -> Result<Self::Output> {
        let cohort = &Cohort::open(self.cohort.clone())?;
        let (mut shared, mut metrics) = (scoring_files(&self.model), Vec::new());
        if let Some(evaluated) = &self.evaluated {
            let evaluated = &*read_model(&evaluated.store)?;
            let (chance, rows) = ChanceLearner { cohort, evaluated, monitor }.learn()?;
            metrics = rows;
            let model = Arc::unwrap_or_clone(read_model(&self.model.store)?);
            self.model.select(&WEIGHT_FILES).link_into(store)?;
            shared = keep_model(
                store,
                &Arc::new(RankingModel { chance: Some(chance.into()), ..model }),
            )?;
        }
        // A student of a log has their events, from which their choosiness follows at any time.
        if cohort.log().is_none() {
            workspace.map(&ChoosinessJob, JobFiles { cohort: self.cohort, shared })?;
        }
        Ok(metrics)
    }
}

#[derive(Serialize, Deserialize)]
pub struct ChoosinessJob;

impl Job for ChoosinessJob {
    const NAME: &str = "choosiness";
    type Output = ();

    fn reads(&self) -> &'static [&'static str] {
        &[LISTS, DECLINED_PAIRS]
    }

    fn run(&self, files: JobFiles, &Workspace { store, monitor, .. }: &Workspace) -> Result<()> {
        let (cohort, model) = files.open()?;
        let chance = model.chance.as_ref().expect("the model has just been given it");
        let write = |shard: Shard| {
            let values = chance.choosiness_of_all(&shard.students.rows, &shard.verdicts()?);
            write_choosiness(store, &shard, values)
        };
        View::latest(&cohort).map(monitor, write).map(drop)
    }
}
