//! Checks the seats that the rules promise, and checks and encodes the scenarios. That is done
//! straight after `ingest`, so that a fault costs no training.

use serde::Serialize;

use crate::cohort::{
    Cohort, Fitted, PRIORITIES, Roles, Scenario, ScenarioKeys, ScenarioReader, ScenarioSources,
    SeatRules,
};
use crate::graph::inputs::PinnedInputs;
use crate::graph::step::{Step, Workspace};
use crate::{error::Result, monitor::Stage, settings::SCENARIO, store::Artifacts};

#[derive(Serialize)]
pub struct ScenariosStep<'a> {
    pub cohort: Artifacts,
    pub roles: Roles,
    pub fitted: &'a Fitted,
    pub rules: &'a SeatRules,
    /// The scenarios' keys. Their paths are unset, to keep them out of the cache key.
    pub scenarios: &'a [ScenarioKeys],
    pub inputs: PinnedInputs<'a>,
}

/// The files of each scenario, which are in a folder named by its position.
pub fn each_scenario(files: &Artifacts) -> impl Iterator<Item = Artifacts> {
    (0..).map_while(|number| files.within(&format!("{number}/")))
}

impl Step for ScenariosStep<'_> {
    const STAGE: Stage = Stage::Simulate;
    type Output = ();

    fn run(self, workspace: &Workspace) -> Result<()> {
        let mut inputs = (self.inputs.open)()?;
        let baseline = (self.rules, self.cohort.within(PRIORITIES).is_some());
        let cohort = Cohort::open(self.cohort)?;
        Scenario::baseline(&cohort, self.rules.clone())?.check_promises(&cohort)?;
        let reader = ScenarioReader::new(&cohort, self.roles, self.fitted, baseline);
        for (at, keys) in self.scenarios.iter().enumerate() {
            let name = |table| format!("{SCENARIO}{} {table}", at + 1);
            let store = workspace.store.within(&at.to_string());
            let [colleges, students, priorities] =
                ["colleges", "students", "priorities"].map(|x| inputs.tables.remove(&name(x)));
            let sources = ScenarioSources { colleges, students, priorities };
            reader.read(keys, sources, &store, workspace.monitor)?;
            inputs.keep_swapped(&name("priorities"), &store)?;
        }
        Ok(())
    }
}
