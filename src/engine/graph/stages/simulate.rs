//! `simulate`: draws the market many times under each scenario, and backtests on held-out students.

use std::sync::Arc;

use serde::Serialize;

use super::{assign::PriorityInputs, ingest::read_pretrained, scenarios::each_scenario};
use crate::cohort::{Cohort, Scenario};
use crate::format::{SimulationWriter, read_list_model, read_model, read_swapped};
use crate::graph::inputs::SWAPPED;
use crate::graph::step::{JobFiles, Step, Workspace};
use crate::market::{Backtest, Drawer, PriorityRule, SimulateOptions, Simulation, Simulator};
use crate::{
    error::Result, model::RankingModel, monitor::Stage, store::Artifacts, train::for_cohort,
};

#[derive(Serialize)]
pub struct SimulateStep<'a> {
    pub files: JobFiles,
    pub evaluated: Artifacts,
    pub pretrained: Option<Artifacts>,
    pub lists: Artifacts,
    pub scenarios: Artifacts,
    pub priorities: &'a PriorityInputs<'a>,
    pub options: SimulateOptions,
}

impl SimulateStep<'_> {
    /// The model that was not trained on the held-out students. Without it there is no backtest.
    fn backtested(&self, cohort: &Cohort) -> Result<Option<Arc<RankingModel>>> {
        let evaluated = read_model(&self.evaluated.store)?;
        let Some(files) = &self.pretrained else { return Ok(Some(evaluated)) };
        let pretrained = read_pretrained(files)?;
        let Some(before) = pretrained.evaluated()? else { return Ok(None) };
        if Arc::ptr_eq(&before, &pretrained.ranking) {
            return Ok(Some(evaluated));
        }
        let mut model = for_cohort(&before, cohort, evaluated.parameters.similarity)?;
        model.rules = evaluated.rules.clone();
        model.parameters.scale = evaluated.parameters.scale;
        Ok(Some(model.into()))
    }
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
        let backtest = self.backtested(cohort)?.map(test).transpose()?.flatten();
        backtest.iter().try_for_each(|backtest| writer.write_backtest(backtest))?;
        let is_drift_measured = lists.counts.iter().filter(|period| period.lists > 0).count() > 1;
        let (draws, drift) = (options.draws, appeals.drift);
        Ok(Simulation { draws, drift, is_drift_measured, scenarios, backtest })
    }
}
