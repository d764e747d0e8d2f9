//! Simulates a market in memory, as a pipeline with the key `model` does.

use std::sync::Arc;

use arrow::array::RecordBatch;

use super::{keys::CallSettings, model::PythonModel};
use crate::cohort::{Cohort, Roles, Scenario, ScenarioReader, View};
use crate::format::{SIMULATION, StoredRun, read_swapped};
use crate::market::{ListLearner, PriorityRule};
use crate::model::ListModel;
use crate::monitor::{Monitor, Stage};
use crate::pipeline::{Inputs, MarketInputs, ScenarioInputs, table_paths};
use crate::train::{FactorOptions, Factorizer};
use crate::{api::Stages, error::Result, error::bail, evaluate::ListStats, store::MemoryStore};

impl PythonModel {
    /// The files of a run's `simulation/`, by their names there. `keys` must have `[simulate]`.
    /// `has_fit_tables` says whether they name a table of pair features or of eligibility of the fit.
    pub fn simulate(
        &self,
        keys: &CallSettings,
        has_fit_tables: bool,
        monitor: &Monitor,
    ) -> Result<Vec<(String, RecordBatch)>> {
        let (config, mut stages) = (&keys.config()?, Stages::new(monitor));
        let Inputs { sources, swapped, .. } = Inputs::open(config, &table_paths(config))?;
        // The fit's tables of pairs name the fit's students.
        let mut roles = Roles { skips_other_students: [true, false], ..config.roles() };
        let fitted = self.model.fitted_for(&sources, &mut roles)?;
        let (cohort, summary) = &stages.ingest(&sources, &roles, Some(&fitted))?;
        if has_fit_tables {
            self.check_students_of_fit(cohort)?;
        }

        let swapped_of =
            |run: Option<StoredRun>| run.map(|run| read_swapped(&run.files())).transpose();
        let (has_table, mut scenarios) = (sources.scores.is_some(), Vec::new());
        let reader = ScenarioReader::new(
            cohort,
            config.roles(),
            &summary.fitted,
            (config.priority_by(), has_table),
        );
        for (keys, (sources, run)) in
            config.scenarios().iter().zip(ScenarioInputs::open(config)?.each)
        {
            let store = MemoryStore::default();
            reader.read(keys, sources, &store, monitor)?;
            scenarios.push((Scenario::open(Arc::new(store), cohort)?, swapped_of(run)?));
        }

        let (run, store) = (swapped_of(swapped)?, MemoryStore::default());
        stages.run(Stage::Simulate, |monitor| {
            let stats = ListStats::of(&View::training(cohort), config.evaluate.levels)?;
            let options = FactorOptions {
                similarity: self.model.parameters.similarity,
                ..config.factor_options()
            };
            let factorizer = Factorizer { cohort, options, monitor };
            let model = &factorizer.pretrained(&self.model, &stats)?.0;
            let before = self.evaluated().map(|x| factorizer.pretrained(x, &stats)).transpose()?;
            let evaluated = before.as_ref().map_or(model, |x| &x.0);
            let learner = ListLearner { cohort, monitor };
            let lists = match self.lists(monitor)? {
                Some(lists) => ListModel::clone(&lists),
                None => learner.fit(model, config.pairs.levels.get() as usize, config.seed)?,
            };
            let lists = &learner.calibrate(model, lists, &summary.period)?;
            let rule = PriorityRule::first_of(run.as_ref(), has_table, config.priority_by());
            let inputs = MarketInputs { cohort, model, evaluated, lists, rule, scenarios };
            inputs.simulate(config.simulate_options().expect("the caller sets it"), &store, monitor)
        })?;
        let tables = store.into_tables().map(|(name, x)| (name[SIMULATION.len()..].to_owned(), x));
        // A refitted model has trained on the held-out students, so a backtest would flatter it.
        let can_backtest = !config.train.refit || self.evaluated().is_some();
        Ok(tables.filter(|table| can_backtest || !table.0.starts_with("backtest")).collect())
    }

    /// A new intake may reuse the fit's ids, and must not get the rows that were given for those.
    fn check_students_of_fit(&self, cohort: &Cohort) -> Result<()> {
        let Some(known) = self.fit_students()? else { return Ok(()) };
        for shard in View::latest(cohort).shards {
            let (ids, students) = cohort.students(shard)?;
            if let Err(id) = known.find(&ids, &students) {
                bail!(
                    "student `{id:.100}` is not the fit's student of that id, so the fit's \
                     `features.table` and `eligibility.table` do not apply; give them in `settings`"
                );
            }
        }
        Ok(())
    }
}
