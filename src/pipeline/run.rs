//! One call of a pipeline: from its file to a published run.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::gate::{GateRule, validation_files};
use super::plan::{Plan, planned_stages};
use super::results::Results;
use super::resume::{check_repeat_of_published, repeats_ingest};
use super::{cache::Cache, executor::Executor, publish::publish_run};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::format::{EVALUATED, MODEL, Manifest, Status, StoredRun};
use crate::monitor::{Event, Monitor, Stage, on_threads};
use crate::pipeline::cluster::{Scheduler, begin_on_cluster};
use crate::pipeline::output::{Output, check_run_id};
use crate::settings::{Config, config_of, parse_keys};
use crate::store::decode;
use crate::{cohort::FEATURES, evaluate::MetricRow, input::Frames, store::json_bytes};

/// A pipeline file, ready to run.
///
/// ```
/// # let scratch = tempfile::tempdir().unwrap();
/// # let output = scratch.path().display();
/// let run = matchrank::Pipeline::new("pipelines/sample.toml")
///     .set("output", output)
///     .set("train.epochs", 5)
///     .threads(1)
///     .tune(true)
///     .force(true)
///     .accept(false)
///     .run()?;
/// println!("run {} has the warnings {:?}", run.id(), run.warnings());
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
    monitor: Monitor,
    pub(crate) run_id: Option<String>,
    pub(crate) frames: Frames,
    /// In place of the file's keys.
    pub(crate) keys: Option<toml::Table>,
}

/// A run that has been published.
#[derive(Debug)]
pub struct Run {
    pub(crate) manifest: Manifest,
    pub(crate) metrics: Vec<MetricRow>,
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
        let refusal =
            self.manifest.gate.as_ref().filter(|_| self.manifest.status == Status::Refused);
        let Some(gate) = refusal else { return Ok(()) };
        let (reasons, folder) = (gate.reasons.join("\n- "), self.folder.display());
        let message = format!(
            "the gate refused to publish:\n- {reasons}\nThe run is kept in {folder}. To publish it all the same, run again with --accept."
        );
        Err(Error::new(ErrorKind::Refused, message))
    }
}

impl Pipeline {
    /// Names the file, which [`run`](Self::run) reads and checks.
    pub fn new(file: impl AsRef<Path>) -> Self {
        let (file, monitor) = (file.as_ref().to_owned(), Monitor::new());
        let (overrides, threads, force, tune, accept, run_id, frames, keys) = Default::default();
        Self { file, overrides, threads, force, tune, accept, monitor, run_id, frames, keys }
    }

    /// Overrides a key, such as `train.epochs`, with a TOML value or a bare string.
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.overrides.push((key.to_owned(), value.to_string()));
        self
    }

    /// Limits the threads. The default, also given by 0, is every core that the process may use.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Whether to run even the stages that are up to date.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Whether to search the training settings on the validation students, and go on with the best.
    pub fn tune(self, tune: bool) -> Self {
        Self { tune, ..self }
    }

    /// Whether to publish even what the gate refuses, or what was rolled back.
    pub fn accept(self, accept: bool) -> Self {
        Self { accept, ..self }
    }

    /// Reports progress to a [`Monitor`], which can also cancel the run. The stages that have ended
    /// stay in the cache.
    ///
    /// ```
    /// use matchrank::{ErrorKind, Monitor, Pipeline};
    ///
    /// # let scratch = tempfile::tempdir().unwrap();
    /// # let output = scratch.path().display();
    /// let monitor = Monitor::new();
    /// let pipeline = Pipeline::new("pipelines/sample.toml").monitor(monitor.clone());
    /// monitor.cancel();
    /// assert_eq!(pipeline.set("output", output).run().unwrap_err().kind(), ErrorKind::Cancelled);
    /// ```
    pub fn monitor(self, monitor: Monitor) -> Self {
        Self { monitor, ..self }
    }

    /// Runs every stage and publishes the result. After an error, the last run stays published.
    pub fn run(&self) -> Result<Run> {
        let run = self.run_until(Stage::Publish, None)?;
        run.check().map(|()| run)
    }

    fn fault(&self, problem: impl ToString) -> Error {
        Error::input(format!("{}: {}", self.file.display(), problem.to_string().trim_end()))
    }

    fn unreadable(&self, cause: std::io::Error) -> Error {
        self.fault(format!("cannot read it ({cause}); give a TOML file")).caused_by(cause)
    }

    pub(crate) fn read_keys(&self) -> Result<toml::Table> {
        let bytes = std::fs::read(&self.file).map_err(|cause| self.unreadable(cause))?;
        let not_text = || self.fault("it is not text; give a TOML file saved as UTF-8");
        parse_keys(&decode(&bytes).ok_or_else(not_text)?).map_err(|cause| self.fault(cause))
    }

    pub(crate) fn config(&self) -> Result<Config> {
        let (keys, fault) =
            (self.keys.clone().map_or_else(|| self.read_keys(), Ok)?, |x: String| self.fault(x));
        let mut config = config_of(keys, &self.overrides).map_err(fault)?;
        let file = std::path::absolute(&self.file).map_err(|cause| self.unreadable(cause))?;
        config.frames = self.frames.clone();
        config.anchor(file.parent().unwrap_or(&file)).and_then(|()| config.checked()).map_err(fault)
    }

    /// With a `scheduler`, on many machines, and then only to the end.
    pub(crate) fn run_until(&self, last: Stage, scheduler: Option<Scheduler>) -> Result<Run> {
        self.run_id.as_deref().map_or(Ok(()), check_run_id)?;
        let config = self.config()?;
        on_threads(self.threads, || {
            let (clock, mut output) = (Instant::now(), Output::open(&config.output)?);
            let asked = self.run_id.as_deref();
            scheduler.iter().try_for_each(|_| output.record_outcome(asked, None))?;
            let outcome = self.run_in(&mut output, &config, last, scheduler, clock);
            let outcome = outcome.map_err(|cause| output.explain(cause));
            if scheduler.is_some() {
                let end = outcome.as_ref().map_err(Error::clone).and_then(Run::check);
                let id = outcome.as_ref().ok().map(Run::id).or(asked);
                if let Err(cause) = output.record_outcome(id, Some(end)) {
                    self.monitor.emit(Event::Warning(&cause.to_string()));
                }
            }
            outcome
        })
    }

    fn run_in(
        &self,
        output: &mut Output,
        config: &Config,
        last: Stage,
        scheduler: Option<Scheduler>,
        clock: Instant,
    ) -> Result<Run> {
        // A scheduler may repeat a task that was done but did not live to say so.
        if let Some(id) = self.run_id.as_deref().filter(|id| output.has_published(id)) {
            let StoredRun { folder, manifest } = StoredRun::open(&output.run(id))?;
            check_repeat_of_published(&manifest, config, last)?;
            let latest = output.latest().unwrap_or(id);
            self.monitor.emit(Event::Warning(&format!(
                "run {id} is already published, and the latest is {latest}; a new run needs a new --run-id"
            )));
            return Ok(Run { manifest, metrics: Vec::new(), folder: output.address(&folder) });
        }
        let resumable = self.run_id.as_deref().filter(|_| scheduler.is_none());
        let begun = resumable.map(|id| output.pending(id)).transpose()?.flatten();
        let starts_again = begun.as_ref().is_some_and(|run| self.starts_again(run, last, output));
        let staged = last != Stage::Publish || begun.as_ref().is_some_and(|run| run.staged);
        let mut manifest = self.manifest(config, begun.filter(|_| !starts_again), output)?;
        manifest.staged = staged;
        if starts_again {
            // If the new inputs are refused, no later call may go on with the old ones.
            output.save_pending(&manifest)?;
        }
        let earlier = std::mem::take(&mut manifest.stages);
        let config = &manifest.settings.clone();
        let published = output.published(|run| read_of_published(config, last, run))?;
        let (root, force, monitor) = (output.cache.clone(), self.force, &self.monitor);
        let cache = Cache { root, force, monitor, manifest, earlier, clock, started: None };
        let driver = |x| begin_on_cluster(x, config, cache.root.join(cache.exchange_name()));
        let executor = Executor { cluster: scheduler.map(driver).transpose()? };
        let stages = planned_stages(config, last);
        let will_score = stages.contains(&Stage::Score) && scheduler.is_none();
        let evaluates_after_score =
            will_score && stages.contains(&Stage::Evaluate) && !config.train.refit;
        let results = Results::default();
        let mut plan =
            Plan { config, cache, executor, published, will_score, evaluates_after_score, results };
        let cached = stages.strip_suffix(&[Stage::Publish]).unwrap_or(&stages);
        for (done, &stage) in (1..).zip(cached) {
            plan.run_stage(stage)?;
            // A begun run keeps its record of the stages that it has been through.
            let is_news = [1, cached.len()].contains(&done) && done >= plan.cache.earlier.len();
            if resumable.is_some() && is_news {
                output.save_pending(&plan.cache.manifest)?;
            }
        }
        let folder = match last {
            Stage::Publish => publish_run(&mut plan, output, self.accept)?,
            _ => plan.cache.root.join(plan.cache.manifest.cache.last().expect("ingest has run")),
        };
        let (manifest, metrics) = (plan.cache.manifest, plan.results.evaluation.rows);
        Ok(Run { manifest, metrics, folder: output.address(&folder) })
    }

    /// Whether a call reads the inputs and the settings of a begun run afresh. The stages for which
    /// nothing has changed are still found in the cache.
    fn starts_again(&self, begun: &Manifest, last: Stage, output: &Output) -> bool {
        if output.has_refused(begun) && last == Stage::Publish {
            // The user has either corrected the export, or accepts the very run that was refused.
            return !self.accept;
        }
        repeats_ingest(begun, last)
    }

    /// A new run's manifest, or a begun one's.
    fn manifest(&self, config: &Config, begun: Option<Manifest>, out: &Output) -> Result<Manifest> {
        if begun.as_ref().is_some_and(|begun| json_bytes(&begun.settings) != json_bytes(config)) {
            let warning = "the settings have changed since this run began; it goes on with its own";
            self.monitor.emit(Event::Warning(warning));
        }
        let begin = || Manifest::begin(self.run_id.as_deref(), config.clone(), out.latest());
        let mut manifest = begun.unwrap_or_else(begin);
        manifest.tuned |= self.tune && manifest.training.is_none();
        if manifest.tuned && manifest.settings.model.is_some() {
            bail!("`model` scores with no training, so there is nothing to --tune");
        }
        manifest.threads = rayon::current_num_threads();
        manifest.warnings.clear();
        manifest.cache.clear();
        Ok(manifest)
    }
}

/// The files and folders of the published run that the gate and a warm start read.
fn read_of_published(config: &Config, last: Stage, published: &Manifest) -> Vec<String> {
    let is_gated =
        last == Stage::Publish && GateRule::of(config, Some(&published.settings)).is_some();
    let folders =
        [MODEL, EVALUATED].into_iter().chain(config.split.column.as_ref().map(|_| FEATURES));
    let folders = folders.filter(|_| is_gated || config.train.warm_start).map(str::to_owned);
    folders.chain(validation_files(published).into_iter().flatten().filter(|_| is_gated)).collect()
}
