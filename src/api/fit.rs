//! Fits and evaluates in memory, by the code that a pipeline's stages call.

use std::num::NonZeroU32;
use std::time::Instant;

use super::{dataset::Dataset, metric::Metric, settings::Settings};
use crate::cohort::{Cohort, Fitted, IngestSummary, Roles, Sources, View, ingest};
use crate::error::bail;
use crate::evaluate::{Evaluator, ListStats, MetricRow, OURS, Totals};
use crate::monitor::{Event, Monitor, Stage, Warning, on_threads};
use crate::store::{MemoryStore, Spill};
use crate::train::{FactorOptions, Factorizer, Trained, Training, TrainingSet};
use crate::{error::Result, model::Model, settings::Config};

/// What [`fit`] returns.
#[non_exhaustive]
pub struct Fit {
    /// The trained model. With `train.refit`, it has seen every student.
    pub model: Model,
    /// Those of the model before any refit, and of the baselines, on each split.
    pub metrics: Vec<Metric>,
    /// What deserves a look, such as a column that was left out.
    pub warnings: Vec<String>,
}

/// Trains a model and measures it, without writing a file.
///
/// In [deterministic mode](crate::Mode::Deterministic), the model is the one that `matchrank run`
/// gives on the same tables.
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
    let config = &settings.config()?;
    on_threads(settings.threads, || {
        let mut stages = Stages::new(&settings.monitor);
        let FitParts { model, refitted, metrics, .. } =
            fit_sources(&data.sources(), config, settings.tune, &mut stages)?;
        let metrics = metrics.into_iter().map(Metric::of).collect();
        Ok(Fit { model: refitted.unwrap_or(model), metrics, warnings: stages.warnings })
    })
}

pub struct FitParts {
    pub cohort: Cohort,
    /// The last period's name, empty without periods.
    pub period: String,
    pub model: Model,
    pub refitted: Option<Model>,
    pub metrics: Vec<MetricRow>,
}

pub fn fit_sources(
    sources: &Sources,
    config: &Config,
    tune: bool,
    stages: &mut Stages,
) -> Result<FitParts> {
    let (encoded, IngestSummary { period, .. }) = stages.ingest(sources, &config.roles(), None)?;
    let cohort = &encoded;
    let (students, spec) = (View::training(cohort), &config.train_spec());
    let Trained { weights, summary, .. } = stages.run(Stage::Train, |monitor| {
        config.pairs.count(&students, &Monitor::new())?;
        let data = TrainingSet::of_lists(students.clone(), config.pairs, config.seed)?;
        let training = Training { cohort, spec, checkpoints: None, monitor };
        if tune { Ok(training.tune(&data)?.1) } else { Ok(training.fit(&data, None)?.0) }
    })?;
    let (model, factors) = stages.run(Stage::Factorize, |monitor| {
        let stats = ListStats::of(&students, config.evaluate.levels)?;
        Factorizer { cohort, options: config.factor_options(), monitor }.factorize(weights, stats)
    })?;
    let spec = &config.settled_spec(&summary);
    let metrics = stages.run(Stage::Evaluate, |monitor| {
        let training = Training { cohort, spec, checkpoints: None, monitor };
        let validate =
            |count| training.cross_validate(count, &model, &config.evaluate, &|_, _, _| Ok(()));
        let folds = config.evaluate.folds.map(validate);
        measure(&model, cohort, config, factors.popularity, folds.transpose()?, monitor)
    })?;
    let refit = |monitor: &_| {
        let training = Training { cohort, spec, checkpoints: None, monitor };
        training.refit(&model, NonZeroU32::new(summary.best_epoch))
    };
    let refitted = config.train.refit.then(|| stages.run(Stage::Refit, refit)).transpose()?;
    Ok(FitParts { cohort: encoded, period, model, refitted, metrics })
}

impl Model {
    /// Measures the model and the baselines on other tables, or on the same ones.
    ///
    /// `settings` must name the columns, locations, `[features]` and `eligibility.same` as the
    /// fit's did. Their split divides the students, and popularity is counted on its training
    /// students. Nothing is trained, so `[train]` and `evaluate.folds` play no part. Warnings go to
    /// their monitor. A model that was trained with `features.table` is refused.
    ///
    /// ```
    /// use matchrank::{Dataset, Settings};
    ///
    /// let model = matchrank::fit(&Dataset::synthetic(300, 20, 0), &Settings::new())?.model;
    /// let metrics = model.evaluate(&Dataset::synthetic(500, 20, 0), &Settings::new().cutoffs([1]))?;
    /// assert!(metrics.iter().any(|x| x.model == "matchrank" && x.metric == "ndcg"));
    /// # Ok::<(), matchrank::Error>(())
    /// ```
    pub fn evaluate(&self, data: &Dataset, settings: &Settings) -> Result<Vec<Metric>> {
        if self.encoders().pairs.table.is_some() {
            bail!(
                "the model needs its `features.table`; evaluate it in a pipeline, by the key `model`"
            );
        }
        let config = &settings.config()?;
        on_threads(settings.threads, || {
            let mut stages = Stages::new(&settings.monitor);
            let (sources, mut roles) = (data.sources(), config.roles());
            let fitted = self.fitted_for(&sources, &mut roles)?;
            let cohort = &stages.ingest(&sources, &roles, Some(&fitted))?.0;
            stages.run(Stage::Evaluate, |monitor| {
                let stats = ListStats::of(&View::training(cohort), config.evaluate.levels)?;
                let similarity = self.parameters.similarity;
                let options = FactorOptions { similarity, ..config.factor_options() };
                let (model, factors) =
                    Factorizer { cohort, options, monitor }.pretrained(self, &stats)?;
                let rows = measure(&model, cohort, config, factors.popularity, None, monitor)?;
                Ok(rows.into_iter().map(Metric::of).collect())
            })
        })
    }
}

fn measure(
    model: &Model,
    cohort: &Cohort,
    config: &Config,
    popularity: Vec<f32>,
    folds: Option<(String, Totals)>,
    monitor: &Monitor,
) -> Result<Vec<MetricRow>> {
    let evaluator = Evaluator::new(OURS, &config.evaluate, cohort.latest_colleges(), popularity);
    let mut totals =
        evaluator.by_split(model, cohort, config.score.completions, &|_, _, _| Ok(()), monitor)?;
    totals.extend(folds);
    Ok(evaluator.conclude(totals, monitor).rows)
}

/// Tells the monitor of each stage, and keeps the warnings.
pub struct Stages<'a> {
    monitor: &'a Monitor,
    warnings: Vec<String>,
}

impl<'a> Stages<'a> {
    pub fn new(monitor: &'a Monitor) -> Self {
        Self { monitor, warnings: Vec::new() }
    }

    /// Checks and encodes the tables, with encoders that are `fitted` already or are fitted now.
    pub fn ingest(
        &mut self,
        sources: &Sources,
        roles: &Roles,
        fitted: Option<&Fitted>,
    ) -> Result<(Cohort, IngestSummary)> {
        self.run(Stage::Ingest, |monitor| {
            let store = MemoryStore::default();
            let summary = ingest(sources, roles, fitted, Spill::Memory, &store, monitor)?;
            Ok((Cohort::open(store)?, summary))
        })
    }

    pub fn run<T>(&mut self, stage: Stage, work: impl FnOnce(&Monitor) -> Result<T>) -> Result<T> {
        self.monitor.check_cancelled()?;
        self.monitor.emit(Event::Started(stage));
        let started = Instant::now();
        let (outcome, warnings) = self.monitor.with_warnings(work);
        for warning in warnings.iter().map(Warning::to_string) {
            self.monitor.emit(Event::Warning(&warning));
            self.warnings.push(warning);
        }
        let seconds = started.elapsed().as_secs_f64();
        outcome.inspect(|_| self.monitor.emit(Event::Finished { stage, seconds, cached: false }))
    }
}
