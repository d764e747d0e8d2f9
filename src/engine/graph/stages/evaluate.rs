//! `evaluate`: measures the model and the baselines against every split's lists.

use std::cell::OnceCell;

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::cohort::{Cohort, LISTS, SLICES, Shard};
use crate::error::{AtPath, Result};
use crate::evaluate::{
    EvaluateOptions, Evaluation, Evaluator, HeldOutHorizons, MetricsReader, OURS, SplitTotals,
    StudentMetrics,
};
use crate::format::{
    STUDENT_METRICS, ScoreTable, ScoreWriter, comparison_columns, read_model, write_student_metrics,
};
use crate::graph::step::{Job, JobFiles, Step, Workspace};
use crate::{monitor::Stage, store::Store, train::TrainSpec};

#[derive(Serialize)]
pub struct EvaluateStep {
    pub files: JobFiles,
    pub job: EvaluateJob,
    /// How many folds there are, and how each one's model is trained.
    pub folds: Option<(u32, TrainSpec)>,
    /// For a log, which of the half-lives gives the baseline `trend`.
    pub trend: Option<usize>,
    /// The metrics that `score` took. They are not in the key, since they change no result.
    #[serde(skip)]
    pub ahead: Option<MetricsAhead>,
}

/// The metrics of `evaluate`, taken while `score` has the same scores at hand.
pub struct MetricsAhead {
    pub folder: TempDir,
    /// The totals stay unset if `score` was found in the cache.
    pub totals: OnceCell<SplitTotals>,
}

impl Step for EvaluateStep {
    const STAGE: Stage = Stage::Evaluate;
    type Output = Evaluation;

    fn run(self, workspace: &Workspace) -> Result<Evaluation> {
        let evaluation = match self.trend {
            Some(trend) => self.by_horizon(trend, workspace)?,
            None => self.by_split(workspace)?,
        };
        workspace.store.write("comparisons.parquet", comparison_columns(&evaluation.rows))?;
        Ok(evaluation)
    }
}

impl EvaluateStep {
    fn by_horizon(&self, trend: usize, workspace: &Workspace) -> Result<Evaluation> {
        let ((cohort, model), options) = (&self.files.open()?, &self.job.options);
        let table = ScoreTable::Backtest(options.cutoffs[options.cutoffs.len() - 1] as usize);
        let writer =
            workspace.details().map(|x| ScoreWriter::new(x, table, model.colleges.set.len()));
        let horizons = HeldOutHorizons { cohort, options, trend, monitor: workspace.monitor };
        horizons.measure(model, &self.job.sink(workspace.details()), writer)
    }

    fn by_split(self, workspace: &Workspace) -> Result<Evaluation> {
        let (files, job) = (&self.files, &self.job);
        let ahead = self.ahead.and_then(|x| Some((x.totals.into_inner()?, x.folder)));
        let mut totals = if let Some((totals, folder)) = ahead {
            let table = STUDENT_METRICS.trim_end_matches('/');
            let (from, to) = (folder.path().join(table), workspace.store.folder.join(table));
            crate::store::rename(&from, &to).or_cannot("create", &to)?;
            totals
        } else {
            let mut parts = workspace.map(job, files.clone())?.into_iter();
            let mut sum = parts.next().expect("there is a part");
            parts.for_each(|part| sum.iter_mut().zip(part).for_each(|(all, x)| all.1.merge(x.1)));
            sum
        };
        let cohort = &Cohort::open(files.cohort.clone())?;
        if let Some((count, spec)) = &self.folds {
            let (model, sink) = (read_model(&files.shared.store)?, job.sink(workspace.details()));
            let training = workspace.training(cohort, spec);
            totals.push(training.cross_validate(*count, &model, &job.options, &sink)?);
        }
        Ok(job.evaluator(cohort).conclude(totals, workspace.monitor))
    }
}

#[derive(Serialize, Deserialize)]
pub struct EvaluateJob {
    pub options: EvaluateOptions,
    pub completions: bool,
    /// The share of the training students who are rated.
    pub training_share: f32,
    pub popularity: Vec<f32>,
}

impl EvaluateJob {
    pub(super) fn evaluator<'a>(&'a self, cohort: &'a Cohort) -> Evaluator<'a> {
        Evaluator::new(OURS, &self.options, cohort.latest_colleges(), self.popularity.clone())
    }

    pub(super) fn sink(
        &self,
        store: Option<&Store>,
    ) -> impl Fn(&Shard, &str, StudentMetrics) -> Result<()> + Sync {
        let measures = self.options.student_measures();
        move |shard, split, metrics| match store {
            Some(store) => write_student_metrics(store, shard, split, metrics, &measures),
            None => Ok(()),
        }
    }
}

impl Job for EvaluateJob {
    const NAME: &str = "evaluate";
    type Output = SplitTotals;

    fn reads(&self) -> &'static [&'static str] {
        &[LISTS, SLICES]
    }

    fn run(&self, files: JobFiles, workspace: &Workspace) -> Result<SplitTotals> {
        let ((cohort, model), sink) = (files.open()?, self.sink(workspace.details()));
        let (evaluator, monitor) = (self.evaluator(&cohort), workspace.monitor);
        let nobody = None::<MetricsReader>;
        Ok(evaluator
            .by_split(
                nobody,
                &model,
                &cohort,
                (self.completions, self.training_share),
                &sink,
                monitor,
            )?
            .0)
    }
}
