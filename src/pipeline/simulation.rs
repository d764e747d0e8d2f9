//! A whole simulation, from the encoded cohort to its tables, in a folder or in memory.

use crate::cohort::{Cohort, Scenario};
use crate::format::SimulationWriter;
use crate::market::{
    Backtest, Drawer, PriorityRule, SimulateOptions, Simulation, Simulator, SwappedRun,
};
use crate::model::{ListModel, Model};
use crate::{error::Result, monitor::Monitor, store::TableStore};

pub struct MarketInputs<'a> {
    pub cohort: &'a Cohort,
    pub model: &'a Model,
    /// The model that has not learned from the held-out students.
    pub evaluated: &'a Model,
    pub lists: &'a ListModel,
    pub rule: PriorityRule<'a>,
    /// Those beside the baseline, each with any run that gives its priorities.
    pub scenarios: Vec<(Scenario, Option<SwappedRun>)>,
}

impl MarketInputs<'_> {
    pub fn simulate(
        self,
        options: SimulateOptions,
        store: &dyn TableStore,
        monitor: &Monitor,
    ) -> Result<Simulation> {
        let Self { cohort, model, evaluated, lists, rule, scenarios: mut all } = self;
        all.insert(0, (Scenario::baseline(cohort)?, None));
        all[0].0.colleges.labels = cohort.labels()?;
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
        let backtest = Backtest::run(cohort, (evaluated, lists), rule, options, monitor)?;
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
