//! Checks and encodes the scenarios straight after `ingest`, so that a fault in one costs no training.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::cohort::{Cohort, Fitted, PRIORITIES, Roles, ScenarioKeys, ScenarioReader};
use crate::error::Result;
use crate::monitor::Stage;
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::inputs::{ScenarioInputs, check_same, keep_swapped};
use crate::pipeline::workspace::Workspace;
use crate::store::{Artifacts, Fingerprint};

#[derive(Serialize)]
pub struct ScenariosStep<'a> {
    pub cohort: Artifacts,
    pub roles: Roles,
    pub fitted: &'a Fitted,
    pub priority_by: &'a [String],
    /// Their paths are blank.
    pub scenarios: &'a [ScenarioKeys],
    /// These stand for `inputs`, which are opened only if the step is not skipped.
    pub fingerprints: BTreeMap<String, Fingerprint>,
    #[serde(skip)]
    pub inputs: Box<dyn FnOnce() -> Result<ScenarioInputs> + 'a>,
}

/// Each scenario's files are in a folder of its number.
pub fn each_scenario(files: &Artifacts) -> impl Iterator<Item = Artifacts> {
    (0..).map_while(|number| files.within(&format!("{number}/")))
}

impl Step for ScenariosStep<'_> {
    const STAGE: Stage = Stage::Simulate;
    type Output = ();

    fn run(self, workspace: &Workspace, _: &Executor) -> Result<()> {
        let inputs = (self.inputs)()?;
        check_same(&inputs.fingerprints, &self.fingerprints)?;
        let priorities = (self.priority_by, self.cohort.within(PRIORITIES).is_some());
        let cohort = Cohort::open(self.cohort)?;
        let reader = ScenarioReader::new(&cohort, self.roles, self.fitted, priorities);
        for (number, (keys, (sources, swapped))) in
            self.scenarios.iter().zip(inputs.each).enumerate()
        {
            let store = Artifacts {
                folder: workspace.folder.join(number.to_string()),
                ..Artifacts::default()
            };
            reader.read(keys, sources, &store, workspace.monitor)?;
            swapped.iter().try_for_each(|run| keep_swapped(run, &store.folder))?;
        }
        Ok(())
    }
}
