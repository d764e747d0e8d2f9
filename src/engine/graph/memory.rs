//! Runs the graph in memory, with no cache and no file.

use std::time::Instant;

use super::journal::Journal;
use super::plan::{Findings, Plan, Runner};
use super::step::{StageOutput, Step, Workspace};
use crate::format::{METRICS, Manifest, StoredRun, metric_columns};
use crate::monitor::{Monitor, Stage};
use crate::store::{Artifacts, Store};
use crate::{error::Result, trained::Setup};

pub struct InMemory {
    keeps_details: bool,
}

impl Runner for InMemory {
    const HAS_CACHE: bool = false;

    fn run<S: Step>(
        &mut self,
        step: S,
        _: Stage,
        journal: &mut Journal,
    ) -> Result<(StageOutput<S::Output>, bool)> {
        let (store, keeps_details) = (&Store::memory(), self.keeps_details);
        let (value, warnings) = journal.monitor.with_warnings(|monitor| {
            step.run(&Workspace { store, monitor, checkpoints: None, cluster: None, keeps_details })
        });
        // A failed stage returns no warnings, so they are given here: they may explain its error.
        let value =
            value.inspect_err(|_| warnings.iter().for_each(|x| journal.warn(x.to_string())))?;
        Ok((StageOutput { value, files: Artifacts::seal(store)?, warnings }, false))
    }
}

impl<'a> Plan<'a, InMemory> {
    pub fn in_memory(
        setup: &'a Setup,
        stages: &'a dyn Fn(Stage) -> bool,
        monitor: &'a Monitor,
    ) -> Self {
        let manifest = Manifest::begin(Some("fit"), setup.config.clone(), None);
        let runner = InMemory { keeps_details: stages(Stage::Score) };
        Self::new(setup, runner, Journal::new(manifest, monitor, Instant::now()), stages)
    }

    /// Puts the `cohort`'s tables and the stages' results together as a run in memory.
    pub fn into_run(self, cohort: &Artifacts, found: &Findings) -> Result<StoredRun> {
        let (store, mut manifest) = (Store::memory(), self.journal.manifest);
        cohort.link_into(&store)?;
        self.outputs.iter().try_for_each(|(under, files)| files.link_into(&store.within(under)))?;
        if manifest.stages.iter().any(|stage| stage.name == Stage::Evaluate) {
            store.write(METRICS, metric_columns(&manifest.run_id, &found.evaluation.rows))?;
        }
        manifest.files = Artifacts::seal(&store)?.files;
        Ok(StoredRun { store, manifest })
    }
}
