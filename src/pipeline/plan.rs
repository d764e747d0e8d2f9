//! The order of the stages, and each one's parameters, on one machine or on many.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use super::inputs::{Inputs, OTHER_SIDE, SCENARIO, table_paths};
use super::{cache::Cache, executor::Executor, previous::warm_start};
use super::{results::Results, workspace::StageOutput};
use crate::cohort::{CAPACITIES, Cohort, LABELS, SCORING_RULES, SLICES, Split, published_tables};
use crate::error::{Result, bail};
use crate::format::{EVALUATED, FactorsRecord, MODEL, StoredRun, TrainingRecord};
use crate::pipeline::cluster::Driver;
use crate::pipeline::stages::{
    EvaluateJob, EvaluateStep, FactorizeStep, IngestStep, MetricsAhead, PRETRAINED, PairsJob,
    PairsStep, RefitStep, ReportStep, ScoreStep, TrainOutput, TrainStep,
};
use crate::report::{Notes, ReportData, drift_since};
use crate::{monitor::Stage, settings::Config, store::Artifacts};

/// The stages that `config` asks for, up to `last`.
pub fn planned_stages(config: &Config, last: Stage) -> Vec<Stage> {
    let (trains, refits) = (config.model.is_none(), config.train.refit);
    let mut stages = vec![
        (Stage::Ingest, true),
        (Stage::Pairs, trains),
        (Stage::Train, trains),
        (Stage::Factorize, true),
        (Stage::Evaluate, true),
        (Stage::Refit, refits),
        (Stage::Demand, config.demand.is_some()),
        (Stage::Assign, config.assign.is_some()),
        (Stage::Simulate, config.simulate.is_some()),
        (Stage::Report, true),
        (Stage::Publish, true),
    ];
    // With a refit the scores come later, since they are the refitted model's.
    let at = if refits { 6 } else { 4 };
    stages.splice(at..at, [(Stage::Score, true), (Stage::Mutual, config.mutual.is_some())]);
    stages.truncate(1 + stages.iter().position(|stage| stage.0 == last).expect("all are there"));
    stages.into_iter().filter(|stage| stage.1).map(|stage| stage.0).collect()
}

fn evaluate_step(config: &Config, results: &Results) -> EvaluateStep {
    let (options, completions) = (config.evaluate.clone(), config.score.completions);
    let spec = results.trained.as_ref().map(|x| config.settled_spec(&x.value.summary));
    let (folds, popularity) = (options.folds.zip(spec), results.factors.popularity.clone());
    let files = results.with_model(&Split::ALL, &[SLICES], &results.evaluated);
    EvaluateStep {
        files,
        job: EvaluateJob { options, completions, popularity },
        folds,
        ahead: None,
    }
}

pub struct Plan<'a> {
    pub config: &'a Config,
    pub cache: Cache<'a>,
    pub executor: Executor<'a>,
    /// The run that was published when this one began. The error is its damage.
    pub published: Option<Result<StoredRun>>,
    /// Whether the score matrix is to be written here, so that a full disk should stop a training.
    pub will_score: bool,
    /// Whether the model that is scored here is then evaluated, so that one pass can serve both.
    pub evaluates_after_score: bool,
    pub results: Results,
}

impl Plan<'_> {
    /// Runs any stage before `publish`.
    pub fn run_stage(&mut self, stage: Stage) -> Result<()> {
        let Self { config, cache, executor, published, results, .. } = self;
        let cells = cache.manifest.cohort.as_ref().map(|x| x.students * x.colleges);
        let (root, cells) = (cache.root.clone(), cells.filter(|_| self.will_score));
        let check_room = || cells.map_or(Ok(()), |cells| config.score.check_room(&root, cells));

        let training = results.trained.as_ref().map(|trained| &trained.value);
        let written = match stage {
            Stage::Ingest => self.ingest()?,
            Stage::Pairs => {
                let job = PairsJob { options: config.pairs, seed: config.seed };
                let step = PairsStep { cohort: results.cohort(&[Split::Train], &[]), job };
                let output = cache.run(step, executor, check_room)?;
                (cache.manifest.pairs, results.pairs) =
                    (Some(output.value.into()), output.files.clone());
                output.files
            }
            Stage::Train => {
                let (tune, today) = (cache.manifest.tuned, cache.manifest.clone());
                let published = published.as_ref().filter(|_| config.train.warm_start && !tune);
                let start = published.map(|x| Box::new(move |y: &_| warm_start(y, &today, x)) as _);
                // A race makes the pairs of its own sample, since a cluster's driver has none.
                let splits = [Split::Validation, Split::Train];
                let splits = &splits[..1 + usize::from(config.train.is_auto())];
                let (cohort, pairs) = (results.cohort(splits, &[]), results.pairs.clone());
                let step = TrainStep { cohort, pairs, spec: config.train_spec(), tune, start };
                let output = cache.run(step, executor, check_room)?;
                let TrainOutput { summary, started_from, race, .. } = &output.value;
                let race = Some(race.iter().cloned().map(Into::into).collect());
                let (fit, started_from) = (summary.clone().into(), started_from.clone());
                cache.manifest.training = Some(TrainingRecord { fit, started_from, race });
                results.trained.insert(output).files.clone()
            }
            Stage::Factorize => {
                let weights = results.trained.as_ref().map(|x| x.files.select(&[MODEL]));
                let trained =
                    weights.or(results.ingested.within(PRETRAINED)).expect("one or the other");
                let cohort = results.cohort(&[Split::Train, Split::Validation], &[SCORING_RULES]);
                let step = FactorizeStep { cohort, trained, options: config.factor_options() };
                let StageOutput { files, value, .. } = cache.run(step, executor, || Ok(()))?;
                let (dimensions, rank) =
                    (value.dimensions, value.spectrum.len().max(value.dimensions));
                cache.manifest.factors = Some(FactorsRecord { dimensions, rank });
                cache.manifest.validation = value.validation.map(Into::into);
                results.evaluated = files.select(&[MODEL]);
                (results.model, results.factors) = (files.clone(), value);
                files
            }
            Stage::Score => {
                let splits = if config.score.completions { &Split::ALL[..] } else { &[] };
                let files = results.with_model(splits, &[], &results.model);
                let mut next = evaluate_step(config, results);
                if self.evaluates_after_score
                    && let Some(folder) = cache.folder_ahead(&next)?
                {
                    next.ahead = Some(MetricsAhead { folder, totals: None });
                }
                let evaluation = next.ahead.is_some().then_some(&mut next);
                let step = ScoreStep { files, options: &config.score, evaluation };
                let output = cache.run(step, executor, || Ok(()))?;
                results.metrics_ahead = next.ahead;
                cache.manifest.scoring = Some(output.value);
                output.files
            }
            Stage::Evaluate => {
                let step = EvaluateStep {
                    ahead: results.metrics_ahead.take(),
                    ..evaluate_step(config, results)
                };
                let output = cache.run(step, executor, || Ok(()))?;
                results.evaluation = output.value;
                output.files
            }
            Stage::Refit => {
                let TrainOutput { summary, started_from, .. } =
                    training.expect("a training came first");
                let step = RefitStep {
                    cohort: results.cohort(&Split::ALL, &[]),
                    evaluated: results.evaluated.clone(),
                    spec: config.settled_spec(summary),
                    epochs: NonZeroU32::new(summary.best_epoch).filter(|_| started_from.is_none()),
                };
                let files = cache.run(step, executor, || Ok(()))?.files;
                results.add(&results.evaluated.clone(), EVALUATED);
                results.model = files.clone();
                files
            }
            Stage::Mutual => self.mutual()?,
            Stage::Demand | Stage::Assign | Stage::Simulate => self.market(stage)?,
            Stage::Report => {
                let located = [&config.students.location, &config.colleges.location];
                let data = ReportData {
                    options: &config.evaluate,
                    evaluation: &results.evaluation,
                    history: training.map_or(&[], |training| &training.history),
                    factors: &results.factors,
                    mutual: results.mutual.as_ref().map(|x| (x, config.score.top_k.get())),
                    forecast: results.forecast.as_ref(),
                    placements: results.placements.as_ref(),
                    simulation: results.simulation.as_ref(),
                    coordinates: located.into_iter().flatten().flatten().collect(),
                    notes: Notes::of(&cache.manifest),
                };
                let files =
                    results.with_model(&Split::ALL, &[LABELS, CAPACITIES], &results.evaluated);
                cache.run(ReportStep { files, data }, executor, || Ok(()))?.files
            }
            Stage::Publish => unreachable!("it is not cached"),
        };
        self.results.add(&written, "");
        self.results.files.extend(self.executor.cluster.iter().flat_map(Driver::run_files));
        Ok(())
    }

    /// Returns the stage's files that join the run.
    fn ingest(&mut self) -> Result<Artifacts> {
        let Self { config, cache, executor, .. } = self;
        let sample = executor.cluster.as_ref().and_then(|driver| driver.tables.sample.clone());
        let paths = sample.unwrap_or_else(|| table_paths(config));
        // A begun run reads its inputs again only if the cache has lost them.
        let opened = cache.earlier.is_empty().then(|| Inputs::open(config, &paths)).transpose()?;
        let mut known = cache.manifest.inputs.clone();
        let [of_scenarios, of_other_side] = [SCENARIO, OTHER_SIDE]
            .map(|x| BTreeMap::from_iter(known.extract_if(.., |name, _| name.starts_with(x))));
        let step = IngestStep {
            fingerprints: opened.as_ref().map_or(known, |x| x.fingerprints.clone()),
            roles: config.roles(),
            inputs: Box::new(|| opened.map_or_else(|| Inputs::open(config, &paths), Ok)),
        };
        let StageOutput { files, value: (summary, inputs), .. } =
            cache.run(step, executor, || Ok(()))?;
        (cache.manifest.cohort, cache.manifest.inputs) = (Some((&summary).into()), inputs);
        (cache.manifest.table_stats, cache.manifest.spellings) =
            (summary.stats.into(), summary.spellings);
        config.evaluate.check_size(summary.fitted.slice_rules.iter().map(|x| x.slices()).sum())?;
        let is_gated = config.gate_options().is_some() && config.model.is_none();
        if is_gated && !Cohort::open(files.clone())?.has_validation {
            bail!("[gate] needs validation students with lists; check [split], or remove [gate]");
        }
        match &self.published {
            Some(Ok(run)) => {
                let drift = drift_since(&cache.manifest.table_stats, &run.manifest);
                for change in &drift.large {
                    cache.warn(format!("drift since the published run: {change}"));
                }
                cache.manifest.drift = Some(drift);
            }
            Some(Err(cause)) => cache.warn(format!("the published run is damaged: {cause}")),
            None => {}
        }
        self.results.ingested = files.clone();
        if !config.scenarios().is_empty() {
            self.read_scenarios(&summary.fitted, of_scenarios)?;
        }
        self.read_other_side(of_other_side)?;
        // On a cluster these are the driver's own, and the tasks have written the run's.
        Ok(published_tables(&files).filter(|_| self.executor.cluster.is_none()))
    }
}
