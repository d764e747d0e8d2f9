//! `simulate`: draws the market many times under each scenario, and tests the method on held-out students.

use std::sync::Arc;

use serde::Serialize;

use super::{assign::PriorityInputs, scenarios::each_scenario};
use crate::format::{read_list_model, read_model, read_swapped};
use crate::market::{SimulateOptions, Simulation};
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::inputs::SWAPPED;
use crate::pipeline::simulation::MarketInputs;
use crate::pipeline::workspace::{JobFiles, Workspace};
use crate::{cohort::Scenario, error::Result, monitor::Stage, store::Artifacts};

#[derive(Serialize)]
pub struct SimulateStep<'a> {
    pub files: JobFiles,
    /// The model that has not learned from the held-out students.
    pub evaluated: Artifacts,
    pub lists: Artifacts,
    pub scenarios: Artifacts,
    pub priorities: PriorityInputs<'a>,
    pub options: SimulateOptions,
}

impl Step for SimulateStep<'_> {
    const STAGE: Stage = Stage::Simulate;
    type Output = Simulation;

    fn run(self, workspace: &Workspace, _: &Executor) -> Result<Simulation> {
        let ((cohort, model), lists) =
            (&self.files.open()?, &read_list_model(&self.lists.folder)?.0);
        let (run, evaluated) = (&self.priorities.open_run()?, &read_model(&self.evaluated)?);
        let open = |files: Artifacts| {
            let run = files.within(SWAPPED).as_ref().map(read_swapped).transpose()?;
            Ok((Scenario::open(Arc::new(files), cohort)?, run))
        };
        let scenarios = each_scenario(&self.scenarios).map(open).collect::<Result<_>>()?;
        let rule = self.priorities.rule(run);
        let store = Artifacts { folder: workspace.folder.to_owned(), ..Artifacts::default() };
        let inputs = MarketInputs { cohort, model, evaluated, lists, rule, scenarios };
        inputs.simulate(self.options, &store, workspace.monitor)
    }
}
