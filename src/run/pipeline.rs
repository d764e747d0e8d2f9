//! One call of a pipeline: from its file to a published run.

use std::path::{Path, PathBuf};
use std::time::Instant;

use arrow::array::RecordBatch;

use super::cache::{Cache, exchange_name};
use super::cluster::{Scheduler, begin_on_cluster};
use super::gate::{GateRule, validation_files};
use super::output::{Output, check_run_id};
use super::resume::{check_repeat_of_published, repeats_ingest};
use super::{publish::publish_run, stages::DiskRun};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::format::{EVALUATED, MODEL, Manifest, Status, StoredRun, find_table};
use crate::graph::{Journal, Plan, SEATS_ALONE, table_paths};
use crate::monitor::{Event, Monitor, Stage, on_threads};
use crate::settings::{Config, parse_keys};
use crate::{
    Settings, cohort::Cohort, cohort::FEATURES, connect::decode, evaluate::MetricRow,
    store::json_bytes, trained::Setup,
};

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
/// assert!(run.folder().join("recommendations").is_dir() && run.table("metrics").is_ok());
/// # Ok::<(), matchrank::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Pipeline {
    /// The pipeline file. With `None`, paths in `settings` start from the working folder.
    file: Option<PathBuf>,
    settings: Settings,
    force: bool,
    accept: bool,
    /// Whether the seats are given out with no model.
    has_seats_alone: bool,
    run_id: Option<String>,
}

/// A run that has been published.
#[derive(Debug)]
pub struct Run {
    #[doc(hidden)]
    pub manifest: Manifest,
    pub(crate) metrics: Vec<MetricRow>,
    /// Each college's id and label, in a run that has seats alone.
    pub(crate) labels: Vec<(String, String)>,
    /// The run's folder, or the last stage's folder if the run was stopped early.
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

    /// Warnings about the input or the settings, such as that a column was left out.
    pub fn warnings(&self) -> &[String] {
        &self.manifest.warnings
    }

    /// The batches of one of its tables, such as `recommendations` or `mutual/students`.
    pub fn table(&self, name: &str) -> Result<Vec<RecordBatch>> {
        Self::table_at(&self.folder, name)
    }

    #[doc(hidden)]
    pub fn table_at(run: &Path, name: &str) -> Result<Vec<RecordBatch>> {
        let listed = StoredRun::named(run, &[])?;
        let files = find_table(&listed.tables(), name)?.clone();
        StoredRun::named(run, &files)?.read_parts(&files)
    }

    /// Fails if the gate refused the run.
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
        Self::with_settings(Some(file.as_ref().to_owned()), Settings::new())
    }

    /// `settings` override the keys of any `file`.
    #[doc(hidden)]
    pub fn with_settings(file: Option<PathBuf>, settings: Settings) -> Self {
        Self { file, settings, force: false, accept: false, has_seats_alone: false, run_id: None }
    }

    #[doc(hidden)]
    pub fn run_id(self, run_id: Option<String>) -> Self {
        Self { run_id, ..self }
    }

    /// Overrides a key, such as `train.epochs`, with a TOML value or a bare string.
    pub fn set(self, key: &str, value: impl ToString) -> Self {
        Self { settings: self.settings.set(key, value), ..self }
    }

    /// Limits the threads. The default, also given by 0, is every core that the process may use.
    pub fn threads(self, threads: usize) -> Self {
        Self { settings: self.settings.threads(threads), ..self }
    }

    /// Whether to run even the stages that are up to date.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Whether to search the training settings on the validation students, and go on with the best.
    pub fn tune(self, tune: bool) -> Self {
        Self { settings: self.settings.tune(tune), ..self }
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
        Self { settings: self.settings.monitor(monitor), ..self }
    }

    /// Runs every stage and publishes the result. After an error, the last run stays published.
    pub fn run(&self) -> Result<Run> {
        let run = self.run_until(Stage::Publish, None)?;
        run.check().map(|()| run)
    }

    /// Gives out the seats from the stated lists, and uses no key that is for a model.
    pub(crate) fn for_seats_alone(self) -> Self {
        Self { has_seats_alone: true, ..self }
    }

    /// The checked settings.
    pub(crate) fn setup(&self) -> Result<Setup> {
        let file = self.file.as_deref().unwrap_or("settings".as_ref());
        let fault =
            |problem: String| Error::input(format!("{}: {}", file.display(), problem.trim_end()));
        let unreadable = |cause: std::io::Error| {
            fault(format!("cannot read it ({cause}); give a TOML file")).caused_by(cause)
        };
        let bytes = self.file.as_ref().map_or(Ok(Vec::new()), std::fs::read).map_err(unreadable)?;
        let (text, file) = (decode(&bytes), std::path::absolute(file).map_err(unreadable)?);
        let read = || {
            let keys = parse_keys(&text.ok_or("it is not text; give a TOML file saved as UTF-8")?)?;
            let Setup { mut config, given, session } = self.settings.applied_to(keys)?;
            if self.has_seats_alone {
                config = config.for_seats_alone();
            }
            config.check_paths().and_then(|()| config.anchor(file.parent().unwrap_or(&file)))?;
            Ok(Setup { config: config.checked()?, given, session })
        };
        read().map_err(fault)
    }

    /// Runs the stages up to `last`. A `scheduler` runs them on a cluster, and always to the end.
    pub(crate) fn run_until(&self, last: Stage, scheduler: Option<Scheduler>) -> Result<Run> {
        self.run_id.as_deref().map_or(Ok(()), check_run_id)?;
        let setup = self.setup()?;
        on_threads(self.settings.threads, || {
            let clock = Instant::now();
            let mut output = Output::open(&setup.config.output, &setup.session)?;
            let asked = self.run_id.as_deref();
            scheduler.iter().try_for_each(|_| output.record_outcome(asked, None))?;
            let outcome = self.run_in(&mut output, &setup, last, scheduler, clock);
            let outcome = outcome.map_err(|cause| output.explain(cause));
            if scheduler.is_some() {
                let end = outcome.as_ref().map_err(Error::clone).and_then(Run::check);
                let id = outcome.as_ref().ok().map(Run::id).or(asked);
                if let Err(cause) = output.record_outcome(id, Some(end)) {
                    self.settings.monitor.emit(Event::Warning(&cause.to_string()));
                }
            }
            outcome
        })
    }

    fn run_in(
        &self,
        output: &mut Output,
        setup: &Setup,
        last: Stage,
        scheduler: Option<Scheduler>,
        clock: Instant,
    ) -> Result<Run> {
        // A scheduler may repeat a task that was done but did not live to say so.
        if let Some(id) = self.run_id.as_deref().filter(|id| output.has_published(id)) {
            let folder = output.run(id);
            let manifest = StoredRun::open(&*folder)?.manifest;
            check_repeat_of_published(&manifest, setup, last)?;
            let latest = output.latest().unwrap_or(id);
            self.settings.monitor.emit(Event::Warning(&format!(
                "run {id} is already published, and the latest is {latest}; a new run needs a new --run-id"
            )));
            return Ok(Run {
                manifest,
                metrics: Vec::new(),
                labels: Vec::new(),
                folder: output.address(&folder),
            });
        }
        let resumable = self.run_id.as_deref().filter(|_| scheduler.is_none());
        let begun = resumable.map(|id| output.pending(id)).transpose()?.flatten();
        let starts_again = begun.as_ref().is_some_and(|run| self.starts_again(run, last, output));
        let staged = last != Stage::Publish || begun.as_ref().is_some_and(|run| run.staged);
        let mut manifest = self.manifest(&setup.config, begun.filter(|_| !starts_again), output)?;
        manifest.staged = staged;
        if starts_again {
            // If the new inputs are refused, no later call may go on with the old ones.
            output.save_pending(&manifest)?;
        }
        let setup = &Setup { config: manifest.settings.clone(), ..setup.clone() };
        let config = &setup.config;
        let journal = Journal::new(manifest, &self.settings.monitor, clock);
        let published = output.published(|run| read_of_published(config, last, run))?;
        // A run with a model and one without have nothing to build on or to compare in each other.
        let published = published
            .filter(|run| run.iter().all(|x| x.manifest.has_seats_alone() == self.has_seats_alone));
        let exchange = output.cache.join(exchange_name(&journal.manifest));
        let cluster = scheduler.map(|x| begin_on_cluster(x, setup, exchange)).transpose()?;
        let sample = cluster.as_ref().and_then(|driver| driver.tables.sample.clone());
        let paths = sample.unwrap_or_else(|| table_paths(config));
        let done = Vec::from_iter(journal.earlier.iter().map(|record| record.name));
        let is_forced = &|stage| self.force && !done.contains(&stage);
        let wants =
            &|stage| stage <= last && (!self.has_seats_alone || SEATS_ALONE.contains(&stage));
        let cache = Cache { root: output.cache.clone(), is_forced, cluster, matrix_cells: None };
        let mut run = DiskRun { plan: Plan::new(setup, cache, journal, wants), published };
        // A begun run keeps its record of the stages that it has been through.
        let save = |Journal { manifest, .. }: &Journal| {
            let is_saved = resumable.is_some() && manifest.stages.len() >= done.len();
            if is_saved { output.save_pending(manifest) } else { Ok(()) }
        };
        let ingested = run.ingest(&paths)?;
        save(&run.plan.journal)?;
        let found = run.run(&ingested, last)?;
        save(&run.plan.journal)?;
        let folder = match last {
            Stage::Publish => publish_run(&mut run, (&ingested, &found), output, self.accept)?,
            _ => output.cache.join(run.plan.journal.manifest.cache.last().expect("ingest has run")),
        };
        let (manifest, metrics) = (run.plan.journal.manifest, found.evaluation.rows);
        let mut labels = Vec::new();
        if self.has_seats_alone {
            let cohort = Cohort::open(ingested.files)?;
            labels.extend(cohort.latest_colleges().ids.texts.iter().cloned().zip(cohort.labels()?));
        }
        Ok(Run { manifest, metrics, labels, folder: output.address(&folder) })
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
            self.settings.monitor.emit(Event::Warning(warning));
        }
        let begin = || Manifest::begin(self.run_id.as_deref(), config.clone(), out.latest());
        let mut manifest = begun.unwrap_or_else(begin);
        manifest.tuned |= self.settings.tune && manifest.training.is_none();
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
