//! One call of a pipeline: from its file to a published run.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::cache::{Cache, Done};
use super::cluster::{Driver, Scheduler};
use super::manifest::{EVALUATED, Manifest, StageRecord, Status, StoredRun};
use super::order::{Made, Order};
use super::output::{Output, check_run_id};
use super::progress::{Event, Stage, Watcher};
use super::settings::Settings;
use super::stages::{PUBLISHED, Shards, ingest, publish};
use crate::error::{Error, ErrorKind, Result};
use crate::evaluate::Figure;
use crate::model::MODEL;
use crate::store::json_bytes;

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
    accept: bool,
    pub(crate) run_id: Option<String>,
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

    /// The folder that holds its tables and its model; a URL if `output` is one.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What deserves a look, such as a column that was left out.
    pub fn warnings(&self) -> &[String] {
        &self.manifest.warnings
    }

    /// The gate's refusal, as an error.
    pub(crate) fn check(&self) -> Result<()> {
        let Some(verdict) =
            self.manifest.gate.as_ref().filter(|_| self.manifest.status == Status::Refused)
        else {
            return Ok(());
        };
        let (reasons, folder) = (verdict.reasons.join("\n- "), self.folder.display());
        let message = format!(
            "the gate refused to publish:\n- {reasons}\nThe run is kept in {folder}. To publish it all the same, run again with --accept."
        );
        Err(Error::new(ErrorKind::Refused, message))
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
            accept: false,
            run_id: None,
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

    /// Whether to publish even what the gate refuses, or what was rolled back.
    pub fn accept(mut self, accept: bool) -> Self {
        self.accept = accept;
        self
    }

    /// Runs every stage and publishes the result. After an error, the last run stays published.
    pub fn run(&self) -> Result<Run> {
        let run = self.run_until(Stage::Publish, None, &|_| {})?;
        run.check().map(|()| run)
    }

    pub(crate) fn settings(&self) -> Result<Settings> {
        super::file::load(&self.file, &self.overrides)
    }

    /// With a `scheduler`, on many machines, and then only to the end.
    pub(crate) fn run_until(
        &self,
        last: Stage,
        scheduler: Option<Scheduler>,
        watcher: Watcher,
    ) -> Result<Run> {
        self.run_id.as_deref().map_or(Ok(()), check_run_id)?;
        let settings = self.settings()?;
        on_threads(self.threads, || {
            let (clock, mut output) = (Instant::now(), Output::open(&settings.output)?);
            let outcome = self.run_in((&mut output, clock), &settings, (last, scheduler), watcher);
            outcome.map_err(|cause| output.explain(cause))
        })
    }

    fn run_in(
        &self,
        (output, clock): (&mut Output, Instant),
        settings: &Settings,
        (last, scheduler): (Stage, Option<Scheduler>),
        watcher: Watcher,
    ) -> Result<Run> {
        // A scheduler may repeat a task that was done but did not live to say so.
        if let Some(id) = self.run_id.as_deref().filter(|id| output.has_published(id)) {
            let latest = output.latest().unwrap_or(id);
            watcher(Event::Warning(&format!(
                "run {id} is already published, and the latest is {latest}; a new run needs a new --run-id"
            )));
            let StoredRun { folder, manifest } = StoredRun::open(&output.run(id))?;
            return Ok(Run { manifest, figures: Vec::new(), folder: output.address(&folder) });
        }
        let resumable = self.run_id.as_deref().filter(|_| scheduler.is_none());
        let begun = resumable.map(|id| output.pending(id)).transpose()?.flatten();
        let (mut manifest, earlier) = self.manifest(settings, begun, output, watcher)?;
        let settings = &manifest.settings.clone();
        let published = output.published(&read_of_published(settings))?;
        let save = |output: &Output, manifest: &Manifest| {
            resumable.map_or(Ok(()), |_| output.save_pending(manifest))
        };

        let root = output.cache();
        let cache = &mut Cache {
            root,
            force: self.force,
            watcher,
            manifest: &mut manifest,
            earlier,
            clock,
        };
        let mut driver =
            scheduler.map(|scheduler| Driver::begin(scheduler, cache, settings)).transpose()?;
        let ingested = match &mut driver {
            Some(driver) => driver.ingest(cache)?,
            None => ingest(cache, settings)?,
        };
        if cache.earlier.is_empty() {
            save(output, cache.manifest)?;
        }
        note_drift(cache, published.as_ref());
        let (shards, published) = (&mut Shards::open(&ingested)?, published.as_ref());
        let made = match &mut driver {
            Some(driver) => driver.run(cache, shards, published)?,
            None => {
                Order { cache, shards, settings, published, last, made: Made::default() }.run()?
            }
        };
        if cache.manifest.stages.len() >= cache.earlier.len() {
            save(output, cache.manifest)?;
        }
        let folder = match last {
            Stage::Publish => {
                publish::run(cache, output, (shards, &made), (published, self.accept))?
            }
            _ => cache.root.join(cache.manifest.cache.last().expect("ingest has run")),
        };
        Ok(Run { manifest, figures: made.figures, folder: output.address(&folder) })
    }

    /// A new run's manifest, or a begun one's and the stages that it has been through.
    fn manifest(
        &self,
        settings: &Settings,
        begun: Option<Manifest>,
        output: &Output,
        watcher: Watcher,
    ) -> Result<(Manifest, Vec<StageRecord>)> {
        let is_different = |begun: &Manifest| json_bytes(&begun.settings) != json_bytes(settings);
        if begun.as_ref().is_some_and(is_different) {
            watcher(Event::Warning(
                "the settings have changed since this run began; it goes on with its own",
            ));
        }
        let mut manifest = begun.unwrap_or_else(|| {
            Manifest::begin(self.run_id.as_deref(), settings.clone(), output.latest())
        });
        manifest.tuned |= self.tune && manifest.training.is_none();
        if manifest.tuned && manifest.settings.model.is_some() {
            return Err(Error::input(
                "`model` scores with no training, so there is nothing to --tune",
            ));
        }
        manifest.threads = rayon::current_num_threads();
        manifest.warnings.clear();
        manifest.cache.clear();
        let earlier = std::mem::take(&mut manifest.stages);
        Ok((manifest, earlier))
    }
}

/// With 0, every core that the process may use.
pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    // This count respects a container's CPU quota.
    let allowed = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let threads = if threads == 0 { allowed() } else { threads };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(|cause| {
        Error::new(ErrorKind::Machine, format!("cannot start {threads} threads: {cause}"))
    })?;
    pool.install(work)
}

/// The folders of the published run that the gate and a warm start read.
fn read_of_published(settings: &Settings) -> Vec<&'static str> {
    let folders =
        [MODEL, EVALUATED].into_iter().chain(settings.split.column.as_ref().map(|_| PUBLISHED));
    folders.filter(|_| settings.gate.is_some() || settings.train.warm_start).collect()
}

/// A begun run reads its inputs again only if the cache has lost them.
fn ingest(cache: &mut Cache, settings: &Settings) -> Result<Done<ingest::Layout>> {
    let mut read = None;
    if cache.earlier.is_empty() {
        let inputs = read.insert(ingest::Inputs::read(settings)?);
        cache.manifest.inputs = inputs.fingerprints.clone();
    }
    let expected = &cache.manifest.inputs.clone();
    let ingested = cache.stage(Stage::Ingest, (expected, ingest::settings_key(settings)), |job| {
        let inputs = read.map_or_else(|| ingest::Inputs::read(settings), Ok)?;
        if inputs.fingerprints != *expected {
            return Err(Error::input(
                "the inputs have changed since this run began, and the cache no longer holds what \
                 it saw; start again with a new --run-id",
            ));
        }
        ingest::run(job, inputs, settings)
    })?;
    cache.manifest.cohort = Some(ingested.facts.found.sizes.clone());
    cache.manifest.portrait = ingested.facts.found.portrait.clone();
    Ok(ingested)
}

fn note_drift(cache: &mut Cache, published: Option<&Result<StoredRun>>) {
    match published {
        Some(Ok(StoredRun { manifest: earlier, .. })) => {
            let drift = cache.manifest.portrait.drift_since(&earlier.portrait, &earlier.run_id);
            drift
                .large
                .iter()
                .for_each(|change| cache.warn(&format!("drift since the published run: {change}")));
            cache.manifest.drift = Some(drift);
        }
        Some(Err(cause)) => cache.warn(&format!("the published run is damaged: {cause}")),
        None => {}
    }
}
