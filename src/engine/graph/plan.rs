//! The order of the stages and their parameters, for work in memory, on one machine and on many.

use std::num::NonZeroU32;

use tempfile::TempDir;

use super::inputs::{Inputs, PinnedInputs, SWAPPED, TablePaths};
use super::journal::Journal;
use super::stages::*;
use super::step::{JobFiles, StageOutput, Step};
use crate::cohort::{
    CAPACITIES, Cohort, DECLINED_PAIRS, EARLIER_MARKETS, LABELS, OtherRows, PRIORITIES, PROFILES,
    RULE_COLUMNS, Roles, SCORING_RULES, SLICES, Split, TableKeys, lists_table,
};
use crate::format::{EVALUATED, FactorsRecord, MODEL, TrainingRecord, scoring_files};
use crate::market::{Forecast, MutualSummary, Placements, Simulation, draws_any_list};
use crate::settings::{Config, OTHER_SIDE, SCENARIO};
use crate::store::{Artifacts, Fingerprints};
use crate::train::{Epoch, FactorSummary};
use crate::trained::{Model, Setup};
use crate::{
    error::Result, error::bail, evaluate::Evaluation, evaluate::MetricRow, input::Location,
    monitor::Stage,
};
use crate::{evaluate::rated_share, monitor::Event};

/// The tables of a cohort that giving out its seats reads.
const FOR_SEATS: [&str; 4] = [CAPACITIES, LABELS, PRIORITIES, RULE_COLUMNS];

/// The stages that give out the seats from stated lists, with no model.
pub const SEATS_ALONE: [Stage; 4] = [Stage::Ingest, Stage::Assign, Stage::Report, Stage::Publish];

/// Decides where a step works, and whether it has to work at all.
pub trait Runner {
    /// Whether steps are cached, and so need their inputs' fingerprints.
    const HAS_CACHE: bool;

    /// Runs a step that is part of `stage`. Also returns whether its result came from the cache.
    fn run<S: Step>(
        &mut self,
        step: S,
        stage: Stage,
        journal: &mut Journal,
    ) -> Result<(StageOutput<S::Output>, bool)>;

    /// A scratch folder in which `score` can take the metrics of `step`, if that saves a pass.
    fn folder_ahead(&self, _step: &EvaluateStep) -> Result<Option<TempDir>> {
        Ok(None)
    }
}

pub struct Plan<'a, R> {
    setup: &'a Setup,
    pub config: &'a Config,
    /// Whether the caller wants a stage. It runs only if the settings ask for it too.
    wants: &'a dyn Fn(Stage) -> bool,
    pub runner: R,
    pub journal: Journal<'a>,
    /// The run's files, each set with its subfolder in the run. Later files replace earlier ones.
    pub outputs: Vec<(&'static str, Artifacts)>,
}

/// The checked inputs.
pub struct Ingested {
    pub files: Artifacts,
    scenarios: Artifacts,
    other_side: Artifacts,
    has_declined: bool,
}

/// What the stages found. A stage that did not run leaves its part empty.
#[derive(Default, serde::Serialize)]
pub struct Findings {
    /// The files of the model that the metrics measure. `model` differs from it after a refit.
    #[serde(skip)]
    pub evaluated: Artifacts,
    #[serde(skip)]
    model: Artifacts,
    pub history: Vec<Epoch>,
    pub factors: FactorSummary,
    pub evaluation: Evaluation,
    pub mutual: Option<MutualSummary>,
    pub forecast: Option<Forecast>,
    pub placements: Option<Placements>,
    pub simulation: Option<Simulation>,
}

impl Ingested {
    /// The profiles, the lists of `splits`, and the `other` tables. No step that shapes the
    /// evaluated model is given the test students' lists, so a change in those retrains nothing.
    fn cohort(&self, splits: &[Split], other: &[&str]) -> Artifacts {
        let lists = Vec::from_iter(splits.iter().map(|&split| lists_table(split)));
        self.files.select(&[&PROFILES, &lists[..], other].concat())
    }

    /// The files that `cohort` selects, together with the scoring files of `model`.
    pub fn with_model(&self, splits: &[Split], other: &[&str], model: &Artifacts) -> JobFiles {
        JobFiles { cohort: self.cohort(splits, other), shared: scoring_files(model) }
    }
}

impl<'a, R: Runner> Plan<'a, R> {
    pub fn new(
        setup: &'a Setup,
        runner: R,
        journal: Journal<'a>,
        wants: &'a dyn Fn(Stage) -> bool,
    ) -> Self {
        Self { setup, config: &setup.config, wants, runner, journal, outputs: Vec::new() }
    }

    /// Whether the seats are wanted, and no model.
    pub fn has_no_model(&self) -> bool {
        (self.wants)(Stage::Assign) && !(self.wants)(Stage::Factorize)
    }

    /// Runs a step whose time counts as part of `stage`.
    fn prepare<S: Step>(
        &mut self,
        stage: Stage,
        step: S,
    ) -> Result<(StageOutput<S::Output>, bool)> {
        self.journal.start(stage)?;
        let (output, cached) = self.runner.run(step, stage, &mut self.journal)?;
        output.warnings.iter().for_each(|warning| self.journal.warn(warning.to_string()));
        Ok((output, cached))
    }

    /// Runs a whole stage, and adds its files to the run.
    pub fn stage<S: Step>(&mut self, step: S) -> Result<StageOutput<S::Output>> {
        let (output, cached) = self.prepare(S::STAGE, step)?;
        self.journal.finish(S::STAGE, cached);
        self.outputs.push(("", output.files.clone()));
        Ok(output)
    }

    /// The inputs whose names are `wanted`. A begun run keeps to those that it began with.
    fn pin(
        &mut self,
        paths: &'a TablePaths,
        wanted: fn(&str) -> bool,
        model: Option<Model>,
    ) -> Result<PinnedInputs<'a>> {
        let setup = self.setup;
        let open = move || {
            Inputs::open(setup, paths, wanted).map(|x| Inputs { model: model.or(x.model), ..x })
        };
        if !self.journal.earlier.is_empty() {
            let mut known = self.journal.manifest.inputs.clone();
            known.retain(|name, _| wanted(name));
            let fingerprints = known.clone();
            // The inputs are read again only if the cache has lost the step.
            let open_unchanged = move || {
                let inputs = open()?;
                if inputs.fingerprints()? != known {
                    bail!(
                        "the inputs have changed since this run began, and the cache no longer holds what it \
                         saw; start again with a new --run-id"
                    );
                }
                Ok(inputs)
            };
            return Ok(PinnedInputs { fingerprints, open: Box::new(open_unchanged) });
        }
        let inputs = open()?;
        let fingerprints = if R::HAS_CACHE { inputs.fingerprints()? } else { Fingerprints::new() };
        self.journal.manifest.inputs.extend(fingerprints.clone());
        Ok(PinnedInputs { fingerprints, open: Box::new(|| Ok(inputs)) })
    }

    /// Checks and encodes every input, so that a fault in one costs no training. If `model` is
    /// given, here or in the settings, nothing will be trained.
    pub fn ingest(
        &mut self,
        paths: &'a TablePaths,
        model: Option<Model>,
        other_rows: OtherRows,
    ) -> Result<Ingested> {
        let config = self.config;
        let is_of_cohort = |name: &str| !name.starts_with(SCENARIO) && name != OTHER_SIDE;
        let inputs = self.pin(paths, is_of_cohort, model)?;
        let roles = Roles { has_no_features: self.has_no_model(), ..config.roles() };
        let step = IngestStep { inputs, roles, other_rows };
        let (StageOutput { files, value: (summary, inputs), .. }, cached) =
            self.prepare(Stage::Ingest, step)?;
        let manifest = &mut self.journal.manifest;
        manifest.inputs.retain(|name, _| !is_of_cohort(name));
        manifest.inputs.extend(inputs);
        manifest.cohort = Some((&summary).into());
        (manifest.table_stats, manifest.spellings) = (summary.stats.into(), summary.spellings);
        config.evaluate.check_size(summary.fitted.slice_rules.iter().map(|x| x.slices()).sum())?;

        let mut ingested = Ingested {
            files,
            scenarios: Artifacts::default(),
            other_side: Artifacts::default(),
            has_declined: summary.has_declined,
        };
        let rules = &config.seat_rules();
        if !config.scenarios().is_empty() || rules.promises_seats() {
            let recipe = config.recipe();
            let step = ScenariosStep {
                cohort: ingested.cohort(&Split::ALL, &FOR_SEATS),
                roles: config.roles(),
                fitted: &summary.fitted,
                rules,
                scenarios: recipe.scenarios(),
                inputs: self.pin(paths, |name| name.starts_with(SCENARIO), None)?,
            };
            ingested.scenarios = self.prepare(Stage::Ingest, step)?.0.files;
        }
        if let Some(section) = &config.mutual {
            let step = OtherSideStep {
                cohort: ingested.cohort(&Split::ALL, &[LABELS]),
                roles: config.roles(),
                keys: TableKeys { path: Location::Unset, ..section.other.0.clone() },
                inputs: self.pin(paths, |name| name == OTHER_SIDE || name == "students", None)?,
            };
            ingested.other_side = self.prepare(Stage::Ingest, step)?.0.files;
        }
        self.journal.finish(Stage::Ingest, cached);
        Ok(ingested)
    }

    /// Runs the stages from `pairs` to `simulate`.
    pub fn run(&mut self, ingested: &Ingested, start: Option<StartLoader>) -> Result<Findings> {
        if self.has_no_model() {
            return Ok(Findings {
                placements: Some(self.assign(ingested, None)?),
                ..Findings::default()
            });
        }
        let (trained, training) = if let Some(files) = ingested.files.within(PRETRAINED) {
            (TrainedFiles::Model(files), None)
        } else if let Some(output) = self.train(ingested, start)? {
            (TrainedFiles::Weights(output.files.select(&[MODEL])), Some(output.value))
        } else {
            return Ok(Findings::default());
        };
        if !(self.wants)(Stage::Factorize) {
            return Ok(Findings::default());
        }
        let mut found = self.factorize(ingested, trained)?;
        let refits = self.config.refits() && (self.wants)(Stage::Refit);
        if let Some(training) = training.as_ref().filter(|_| refits) {
            found.model = self.refit(ingested, &found.evaluated, training)?;
        }
        let learns_chance = training.is_some() && ingested.has_declined;
        let (has_chance, mut of_chance) = (learns_chance || found.factors.has_chance, Vec::new());
        if has_chance && (self.wants)(Stage::Chance) {
            of_chance = self.chance(ingested, &mut found, learns_chance)?;
        }
        let fold_spec = training.as_ref().map(|x| self.config.settled_spec(&x.summary));
        let (options, completions) = (self.config.evaluate.clone(), self.config.score.completions);
        let sizes = self.journal.manifest.cohort.as_ref();
        let training_share =
            sizes.map_or(1.0, |x| rated_share(x.splits[&Split::Train].students, x.colleges));
        let mut evaluate = EvaluateStep {
            files: ingested.with_model(&Split::ALL, &[SLICES], &found.evaluated),
            folds: options.folds.zip(fold_spec),
            job: EvaluateJob {
                options,
                completions,
                training_share,
                popularity: found.factors.popularity.clone(),
            },
            trend: found.factors.trend,
            ahead: None,
        };
        if (self.wants)(Stage::Score) {
            evaluate.ahead = self.score(ingested, (&found.model, has_chance), &evaluate)?;
        }
        if (self.wants)(Stage::Mutual) {
            found.mutual = self.mutual(ingested, &found.model)?;
        }
        if (self.wants)(Stage::Evaluate) {
            found.evaluation = self.stage(evaluate)?.value;
            found.evaluation.rows.extend(of_chance);
        }
        found.history = training.map(|training| training.history).unwrap_or_default();
        self.market(ingested, found)
    }

    /// Runs `pairs` and `train`. Without the pair table, training expands the lists as it goes.
    fn train(
        &mut self,
        ingested: &Ingested,
        start: Option<StartLoader>,
    ) -> Result<Option<StageOutput<TrainOutput>>> {
        let (config, mut pairs) = (self.config, None);
        if (self.wants)(Stage::Pairs) {
            let job = PairsJob { options: config.pairs, seed: config.seed };
            let output =
                self.stage(PairsStep { cohort: ingested.cohort(&[Split::Train], &[]), job })?;
            (self.journal.manifest.pairs, pairs) = (Some(output.value.into()), Some(output.files));
        }
        if !(self.wants)(Stage::Train) {
            return Ok(None);
        }
        // A race makes the pairs of its own sample from the lists.
        let needs_lists = config.train.is_auto() || pairs.is_none();
        let splits = &[Split::Validation, Split::Train][..1 + usize::from(needs_lists)];
        let (cohort, tune) = (ingested.cohort(splits, &[]), self.journal.manifest.tuned);
        let output =
            self.stage(TrainStep { cohort, pairs, spec: config.train_spec(), tune, start })?;
        let TrainOutput { summary, started_from, race, .. } = &output.value;
        let race = Some(race.iter().cloned().map(Into::into).collect());
        let (fit, started_from) = (summary.clone().into(), started_from.clone());
        self.journal.manifest.training = Some(TrainingRecord { fit, started_from, race });
        Ok(Some(output))
    }

    fn factorize(&mut self, ingested: &Ingested, trained: TrainedFiles) -> Result<Findings> {
        let cohort = ingested.cohort(&[Split::Train, Split::Validation], &[SCORING_RULES]);
        let step = FactorizeStep { cohort, trained, options: self.config.factor_options() };
        let StageOutput { files, value: factors, .. } = self.stage(step)?;
        let (dimensions, manifest) = (factors.dimensions, &mut self.journal.manifest);
        manifest.factors =
            Some(FactorsRecord { dimensions, rank: factors.spectrum.len().max(dimensions) });
        manifest.validation = factors.validation.map(Into::into);
        let evaluated = files.select(&[MODEL]);
        Ok(Findings { evaluated, model: files, factors, ..Findings::default() })
    }

    fn refit(
        &mut self,
        ingested: &Ingested,
        evaluated: &Artifacts,
        first: &TrainOutput,
    ) -> Result<Artifacts> {
        self.outputs.push((EVALUATED, evaluated.clone()));
        let step = RefitStep {
            cohort: ingested.cohort(&Split::ALL, &[]),
            evaluated: evaluated.clone(),
            spec: self.config.settled_spec(&first.summary),
            epochs: NonZeroU32::new(first.summary.best_epoch)
                .filter(|_| first.started_from.is_none()),
        };
        Ok(self.stage(step)?.files)
    }

    /// Runs `chance`, and returns its rows of the metrics. Unless it `learns`, the model has it already.
    fn chance(
        &mut self,
        ingested: &Ingested,
        found: &mut Findings,
        learns: bool,
    ) -> Result<Vec<MetricRow>> {
        let output = self.stage(ChanceStep {
            cohort: ingested.cohort(&Split::ALL, &[DECLINED_PAIRS]),
            model: found.model.select(&[MODEL]),
            evaluated: learns.then(|| scoring_files(&found.evaluated)),
        })?;
        if learns {
            found.model = output.files;
        }
        Ok(output.value)
    }

    /// Runs `score`. If `next` evaluates the same model, its metrics are taken in the same pass.
    fn score(
        &mut self,
        ingested: &Ingested,
        (model, has_chance): (&Artifacts, bool),
        next: &EvaluateStep,
    ) -> Result<Option<MetricsAhead>> {
        let cells = self.journal.manifest.cohort.as_ref().map_or(0, |x| x.students * x.colleges);
        let options = &self.config.score.settled(cells);
        if self.config.score.matrix.is_none() && options.matrix == Some(false) {
            let note =
                "the score matrix is large, so it is written only with `score.matrix = true`";
            self.journal.monitor.emit(Event::Note(note));
        }
        let is_shared = (self.wants)(Stage::Evaluate) && !self.config.refits() && !has_chance;
        let folder = if is_shared { self.runner.folder_ahead(next)? } else { None };
        let ahead = folder.map(|folder| MetricsAhead { folder, totals: Default::default() });
        let splits = if options.completions || has_chance { &Split::ALL[..] } else { &[] };
        let files = ingested.with_model(splits, &[DECLINED_PAIRS][..has_chance.into()], model);
        let step =
            ScoreStep { files, options, evaluation: ahead.as_ref().map(|ahead| (next, ahead)) };
        self.journal.manifest.scoring = Some(self.stage(step)?.value);
        Ok(ahead)
    }

    fn mutual(&mut self, ingested: &Ingested, model: &Artifacts) -> Result<Option<MutualSummary>> {
        let Config { mutual: Some(section), score, evaluate, pairs, .. } = self.config else {
            return Ok(None);
        };
        let list_length = self.journal.manifest.cohort.as_ref().and_then(|x| x.list_length());
        // The training lists tell how choosy their students are, if some pairs are declined.
        let has_verdicts = ingested.files.within(DECLINED_PAIRS).is_some();
        let splits =
            &[Split::Validation, Split::Test, Split::Train][..2 + usize::from(has_verdicts)];
        let step = MutualStep {
            files: ingested.with_model(splits, &[CAPACITIES, DECLINED_PAIRS], model),
            other: ingested.other_side.clone(),
            top_k: score.top_k,
            max_iterations: section.max_iterations,
            gain_levels: evaluate.levels,
            list_length: list_length.unwrap_or(pairs.levels.get() as f32),
        };
        let summary = self.stage(step)?.value;
        self.outputs.push(("", ingested.other_side.clone()));
        self.journal.manifest.mutual = Some(summary.clone().into());
        Ok(Some(summary))
    }

    /// `models` are the model and its model of lists, if any list is to be drawn.
    fn assign(
        &mut self,
        ingested: &Ingested,
        models: Option<[Artifacts; 2]>,
    ) -> Result<Placements> {
        let (config, swapped) = (self.config, ingested.files.within(SWAPPED));
        let seed = config.assign.as_ref().and_then(|keys| keys.seed).unwrap_or(config.seed);
        let (cohort, rules) = (ingested.cohort(&Split::ALL, &FOR_SEATS), &config.seat_rules());
        let placements = self.stage(AssignStep { cohort, models, swapped, rules, seed })?.value;
        self.journal.manifest.placements = Some(placements.clone().into());
        Ok(placements)
    }

    /// Runs `demand`, `assign` and `simulate`, which share one model of lists.
    fn market(&mut self, ingested: &Ingested, mut found: Findings) -> Result<Findings> {
        let (config, model) = (self.config, &found.model);
        let pretrained = ingested.files.within(PRETRAINED);
        let evaluated = &EvaluatedFiles { own: scoring_files(&found.evaluated), pretrained };
        let files = |tables| ingested.with_model(&Split::ALL, tables, model);
        // The model of lists is fitted as part of the first stage that needs it.
        let mut unfitted = Some(ListModelStep {
            files: files(&[]),
            evaluated,
            period: self.journal.manifest.period(),
            usual_length: config.pairs.levels.get() as usize,
            seed: config.seed,
        });
        let mut fitted = Artifacts::default();
        let mut lists = |plan: &mut Self, stage| -> Result<Artifacts> {
            if let Some(step) = unfitted.take() {
                fitted = plan.prepare(stage, step)?.0.files;
                plan.outputs.push(("", fitted.clone()));
            }
            Ok(fitted.clone())
        };
        let rules = &config.seat_rules();
        if let Some(section) = config.demand.as_ref().filter(|_| (self.wants)(Stage::Demand)) {
            let (files, lists) = (files(&[CAPACITIES]), lists(self, Stage::Demand)?);
            found.forecast =
                Some(self.stage(DemandStep { files, lists, prospects: section.prospects })?.value);
        }
        if config.assign.is_some() && (self.wants)(Stage::Assign) {
            let draws = draws_any_list(rules.blank, &Cohort::open(ingested.files.clone())?)?;
            let lists = draws.then(|| lists(self, Stage::Assign)).transpose()?;
            found.placements =
                Some(self.assign(ingested, lists.map(|x| [scoring_files(model), x]))?);
        }
        if let Some(options) = config.simulate_options().filter(|_| (self.wants)(Stage::Simulate)) {
            let step = SimulateStep {
                files: ingested.with_model(
                    &Split::ALL,
                    &[&FOR_SEATS[..], &[SLICES, EARLIER_MARKETS]].concat(),
                    model,
                ),
                lists: lists(self, Stage::Simulate)?,
                evaluated,
                scenarios: ingested.scenarios.clone(),
                swapped: ingested.files.within(SWAPPED),
                rules,
                options,
            };
            found.simulation = Some(self.stage(step)?.value);
            self.journal.manifest.simulation = found.simulation.as_ref().map(Into::into);
        }
        Ok(found)
    }
}
