//! The order of the stages, and what each one depends on.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::cache::Cache;
use super::manifest::Manifest;
use super::output::Output;
use super::progress::{Event, Stage, Watcher};
use super::settings::Settings;
use super::stages::{
    Figure, PUBLISHED, Shards, evaluate, factorize, ingest, pairs, publish, score, train,
};
use crate::cohort::Sources;
use crate::error::{Error, ErrorKind, Result};
use crate::model::StoredModel;

/// A pipeline file, ready to run.
///
/// ```
/// # let scratch = tempfile::tempdir().unwrap();
/// # let output = scratch.path().display();
/// let run = matchrank::Pipeline::new("pipelines/sample.toml")
///     .set("output", output)
///     .set("train.epochs", 5)
///     .run()?;
/// assert!(run.folder().join("recommendations").is_dir());
/// # Ok::<(), matchrank::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Pipeline {
    file: PathBuf,
    overrides: Vec<(String, String)>,
    threads: usize,
    force: bool,
    tune: bool,
}

/// A run that has been published.
#[derive(Debug)]
pub struct Run {
    pub(crate) manifest: Manifest,
    pub(crate) figures: Vec<Figure>,
    /// For a run that was stopped early, its last stage's folder.
    folder: PathBuf,
}

impl Run {
    /// The run's name under `runs/`.
    pub fn id(&self) -> &str {
        &self.manifest.run_id
    }

    /// The folder that holds its tables and its model.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What deserves a look, such as a column that was left out.
    pub fn warnings(&self) -> &[String] {
        &self.manifest.warnings
    }
}

impl Pipeline {
    /// Names the file, which [`run`](Self::run) reads and checks.
    pub fn new(file: impl AsRef<Path>) -> Self {
        Self {
            file: file.as_ref().to_owned(),
            overrides: Vec::new(),
            threads: 0,
            force: false,
            tune: false,
        }
    }

    /// Overrides a key, such as `train.epochs`, with a TOML value or a bare string.
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.overrides.push((key.to_owned(), value.to_string()));
        self
    }

    /// Limits the threads. The default, also given by 0, is every core that the process may use.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// Whether to run even the stages that are up to date.
    pub fn force(mut self, force: bool) -> Self {
        self.force = force;
        self
    }

    /// Whether to search the training settings on the validation students, and go on with the best.
    pub fn tune(mut self, tune: bool) -> Self {
        self.tune = tune;
        self
    }

    /// Runs every stage and publishes the result. After an error, the last run stays published.
    pub fn run(&self) -> Result<Run> {
        self.run_until(Stage::Publish, &|_| {})
    }

    pub(crate) fn run_until(&self, last: Stage, watcher: Watcher) -> Result<Run> {
        let settings = super::file::load(&self.file, &self.overrides)?;
        // This count respects a container's CPU quota.
        let allowed = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let threads = if self.threads == 0 { allowed() } else { self.threads };
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(|cause| {
                Error::new(ErrorKind::Machine, format!("cannot start {threads} threads: {cause}"))
            })?;
        pool.install(|| self.run_here(&settings, last, watcher))
    }

    fn run_here(&self, settings: &Settings, last: Stage, watcher: Watcher) -> Result<Run> {
        let clock = Instant::now();
        let (sources, inputs) = ingest::read_sources(settings)?;
        let output = Output::open(&settings.output)?;
        let mut cache = Cache {
            root: output.cache(),
            force: self.force,
            watcher,
            records: Vec::new(),
            warnings: Vec::new(),
            clock,
        };
        let mut run = Run {
            manifest: Manifest::begin(settings.clone(), inputs, self.tune),
            figures: Vec::new(),
            folder: PathBuf::new(),
        };
        let files = compute(&mut run, sources, last, &mut cache)?;
        run.manifest.stages = cache.records.clone();
        run.manifest.warnings = cache.warnings.clone();
        if last == Stage::Publish {
            watcher(Event::Started(last));
            let assembled = cache.root.join("publish");
            publish::assemble(&assembled, files, &run.figures, &mut run.manifest)?;
            run.folder = output.publish(&assembled, &run.manifest.run_id)?;
            cache.record(last, false);
        }
        Ok(run)
    }
}

/// Runs the cached stages up to `last`, and returns the files that they add to a run.
fn compute(
    run: &mut Run,
    sources: Sources,
    last: Stage,
    cache: &mut Cache,
) -> Result<publish::Files> {
    let settings = &run.manifest.settings.clone();
    let (manifest, mut files) = (&mut run.manifest, BTreeMap::new());
    let mut ends = |stage: Stage, folder: &Path| {
        run.folder = folder.to_owned();
        stage == last
    };

    let key = (&manifest.inputs, ingest::settings_key(settings));
    let ingested = cache.stage(Stage::Ingest, key, |job| ingest::run(job, sources, settings))?;
    let shards = &Shards::open(&ingested)?;
    manifest.cohort = Some(ingested.facts.found.sizes.clone());
    // Nothing that shapes the model reads the test students' lists, so it is not redone for them.
    let cohort = shards.fingerprint(false);
    publish::add(&mut files, &ingested, PUBLISHED);
    if ends(Stage::Ingest, &ingested.path) {
        return Ok(files);
    }

    let key = (&cohort, &settings.pairs, settings.seed);
    let paired = cache.stage(Stage::Pairs, key, |job| pairs::run(job, shards, settings))?;
    manifest.pairs = Some(paired.facts.found);
    publish::add(&mut files, &paired, "");
    if ends(Stage::Pairs, &paired.path) {
        return Ok(files);
    }

    let gains = settings.evaluate.levels;
    let key = (&cohort, &paired.files, &settings.train, settings.seed, gains, manifest.tuned);
    let trained = cache.stage(Stage::Train, key, |job| {
        train::run(job, shards, &paired.path, (settings, manifest.tuned))
    })?;
    manifest.training = Some(trained.facts.found.clone());
    publish::add(&mut files, &trained, "");
    if ends(Stage::Train, &trained.path) {
        return Ok(files);
    }

    let key = (&cohort, &trained.files, &settings.factorize, settings.score.similarity, gains);
    let factorized = cache
        .stage(Stage::Factorize, key, |job| factorize::run(job, shards, &trained.path, settings))?;
    manifest.factors = Some(factorized.facts.found);
    publish::add(&mut files, &factorized, "");
    if ends(Stage::Factorize, &factorized.path) {
        return Ok(files);
    }

    let model = || StoredModel::read(&trained.path, &factorized.path);
    // The history holds times, which differ even where the weights do not.
    let weights: Vec<_> = trained.files.iter().filter(|x| x.0.starts_with("model/")).collect();
    let model_files = (weights, &factorized.files);
    let key = (shards.fingerprint(settings.score.completions), &model_files, &settings.score);
    let scored = cache.stage(Stage::Score, key, |job| {
        score::run(job, shards, (&model()?, &factorized.path), &settings.score)
    })?;
    manifest.scoring = Some(scored.facts.found);
    publish::add(&mut files, &scored, "");
    if ends(Stage::Score, &scored.path) {
        return Ok(files);
    }

    let key =
        (shards.fingerprint(true), &model_files, &settings.evaluate, settings.score.completions);
    let evaluated = cache.stage(Stage::Evaluate, key, |job| {
        evaluate::run(job, shards, (&model()?, &factorized.path), settings)
    })?;
    publish::add(&mut files, &evaluated, "");
    ends(Stage::Evaluate, &evaluated.path);
    run.figures = evaluated.facts.found;
    Ok(files)
}
