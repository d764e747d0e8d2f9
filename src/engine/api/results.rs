//! Applies a trained model to a cohort in memory: recommendations, demand, seats and so on.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;

use super::{dataset::Dataset, settings::Settings};
use crate::cohort::{Cohort, OtherRows, View, published_tables};
use crate::error::{Error, Result, bail};
use crate::graph::{Plan, SEATS_ALONE, table_paths};
use crate::input::{folded, id_texts};
use crate::settings::{SCENARIO, TableSetting};
use crate::trained::{Model, Setup};
use crate::{
    format::StoredRun, format::find_table, monitor::Stage, store::Artifacts, store::json_bytes,
};

/// The tables that a run would publish, from [`Model::run`], [`Model::simulate`] or [`assign`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Results {
    /// The batches of each table, by the name that `docs/output.md` gives it, without `.parquet`.
    pub tables: BTreeMap<String, Vec<RecordBatch>>,
    /// Warnings about the input or the settings, such as that students have no open college.
    pub warnings: Vec<String>,
}

impl Results {
    /// The batches of one table, such as `demand` or `mutual/students`.
    pub fn table(&self, name: &str) -> Result<&[RecordBatch]> {
        find_table(&self.tables, name).map(Vec::as_slice)
    }

    fn of(run: StoredRun) -> Result<Self> {
        // In memory the model's files are not tables, so they are left to `save`.
        let tables = run.tables().into_iter().filter(|table| !table.0.contains("model/"));
        let tables = tables.map(|(name, files)| Ok((name.to_owned(), run.read_parts(&files)?)));
        let tables = tables.collect::<Result<_>>()?;
        Ok(Self { tables, warnings: run.manifest.warnings })
    }
}

/// Gives out the seats from the stated lists, by the rules of `[assign]` and with no model.
///
/// The tables are `assignment`, `assignment_lists`, `cutoffs` and `refusals`. The seats are in
/// `colleges.capacity`, or else in the column `capacity`.
///
/// ```
/// use matchrank::{Dataset, Settings};
///
/// let settings = Settings::new().set("assign.priority_by", "['gpa']").set("assign.swaps", true);
/// let results = matchrank::assign(&Dataset::synthetic(300, 20, 0), &settings)?;
/// assert_eq!(results.table("assignment")?[0].num_rows(), 300);
/// assert_eq!(results.table("cutoffs")?[0].num_rows(), 20);
/// # Ok::<(), matchrank::Error>(())
/// ```
pub fn assign(data: &Dataset, settings: &Settings) -> Result<Results> {
    let settings = &data.added_to(settings);
    let setup = settings.over(&Setup::default())?;
    let mut config = setup.config.for_seats_alone();
    config.colleges.capacity.get_or_insert("capacity".to_owned());
    let setup = &Setup { config: config.checked().map_err(Error::input)?, ..setup };
    settings.perform(|monitor| {
        let (paths, stages) = (table_paths(&setup.config), |stage| SEATS_ALONE.contains(&stage));
        let mut plan = Plan::in_memory(setup, &stages, monitor);
        let ingested = plan.ingest(&paths, None, OtherRows::Refused)?;
        let found = plan.run(&ingested, None)?;
        Results::of(plan.into_run(&Artifacts::default(), &found)?)
    })
}

impl Model {
    /// Does in memory what a pipeline does once it has trained: it recommends, evaluates, and runs
    /// each of `[mutual]`, `[demand]`, `[assign]` and `[simulate]` that is set. There is no matrix
    /// of scores, which [`score_batch`](Self::score_batch) gives, and a refitted model is not
    /// evaluated.
    ///
    /// `settings` change those of the fit, except for `[split]`. Nothing is trained, so `[train]`,
    /// `[factorize]` and `evaluate.folds` play no part. A dataset with no colleges has the fit's,
    /// and one with no preferences has students who are all yet to choose.
    ///
    /// ```
    /// use matchrank::{Dataset, Settings};
    ///
    /// let data = Dataset::synthetic(300, 20, 0);
    /// let model = matchrank::fit(&data, &Settings::new())?.model;
    /// let next_year = Dataset::new(Dataset::synthetic(400, 20, 1).students().to_vec(), [], []);
    /// let settings = Settings::new().set("demand", "{}").set("assign", "{}");
    /// let results = model.run(&next_year, &settings)?;
    /// assert_eq!(results.table("demand")?[0].num_rows(), 20);
    /// assert_eq!(results.table("assignment")?[0].num_rows(), 400);
    /// # Ok::<(), matchrank::Error>(())
    /// ```
    pub fn run(&self, data: &Dataset, settings: &Settings) -> Result<Results> {
        let settings = &data.added_to(settings);
        // A refitted model has trained on the held-out students, so its metrics would flatter it.
        let stages =
            if self.setup.config.train.refit { |x| x != Stage::Evaluate } else { |_| true };
        self.run_stages(settings.over(&self.setup)?, settings, stages)
    }

    /// Like [`run`](Self::run), but only simulates, with or without a `[simulate]` section. The
    /// tables are those of `simulation/`.
    pub fn simulate(&self, data: &Dataset, settings: &Settings) -> Result<Results> {
        let settings = &data.added_to(settings);
        let mut setup = settings.over(&self.setup)?;
        (setup.config.demand, setup.config.mutual) = (None, None);
        setup.config.simulate.get_or_insert_default();
        let mut results =
            self.run_stages(setup, settings, |x| [Stage::Factorize, Stage::Simulate].contains(&x))?;
        results.tables.retain(|name, _| name.starts_with("simulation/"));
        Ok(results)
    }

    fn run_stages(
        &self,
        setup: Setup,
        settings: &Settings,
        stages: fn(Stage) -> bool,
    ) -> Result<Results> {
        let setup = &self.for_other_students(setup)?;
        settings.perform(|monitor| {
            let paths = table_paths(&setup.config);
            let mut plan = Plan::in_memory(setup, &stages, monitor);
            let ingested = plan.ingest(&paths, Some(self.clone()), OtherRows::InPairTables)?;
            self.check_students(&Cohort::open(ingested.files.clone())?, setup, settings)?;
            let found = plan.run(&ingested, None)?;
            Results::of(plan.into_run(&published_tables(&ingested.files), &found)?)
        })
    }

    /// Drops the settings that hold only for the fit's own tables, and checks the rest.
    fn for_other_students(&self, mut setup: Setup) -> Result<Setup> {
        (setup.config.train.refit, setup.config.evaluate.folds) = (false, None);
        let (config, students) = (&setup.config, setup.batches(&setup.config.students.path));
        let lacks = |column: &String| {
            let mut fields = students.into_iter().flatten().flat_map(|x| x.schema_ref().fields());
            students.is_some() && !fields.any(|field| folded(field.name()) == folded(column))
        };
        if !config.colleges.path.is_set() {
            bail!("the model was saved with no table of colleges; give `colleges`");
        } else if config.is_log() && !config.preferences.path.is_set() {
            bail!("the model was trained on a log; give the events up to now as `preferences`");
        } else if json_bytes(&config.split) != json_bytes(&self.setup.config.split) {
            bail!(
                "[split] must stay the fit's, or students whom the model was trained on would count \
                 as held out; remove it from `settings`"
            );
        } else if !config.preferences.path.is_set()
            || config.split.column.as_ref().is_some_and(lacks)
        {
            setup.config.split = Default::default();
        }
        if setup.config.assign.is_some() || setup.config.simulate.is_some() {
            setup.config.colleges.capacity.get_or_insert("capacity".to_owned());
        }
        setup.config.score.matrix = Some(false);
        Ok(Setup { config: setup.config.checked().map_err(Error::input)?, ..setup })
    }

    /// Refuses to apply the fit's tables of pairs or priorities to students who were not in the
    /// fit. A new intake may reuse the fit's ids, so the profiles are compared too.
    fn check_students(&self, cohort: &Cohort, setup: &Setup, settings: &Settings) -> Result<()> {
        let own = settings.applied_to(toml::Table::new()).unwrap_or_default().config.tables();
        let tables = setup.config.tables();
        let has_own_students = |name: &str| {
            let students = name.replace("priorities", "students");
            name.starts_with(SCENARIO) && tables.iter().any(|x| x.name == students)
        };
        let of_fit = tables.iter().find(|table| {
            let is_given = own.iter().any(|x| x.name == table.name && x.keys.path.is_set());
            let names_students =
                !["students", "colleges", "preferences"].iter().any(|x| table.name.ends_with(x));
            names_students && !is_given && !has_own_students(&table.name)
        });
        let Some(TableSetting { place, .. }) = of_fit else { return Ok(()) };
        let Ok(known) = self.known_students() else {
            bail!(
                "the model keeps no students, so the fit's {place} may not be of these; give it in `settings`"
            );
        };
        for shard in View::latest(cohort).shards {
            let (ids, students) = cohort.students(shard)?;
            for (row, id) in id_texts(&ids).iter().map(Option::unwrap_or_default).enumerate() {
                if known.find_same(id, &students, row).is_none() {
                    bail!(
                        "student `{id:.100}` is not the fit's student of that id, so the fit's \
                         {place} does not apply; give it in `settings`"
                    );
                }
            }
        }
        Ok(())
    }
}
