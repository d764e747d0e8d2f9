//! `simulate`: draws the market many times under each scenario, and backtests on held-out students.

use std::sync::Arc;

use serde::Serialize;

use super::{list_model::EvaluatedFiles, scenarios::each_scenario};
use crate::cohort::{Scenario, SeatRules};
use crate::format::{SimulationWriter, read_list_model, read_swapped};
use crate::graph::inputs::SWAPPED;
use crate::graph::step::{JobFiles, Step, Workspace};
use crate::market::{Backtest, Drawer, KnownPeriods, SimulateOptions, Simulation, Simulator};
use crate::{error::Result, model::RankingModel, monitor::Stage, store::Artifacts};

/// The report shows the make-up of no more groups at colleges than this, so no more is kept for it.
const SHOWN_MAKE_UP: usize = 1000;

#[derive(Serialize)]
pub struct SimulateStep<'a> {
    pub files: JobFiles,
    pub evaluated: &'a EvaluatedFiles,
    pub lists: Artifacts,
    pub scenarios: Artifacts,
    /// A run with the sides swapped, which stands for the table of priorities.
    pub swapped: Option<Artifacts>,
    pub rules: &'a SeatRules,
    pub options: SimulateOptions,
}

impl Step for SimulateStep<'_> {
    const STAGE: Stage = Stage::Simulate;
    type Output = Simulation;

    fn run(self, &Workspace { store, monitor, .. }: &Workspace) -> Result<Simulation> {
        let ((cohort, model), lists) = (&self.files.open()?, &*read_list_model(&self.lists.store)?);
        let (run, rules) = (self.swapped.map(read_swapped).transpose()?, self.rules);
        let mut all = vec![(Scenario::baseline(cohort, rules.clone())?, None)];
        for files in each_scenario(&self.scenarios) {
            let run = files.within(SWAPPED).map(read_swapped).transpose()?;
            all.push((Scenario::open(files, cohort)?, run));
        }
        let (run, options) = (run.as_ref(), self.options);
        let scenarios = Vec::from_iter(all.iter().map(|x| (&x.0, x.1.as_ref().or(run))));
        let writer =
            SimulationWriter::new(store, cohort, &Vec::from_iter(all.iter().map(|x| &x.0)))?;

        let drawer = &Drawer::new(model, lists);
        let appeals = &drawer.appeals(&lists.counts, &cohort.capacities()?);
        let simulator = Simulator { drawer, appeals, options, monitor };
        let mut scenarios = simulator.simulate(cohort, &scenarios, |at, market, shard, rows| {
            writer.write_chances(at, market, shard, rows)
        })?;
        let periods = KnownPeriods::new(&simulator, cohort, rules, run.is_some())?;
        let cutoff_start = periods.anchor(&mut scenarios)?;
        if cutoff_start.is_none() && cohort.college_columns()?.published.is_some() {
            monitor.warn("`colleges.cutoff` is not used: it needs one priority score, and the period before the last needs values, seats, lists and priorities");
        }
        writer.write_results(&scenarios)?;
        scenarios
            .iter_mut()
            .filter(|x| x.make_up.len() > SHOWN_MAKE_UP)
            .for_each(|x| x.make_up.clear());
        let test = |model: Arc<RankingModel>| match periods.backtest()? {
            None => Backtest::run(cohort, (&model, lists), (rules, run), options, monitor),
            ahead => Ok(ahead),
        };
        let backtest = self.evaluated.read(cohort)?.map(test).transpose()?.flatten();
        backtest.iter().try_for_each(|backtest| writer.write_backtest(backtest))?;
        let is_drift_measured = lists.counts.iter().filter(|period| period.lists > 0).count() > 1;
        let (draws, drift) = (options.draws, appeals.drift);
        Ok(Simulation { draws, drift, is_drift_measured, scenarios, backtest, cutoff_start })
    }
}
