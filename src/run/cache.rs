//! Runs a stage, or finds its files from an earlier run with the same parameters.

use std::path::PathBuf;

use serde::Serialize;
use tempfile::TempDir;

use super::cluster::Driver;
use super::receipt::{RECEIPT, commit, read_receipt};
use crate::error::{AtPath, Result};
use crate::graph::{Cluster, Journal, Runner, StageOutput, Step, Workspace, stages::EvaluateStep};
use crate::store::{Fingerprint, remove_folder};
use crate::{format::Manifest, monitor::Stage};

/// Tells this build from every other, even at the same version number.
const PROGRAM: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SOURCE_DIGEST"));

const KEY_DIGITS: usize = 24;
const EXCHANGE: &str = "exchange";
const CHECKPOINTS: &str = ".checkpoints";

pub struct Cache<'a> {
    pub root: PathBuf,
    /// Whether a stage runs even if it is up to date.
    pub is_forced: &'a dyn Fn(Stage) -> bool,
    /// The cluster's driver; `None` on one machine.
    pub cluster: Option<Driver<'a>>,
    /// How many scores the matrix will have, if it is written on this machine. A disk without room
    /// for them stops the run before it trains.
    pub matrix_cells: Option<usize>,
}

impl Cache<'_> {
    /// The name of a step's folder. On a cluster it is unique to the run, since tasks leave nothing
    /// in the cache that another run could reuse.
    fn step_name<S: Step>(&self, step: &S) -> String {
        let exchange = self.cluster.as_ref().map(|driver| &driver.name);
        folder_name(&S::STAGE.to_string(), &(PROGRAM, exchange, step))
    }
}

impl Runner for Cache<'_> {
    const HAS_CACHE: bool = true;

    fn run<S: Step>(
        &mut self,
        step: S,
        stage: Stage,
        journal: &mut Journal,
    ) -> Result<(StageOutput<S::Output>, bool)> {
        let (name, is_forced) = (self.step_name(&step), (self.is_forced)(stage));
        let path = &self.root.join(&name);
        let checkpoints = &self.root.join(format!("{name}{CHECKPOINTS}"));
        if is_forced {
            remove_folder(checkpoints)?;
        }
        let earlier = (!is_forced).then(|| read_receipt(path).ok()).flatten();
        let earlier = earlier.filter(|output| output.files.verify().is_ok());
        let cached = earlier.is_some();
        let work = |workspace: &Workspace| {
            if let Some(cells) = self.matrix_cells.filter(|_| stage <= Stage::Train) {
                journal.manifest.settings.score.check_room(&self.root, cells)?;
            }
            step.run(workspace)
        };
        let cluster = self.cluster.as_ref().map(|driver| driver as &dyn Cluster);
        let work = || commit([path, checkpoints], cluster, journal.monitor, work);
        // Removing the folder frees a full disk. The first error is the one to report.
        let output = earlier.map_or_else(work, Ok).inspect_err(|_| _ = remove_folder(path))?;
        remove_folder(checkpoints)?;
        // A preparatory step goes first, so that the last name is the last stage's own folder.
        let names = &mut journal.manifest.cache;
        names.insert(if stage == S::STAGE { names.len() } else { 0 }, name);
        Ok((output, cached))
    }

    fn folder_ahead(&self, step: &EvaluateStep) -> Result<Option<TempDir>> {
        let is_done = self.root.join(self.step_name(step)).join(RECEIPT).exists();
        if self.cluster.is_some() || is_done && !(self.is_forced)(Stage::Evaluate) {
            return Ok(None);
        }
        // It is named like a stage's folder, so that it is pruned if a killed run leaves it.
        let name = folder_name(&Stage::Evaluate.to_string(), &("ahead", step));
        remove_folder(&self.root.join(&name))?;
        let folder = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempdir_in(&self.root);
        folder.map(Some).or_cannot("write in", &self.root)
    }
}

/// The name of the folder in the cache that the machines of a run share.
pub fn exchange_name(run: &Manifest) -> String {
    folder_name(EXCHANGE, run)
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
