//! `evaluate`: measures the model and the baselines against every split's lists.

use std::path::Path;

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::cohort::{Cohort, LISTS, SLICES, Shard};
use crate::error::{AtPath, Result};
use crate::evaluate::{EvaluateOptions, Evaluation, Evaluator, OURS, SplitTotals, StudentMetrics};
use crate::format::{STUDENT_METRICS, read_model, write_comparisons, write_student_metrics};
use crate::monitor::{Monitor, Stage};
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::workspace::{Job, JobFiles, Workspace};
use crate::{model::Model, score::ScoreReader, train::TrainSpec};

#[derive(Serialize)]
pub struct EvaluateStep {
    pub files: JobFiles,
    pub job: EvaluateJob,
    /// How many folds there are, and how each one's model is trained.
    pub folds: Option<(u32, TrainSpec)>,
    /// Left out of the key, since it changes only when the work is done.
    #[serde(skip)]
    pub ahead: Option<MetricsAhead>,
}

/// The step's metrics, taken while `score` has the same scores at hand.
pub struct MetricsAhead {
    pub folder: TempDir,
    /// None if `score` was up to date.
    pub totals: Option<SplitTotals>,
}

impl EvaluateStep {
    /// Fills in `ahead`, in one pass with the reader `beside`.
    pub(super) fn measure_beside<R: ScoreReader>(
        &mut self,
        (cohort, model): (&Cohort, &Model),
        beside: R,
        monitor: &Monitor,
    ) -> Result<R> {
        let (job, ahead) = (&self.job, self.ahead.as_mut().expect("it has a folder"));
        let (evaluator, sink) = (job.evaluator(cohort), job.sink(ahead.folder.path()));
        let (totals, beside) =
            evaluator.by_split_beside(beside, model, cohort, job.completions, &sink, monitor)?;
        drop(sink);
        ahead.totals = Some(totals);
        Ok(beside)
    }
}

impl Step for EvaluateStep {
    const STAGE: Stage = Stage::Evaluate;
    type Output = Evaluation;

    fn run(self, workspace: &Workspace, executor: &Executor) -> Result<Evaluation> {
        let (files, job) = (&self.files, &self.job);
        let mut parts = match self.ahead {
            Some(MetricsAhead { folder, totals: Some(totals) }) => {
                let [from, to] = [folder.path(), workspace.folder]
                    .map(|x| x.join(STUDENT_METRICS.trim_end_matches('/')));
                std::fs::rename(from, &to).or_cannot("create", &to)?;
                vec![totals]
            }
            _ => executor.map(job, files.clone(), workspace)?,
        }
        .into_iter();
        let mut totals = parts.next().expect("there is a part");
        parts.for_each(|part| totals.iter_mut().zip(part).for_each(|(all, x)| all.1.merge(x.1)));
        let cohort = &Cohort::open(files.cohort.clone())?;
        if let Some((count, spec)) = &self.folds {
            let (model, sink) = (read_model(&files.shared)?, job.sink(workspace.folder));
            let training = workspace.training(cohort, spec);
            totals.push(training.cross_validate(*count, &model, &job.options, &sink)?);
        }
        let evaluation = job.evaluator(cohort).conclude(totals, workspace.monitor);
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
    const READS: &[&str] = &[LISTS, SLICES];
    type Output = SplitTotals;

    fn run(&self, files: JobFiles, workspace: &Workspace) -> Result<SplitTotals> {
        let ((cohort, model), sink) = (files.open()?, self.sink(workspace.folder));
        let evaluator = self.evaluator(&cohort);
        evaluator.by_split(&model, &cohort, self.completions, &sink, workspace.monitor)
    }
}
