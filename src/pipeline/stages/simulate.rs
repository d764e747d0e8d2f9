//! `simulate`: draws the market many times under each scenario, and tests the method on held-out students.

use std::sync::Arc;

use serde::Serialize;

use super::{assign::PriorityInputs, scenarios::each_scenario};
use crate::format::{SimulationWriter, read_list_model, read_model, read_swapped};
use crate::market::{Backtest, Drawer, PriorityRule, SimulateOptions, Simulation, Simulator};
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::inputs::SWAPPED;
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
        let (run, options, monitor) =
            (&self.priorities.open_run()?, self.options, workspace.monitor);
        let (rule, mut all) =
            (self.priorities.rule(run), vec![(Scenario::baseline(cohort)?, None)]);
        all[0].0.colleges.labels = cohort.labels()?;
        for files in each_scenario(&self.scenarios) {
            let run = files.within(SWAPPED).as_ref().map(read_swapped).transpose()?;
            all.push((Scenario::open(Arc::new(files), cohort)?, run));
        }
        let scenarios = Vec::from_iter(
            all.iter().map(|x| (&x.0, x.1.as_ref().map_or(rule, PriorityRule::Swapped))),
        );
        let writer = SimulationWriter::new(
            workspace.folder,
            cohort,
            &Vec::from_iter(all.iter().map(|x| &x.0)),
        )?;

        let drawer = &Drawer::new(model, lists);
        let appeals = &drawer.appeals(&lists.counts, &cohort.capacities()?);
        let simulator = Simulator { drawer, appeals, options, monitor };
        let scenarios = simulator.simulate(cohort, &scenarios, |at, market, shard, rows| {
            writer.write_chances(at, market, shard, rows)
        })?;
        writer.write_results(&scenarios)?;
        let backtest =
            Backtest::run(cohort, (&read_model(&self.evaluated)?, lists), rule, options, monitor)?;
        backtest.iter().try_for_each(|backtest| writer.write_backtest(backtest))?;
        let is_drift_measured = lists.counts.iter().filter(|period| period.lists > 0).count() > 1;
        Ok(Simulation {
            draws: options.draws,
            drift: appeals.drift,
            is_drift_measured,
            scenarios,
            backtest,
        })
    }
}
