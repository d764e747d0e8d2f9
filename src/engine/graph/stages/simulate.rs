//! `simulate`: draws the market many times under each scenario, and backtests on held-out students.

use std::sync::Arc;

use serde::Serialize;

use super::{assign::PriorityInputs, list_model::EvaluatedFiles, scenarios::each_scenario};
use crate::cohort::Scenario;
use crate::format::{SimulationWriter, read_list_model, read_swapped};
use crate::graph::inputs::SWAPPED;
use crate::graph::step::{JobFiles, Step, Workspace};
use crate::market::{Backtest, Drawer, PriorityRule, SimulateOptions, Simulation, Simulator};
use crate::{error::Result, model::RankingModel, monitor::Stage, store::Artifacts};

#[derive(Serialize)]
pub struct SimulateStep<'a> {
    pub files: JobFiles,
    pub evaluated: &'a EvaluatedFiles,
    pub lists: Artifacts,
    pub scenarios: Artifacts,
    pub priorities: &'a PriorityInputs<'a>,
    pub options: SimulateOptions,
}

impl Step for SimulateStep<'_> {
    const STAGE: Stage = Stage::Simulate;
    type Output = Simulation;

    fn run(self, &Workspace { store, monitor, .. }: &Workspace) -> Result<Simulation> {
        let ((cohort, model), lists) = (&self.files.open()?, &*read_list_model(&self.lists.store)?);
        let run = &self.priorities.open_run()?;
        let mut all = vec![(Scenario::baseline(cohort)?, None)];
        all[0].0.colleges.labels = cohort.labels()?;
        for files in each_scenario(&self.scenarios) {
            let run = files.within(SWAPPED).map(read_swapped).transpose()?;
            all.push((Scenario::open(files, cohort)?, run));
        }
        let (rule, options) = (self.priorities.rule(run), self.options);
        let scenarios = Vec::from_iter(
            all.iter().map(|x| (&x.0, x.1.as_ref().map_or(rule, PriorityRule::Swapped))),
        );
        let writer =
            SimulationWriter::new(store, cohort, &Vec::from_iter(all.iter().map(|x| &x.0)))?;

        let drawer = &Drawer::new(model, lists);
        let appeals = &drawer.appeals(&lists.counts, &cohort.capacities()?);
        let simulator = Simulator { drawer, appeals, options, monitor };
        let scenarios = simulator.simulate(cohort, &scenarios, |at, market, shard, rows| {
            writer.write_chances(at, market, shard, rows)
        })?;
        writer.write_results(&scenarios)?;
        let test =
            |x: Arc<RankingModel>| Backtest::run(cohort, (&x, lists), rule, options, monitor);
        let backtest = self.evaluated.read(cohort)?.map(test).transpose()?.flatten();
        backtest.iter().try_for_each(|backtest| writer.write_backtest(backtest))?;
        let is_drift_measured = lists.counts.iter().filter(|period| period.lists > 0).count() > 1;
        let (draws, drift) = (options.draws, appeals.drift);
        Ok(Simulation { draws, drift, is_drift_measured, scenarios, backtest })
    }
}
