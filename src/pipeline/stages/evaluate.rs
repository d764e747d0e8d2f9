//! `evaluate`: measures the model and the baselines against every split's lists.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::cohort::{Cohort, Shard};
use crate::error::Result;
use crate::evaluate::{
    CROSS_VALIDATION, EvaluateOptions, Evaluation, Evaluator, OURS, SplitTotals, StudentMetrics,
};
use crate::format::{read_model, write_comparisons, write_student_metrics};
use crate::monitor::Stage;
use crate::pairs::PairOptions;
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::workspace::{Job, Workspace};
use crate::store::Artifacts;
use crate::train::{TrainSpec, Training};

#[derive(Serialize)]
pub struct EvaluateStep {
    pub cohort: Artifacts,
    pub model: Artifacts,
    pub job: EvaluateJob,
    /// How many folds there are, and how each one's model is trained.
    pub folds: Option<(u32, PairOptions, TrainSpec)>,
}

impl Step for EvaluateStep {
    const STAGE: Stage = Stage::Evaluate;
    type Output = Evaluation;

    fn run(self, workspace: &Workspace, executor: &Executor) -> Result<Evaluation> {
        let Self { model, job, .. } = &self;
        let mut parts = executor.map(job, &self.cohort, model, workspace)?.into_iter();
        let mut totals = parts.next().expect("there is a part");
        parts.for_each(|part| totals.iter_mut().zip(part).for_each(|(all, x)| all.1.merge(x.1)));
        let (cohort, monitor) = (&Cohort::open(self.cohort.clone())?, workspace.monitor);
        if let Some((count, pairs, spec)) = &self.folds {
            let training =
                Training { cohort, spec, checkpoints: Some(&workspace.checkpoints), monitor };
            let folds = training.cross_validate(
                *count,
                *pairs,
                &read_model(model)?,
                &job.options,
                &job.sink(workspace.folder),
            )?;
            totals.push((CROSS_VALIDATION.to_owned(), folds));
        }
        let evaluation = job.evaluator(cohort).conclude(totals, monitor);
        write_comparisons(&workspace.folder.join("comparisons.parquet"), &evaluation.rows)?;
        Ok(evaluation)
    }
}

#[derive(Serialize, Deserialize)]
pub struct EvaluateJob {
    pub options: EvaluateOptions,
    pub completions: bool,
    pub popularity: Vec<f32>,
}

impl EvaluateJob {
    fn evaluator<'a>(&'a self, cohort: &'a Cohort) -> Evaluator<'a> {
        Evaluator::new(OURS, &self.options, cohort.latest_colleges(), self.popularity.clone())
    }

    fn sink(&self, folder: &Path) -> impl Fn(&Shard, &str, StudentMetrics) -> Result<()> + Sync {
        let measures = self.options.student_measures();
        move |shard, split, metrics| write_student_metrics(folder, shard, split, metrics, &measures)
    }
}

impl Job for EvaluateJob {
    const NAME: &str = "evaluate";
    type Output = SplitTotals;

    fn run(
        &self,
        cohort: Artifacts,
        model: &Artifacts,
        workspace: &Workspace,
    ) -> Result<SplitTotals> {
        let (cohort, model, sink) =
            (Cohort::open(cohort)?, read_model(model)?, self.sink(workspace.folder));
        self.evaluator(&cohort).by_split(
            &model,
            &cohort,
            self.completions,
            &sink,
            workspace.monitor,
        )
    }
}
