//! Runs a stage, or finds its files from an earlier run with the same parameters.

use std::path::PathBuf;
use std::time::Instant;

use serde::Serialize;
use tempfile::TempDir;

use super::executor::{Executor, Step};
use super::workspace::{RECEIPT, StageOutput, Workspace};
use crate::error::{AtPath, Result, one_line};
use crate::format::{Manifest, StageRecord};
use crate::monitor::{Event, Monitor, Stage};
use crate::store::{Fingerprint, remove_folder};

/// Tells this build from every other, even at the same version number.
const PROGRAM: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SOURCE_DIGEST"));

const KEY_DIGITS: usize = 24;
const EXCHANGE: &str = "exchange";
const CHECKPOINTS: &str = ".checkpoints";

pub struct Cache<'a> {
    pub root: PathBuf,
    pub force: bool,
    pub monitor: &'a Monitor,
    pub manifest: Manifest,
    /// What earlier calls with the same run id did.
    pub earlier: Vec<StageRecord>,
    /// When the last stage ended: what a stage does to find its key is its own time.
    pub clock: Instant,
    /// The stage that has been announced last.
    pub started: Option<Stage>,
}

impl Cache<'_> {
    /// `before_work` is called unless the stage is skipped.
    pub fn run<S: Step>(
        &mut self,
        step: S,
        executor: &Executor,
        before_work: impl FnOnce() -> Result<()>,
    ) -> Result<StageOutput<S::Output>> {
        let (output, name, cached) = self.find_or_run(S::STAGE, step, executor, before_work)?;
        self.manifest.cache.push(name);
        self.record(S::STAGE, cached);
        Ok(output)
    }

    /// Runs a step that has its own place in the cache, but whose time counts as part of `stage`.
    pub fn prepare<S: Step>(
        &mut self,
        stage: Stage,
        step: S,
        executor: &Executor,
    ) -> Result<StageOutput<S::Output>> {
        let (output, name, _) = self.find_or_run(stage, step, executor, || Ok(()))?;
        // The last name is that of the last stage's folder.
        self.manifest.cache.insert(0, name);
        Ok(output)
    }

    /// On one machine, a scratch folder for work that is done ahead of `step`; none if the step
    /// seems to be up to date.
    pub fn folder_ahead<S: Step>(&self, step: &S) -> Result<Option<TempDir>> {
        let receipt = self.root.join(step_name(step, None)).join(RECEIPT);
        if !self.is_forced(S::STAGE) && receipt.exists() {
            return Ok(None);
        }
        // Named like a stage's folder, so that one which a killed run leaves is pruned.
        let name = folder_name(&S::STAGE.to_string(), &("ahead", step));
        remove_folder(&self.root.join(&name))?;
        let folder = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempdir_in(&self.root);
        folder.map(Some).or_cannot("write in", &self.root)
    }

    fn is_forced(&self, stage: Stage) -> bool {
        self.force && self.earlier.iter().all(|record| record.name != stage)
    }

    /// With the name of the step's folder, and whether it was there already.
    fn find_or_run<S: Step>(
        &mut self,
        stage: Stage,
        step: S,
        executor: &Executor,
        before_work: impl FnOnce() -> Result<()>,
    ) -> Result<(StageOutput<S::Output>, String, bool)> {
        self.monitor.check_cancelled()?;
        if self.started.replace(stage) != Some(stage) {
            self.monitor.emit(Event::Started(stage));
        }
        // A cluster's tasks leave nothing in the cache, so its stages are never found there.
        let exchange = executor.cluster.as_ref().map(|driver| &driver.name);
        let name = step_name(&step, exchange.map(String::as_str));
        let (path, checkpoints) =
            (self.root.join(&name), self.root.join(format!("{name}{CHECKPOINTS}")));
        let is_forced = self.is_forced(stage);
        if is_forced {
            remove_folder(&checkpoints)?;
        }
        let earlier = (!is_forced).then(|| StageOutput::read(&path).ok()).flatten();
        let earlier = earlier.filter(|output| output.files.verify().is_ok());
        let cached = earlier.is_some();
        let work =
            |workspace: &Workspace| before_work().and_then(|()| step.run(workspace, executor));
        let output = earlier
            .map_or_else(|| StageOutput::commit(&path, &checkpoints, self.monitor, work), Ok);
        // Removing the folder frees a full disk. The first error is the one to report.
        let output = output.inspect_err(|_| _ = remove_folder(&path))?;
        remove_folder(&checkpoints)?;
        output.warnings.iter().for_each(|warning| self.warn(warning.to_string()));
        Ok((output, name, cached))
    }

    pub fn warn(&mut self, warning: String) {
        let warning = one_line(&warning);
        self.monitor.emit(Event::Warning(&warning));
        self.manifest.warnings.push(warning);
    }

    pub fn record(&mut self, stage: Stage, cached: bool) {
        let seconds = std::mem::replace(&mut self.clock, Instant::now()).elapsed().as_secs_f64();
        let earlier = self.earlier.iter().filter(|record| record.name == stage);
        let seconds = earlier.fold(seconds, |sum, record| sum + record.seconds);
        self.monitor.emit(Event::Finished { stage, seconds, cached });
        self.manifest.stages.push(StageRecord { name: stage, seconds, cached });
    }

    /// The folder in the cache that the machines of this run share.
    pub fn exchange_name(&self) -> String {
        folder_name(EXCHANGE, &self.manifest)
    }
}

fn step_name<S: Step>(step: &S, exchange: Option<&str>) -> String {
    folder_name(&S::STAGE.to_string(), &(PROGRAM, exchange, step))
}

fn folder_name(kind: &str, key: &impl Serialize) -> String {
    format!("{kind}-{}", &Fingerprint::of_json(key).blake3[..KEY_DIGITS])
}

/// Whether a folder in the cache has a name that a stage gives.
pub fn is_stage_folder(name: &str) -> bool {
    name.trim_end_matches(CHECKPOINTS).split_once('-').is_some_and(|(stage, key)| {
        let is_key = key.len() == KEY_DIGITS && key.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_key && (stage == EXCHANGE || serde_json::from_value::<Stage>(stage.into()).is_ok())
    })
}
