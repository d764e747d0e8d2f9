//! Trains a model and measures it, or measures one that is trained already.

use std::path::Path;

use super::{dataset::Dataset, metric::Metric, settings::Settings};
use crate::cohort::{Cohort, KnownMarket, OtherRows, Sources, View, scores_by_id};
use crate::error::{Result, bail};
use crate::evaluate::{
    BASELINES, HeldOutHorizons, Holdout, MetricRow, choose_trend, evaluate_scores,
};
use crate::graph::{Inputs, Plan, table_paths};
use crate::input::Source;
use crate::monitor::{Monitor, Stage};
use crate::trained::{Model, Setup};

/// What [`fit`] returns.
#[non_exhaustive]
pub struct Fit {
    /// The trained model. With `train.refit`, it was trained on every student.
    pub model: Model,
    /// The metrics of the model before any refit, and of the baselines, on each split.
    pub metrics: Vec<Metric>,
    /// Warnings about the input or the settings, such as that a column was left out.
    pub warnings: Vec<String>,
}

/// Trains a model and measures it, without writing a file.
///
/// In [deterministic mode](crate::train::Mode::Deterministic), the model is the one that `matchrank
/// run` gives on the same tables. The model keeps `[demand]`, `[assign]`, `[simulate]` and
/// `[mutual]` for [`Model::run`].
///
/// ```
/// use matchrank::{Dataset, Profile, Settings};
///
/// let settings = Settings::new().set("colleges.label", "name");
/// let fit = matchrank::fit(&Dataset::synthetic(1000, 20, 0), &settings)?;
/// assert!(fit.warnings.is_empty());
/// assert_eq!(fit.model.recommend(&Profile::new().with("interest", "law"), 3)?.len(), 3);
/// # Ok::<(), matchrank::Error>(())
/// ```
pub fn fit(data: &Dataset, settings: &Settings) -> Result<Fit> {
    let settings = &data.added_to(settings);
    let (whole, setup) = (settings.over(&Setup::default())?, &settings.for_cohort()?);
    if !setup.config.preferences.path.is_set() && setup.config.students.path.is_set() {
        bail!("preferences: the table is empty; a fit needs the students' choices");
    }
    settings.perform(|monitor| {
        let stages = |x| {
            [Stage::Train, Stage::Factorize, Stage::Refit, Stage::Chance, Stage::Evaluate]
                .contains(&x)
        };
        let paths = table_paths(&setup.config);
        let mut plan = Plan::in_memory(setup, &stages, monitor);
        plan.journal.manifest.tuned = settings.tune;
        let ingested = plan.ingest(&paths, None, OtherRows::Refused)?;
        let found = plan.run(&ingested, None)?;
        let run = plan.into_run(&ingested.files, &found)?;
        let metrics = found.evaluation.rows.into_iter().map(Metric::of).collect();
        let warnings = run.manifest.warnings.clone();
        Ok(Fit { model: Model::of_fit(run, whole)?, metrics, warnings })
    })
}

impl Model {
    /// Measures the model and the baselines on other tables, or on the same ones.
    ///
    /// `settings` must name the columns, locations, `[features]` and `eligibility.same` as the
    /// fit's did. Their split divides the students, and popularity is counted on its training
    /// students. Nothing is trained, so `[train]` and `evaluate.folds` play no part. Warnings go to
    /// their monitor.
    ///
    /// ```
    /// use matchrank::{Dataset, Settings};
    ///
    /// let model = matchrank::fit(&Dataset::synthetic(300, 20, 0), &Settings::new())?.model;
    /// let others = Dataset::synthetic(500, 20, 0);
    /// let metrics = model.evaluate(&others, &Settings::new().cutoffs([1]))?;
    /// assert!(metrics.iter().any(|x| x.model == "matchrank" && x.metric == "ndcg"));
    /// # Ok::<(), matchrank::Error>(())
    /// ```
    pub fn evaluate(&self, data: &Dataset, settings: &Settings) -> Result<Vec<Metric>> {
        let mut setup = data.added_to(settings).for_cohort()?;
        (setup.config.train.refit, setup.config.evaluate.folds) = (false, None);
        setup.config.score.similarity = self.ranking.parameters.similarity;
        settings.perform(|monitor| {
            let stages = |x| [Stage::Factorize, Stage::Evaluate].contains(&x);
            let paths = table_paths(&setup.config);
            let mut plan = Plan::in_memory(&setup, &stages, monitor);
            let ingested = plan.ingest(&paths, Some(self.clone()), OtherRows::Refused)?;
            Ok(plan.run(&ingested, None)?.evaluation.rows.into_iter().map(Metric::of).collect())
        })
    }
}

/// The name that the column `model` of the metrics gives to the table of scores at `path`.
#[doc(hidden)]
pub fn scores_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.split('.').next().unwrap_or_default();
    let is_unfit = stem.is_empty() || stem.contains('*') || BASELINES.contains(&stem);
    if is_unfit { "scores" } else { stem }.to_owned()
}

/// Measures a table of anyone's scores on the cohort of `setup`, whose settings must be checked.
#[doc(hidden)]
pub fn evaluate_table(
    setup: &Setup,
    scores: Box<dyn Source>,
    monitor: &Monitor,
) -> Result<Vec<MetricRow>> {
    let (config, table) = (&setup.config, scores.name().to_owned());
    let name = scores_name(table.as_ref());
    let metrics = match config.is_log() {
        true => measure_on_log(&name, setup, scores, monitor)?,
        false => measure_on_lists(&name, setup, scores, monitor)?,
    };
    if metrics.is_empty() {
        bail!("{table}: no student has both a score and a list; check the ids");
    }
    Ok(metrics)
}

/// The scores are taken to be those of the cut of the test.
fn measure_on_log(
    name: &str,
    setup: &Setup,
    scores: Box<dyn Source>,
    monitor: &Monitor,
) -> Result<Vec<MetricRow>> {
    let (paths, options) = (table_paths(&setup.config), &setup.config.evaluate);
    let mut plan = Plan::in_memory(setup, &|_| false, monitor);
    let cohort = &Cohort::open(plan.ingest(&paths, None, OtherRows::Refused)?.files)?;
    let scores =
        scores_by_id(scores, KnownMarket::of(cohort)?, (&setup.config.roles(), None), monitor)?;
    let (trend, _) = choose_trend(&Holdout::of(&View::all(cohort), options.levels)?);
    HeldOutHorizons { cohort, options, trend, monitor }.measure_scores(name, &scores)
}

fn measure_on_lists(
    name: &str,
    setup @ Setup { config, .. }: &Setup,
    scores: Box<dyn Source>,
    monitor: &Monitor,
) -> Result<Vec<MetricRow>> {
    let wanted =
        |name: &str| ["students", "colleges", "preferences", "eligibility"].contains(&name);
    let sources = Inputs::open(setup, &table_paths(config), wanted)?.sources();
    let sources = Sources { scores: Some(scores), ..sources };
    evaluate_scores(name, &sources, &config.roles(), &config.evaluate, monitor)
}
