//! A model as Python holds it: fitted, loaded and saved.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;

use super::{fit_students::FitStudents, keys::CallSettings};
use crate::api::{Stages, fit_sources};
use crate::cohort::{Cohort, FEATURES, UsedColumns, View, used_college_columns};
use crate::error::{AtPath, Result, bail};
use crate::format::{
    MANIFEST, MODEL, StoredRun, metric_columns, open_model, read_students, write_list_model,
};
use crate::input::{Diagnostics, Table};
use crate::model::{ListModel, Model};
use crate::pipeline::{open_sources, table_paths};
use crate::store::{Spill, latest, record_batch};
use crate::{market::ListLearner, monitor::Monitor, settings::Config};

/// The content of files, by their names in a run's folder.
pub type Files = BTreeMap<String, Vec<u8>>;

/// What a model of lists is fitted on. Most callers never simulate, so that waits until it is needed.
struct ListTraining {
    cohort: Cohort,
    period: String,
    /// The model from before a refit.
    evaluated: Option<Model>,
    usual_length: usize,
    seed: u64,
}

/// It holds all that it needs to score, whatever becomes of its folder.
pub struct PythonModel {
    pub(super) model: Model,
    training: Option<ListTraining>,
    lists: OnceLock<Arc<ListModel>>,
    /// The published run that it was loaded from.
    run: Option<PathBuf>,
    fit_students: OnceLock<FitStudents>,
}

impl PythonModel {
    fn new(model: Model, training: Option<ListTraining>, run: Option<PathBuf>) -> Self {
        Self { model, training, lists: OnceLock::new(), run, fit_students: OnceLock::new() }
    }

    /// Returns the table of metrics too.
    pub fn fit(keys: &CallSettings, tune: bool, monitor: &Monitor) -> Result<(Self, RecordBatch)> {
        let config = Config { assign: None, simulate: None, ..keys.config()? };
        let of_runs = [
            ("[gate]", config.gate_options().is_some()),
            ("[demand]", config.demand.is_some()),
            ("[mutual]", config.mutual.is_some()),
            ("`model`", config.model.is_some()),
            ("`train.warm_start`", config.train.warm_start),
        ];
        if let Some((key, _)) = of_runs.iter().find(|key| key.1) {
            bail!("{key} belongs to a published run; remove it, or call `matchrank.run`");
        }
        let sources = open_sources(&table_paths(&config), None)?;
        let parts = fit_sources(&sources, &config, tune, &mut Stages::new(monitor))?;
        let (model, evaluated) = match parts.refitted {
            Some(refitted) => (refitted, Some(parts.model)),
            None => (parts.model, None),
        };
        let (cohort, period, seed) = (parts.cohort, parts.period, config.seed);
        let usual_length = config.pairs.levels.get() as usize;
        let training = Some(ListTraining { cohort, period, evaluated, usual_length, seed });
        let metrics = record_batch(metric_columns("fit", &parts.metrics));
        Ok((Self::new(model, training, None), metrics))
    }

    /// With those of the `wanted` files that are there.
    pub fn load(run: &Path, wanted: &[String]) -> Result<(Self, Files)> {
        let names = Vec::from_iter(wanted.iter().map(String::as_str));
        let address = latest::address(run)?;
        let folder = latest::resolve(&address, &[&[MODEL], &names[..]].concat())?;
        let mut model = open_model(&folder)?.0;
        let weights = (model.parameters.weights)()?;
        model.parameters.weights = Arc::new(move || Ok(weights.clone()));
        let read = |name: &String| {
            let path = folder.join(name);
            Ok((name.clone(), fs::read(&path).or_cannot("read", &path)?))
        };
        let files = wanted.iter().filter(|name| folder.join(name).exists()).map(read);
        let run = folder.join(MANIFEST).exists().then_some(address);
        Ok((Self::new(model, None, run), files.collect::<Result<_>>()?))
    }

    /// `files` join the model's. One that is to simulate later needs `with_lists`.
    pub fn save(
        &self,
        folder: &Path,
        files: &Files,
        with_lists: bool,
        monitor: &Monitor,
    ) -> Result<()> {
        self.model.save_with(folder, |draft| {
            if with_lists && let Some(lists) = self.lists(monitor)? {
                write_list_model(draft, &lists)?;
            }
            let write =
                |(name, bytes)| fs::write(draft.join(name), bytes).or_cannot("write in", folder);
            files.iter().try_for_each(write)
        })
    }

    /// A table of one column, in the order of the scores.
    pub fn college_ids(&self) -> RecordBatch {
        record_batch(vec![("college_id", self.model.colleges.ids.array.clone())])
    }

    /// The columns of `colleges.path` that a simulation reads.
    pub fn used_college_columns(&self, keys: &CallSettings) -> Result<UsedColumns> {
        let (config, diagnostics) = (keys.unchecked()?, Diagnostics::default());
        let (source, roles) = (table_paths(&config)["colleges"].open()?, config.roles());
        let expected = roles.expected("colleges");
        let table =
            Table::parse(&*source, &expected, roles.spelling, &Spill::Memory, &diagnostics)?;
        let table = table.with_times(self.model.encoders().colleges.time_reading());
        used_college_columns(&table, &roles, self.model.encoders())
    }

    /// The model from before a refit, if this one was fitted here with one.
    pub(super) fn evaluated(&self) -> Option<&Model> {
        self.training.as_ref()?.evaluated.as_ref()
    }

    /// The students of the fit or of the published run. A saved model has none, and nor has a run
    /// that has been removed.
    pub(super) fn fit_students(&self) -> Result<Option<&FitStudents>> {
        // Read outside the lock, which a forked child could never take.
        if self.fit_students.get().is_none() {
            let students = if let Some(ListTraining { cohort, .. }) = &self.training {
                FitStudents::new(
                    View::latest(cohort).shards.into_iter().map(|x| cohort.students(x)),
                )?
            } else if let Some(Ok(run)) =
                self.run.as_ref().map(|x| StoredRun::named(x, &[FEATURES]))
            {
                run.files().select(&[FEATURES]).verify()?;
                FitStudents::new(read_students(&run.folder, &self.model))?
            } else {
                return Ok(None);
            };
            _ = self.fit_students.set(students);
        }
        Ok(self.fit_students.get())
    }

    /// The model of lists, if it was stored or can be fitted.
    pub(super) fn lists(&self, monitor: &Monitor) -> Result<Option<Arc<ListModel>>> {
        let Some(training) = &self.training else { return Ok(self.model.lists.clone()) };
        // Fitted outside the lock, which a forked child could never take.
        if self.lists.get().is_none() {
            let learner = ListLearner { cohort: &training.cohort, monitor };
            let evaluated = training.evaluated.as_ref().unwrap_or(&self.model);
            let lists = learner.fit(evaluated, training.usual_length, training.seed)?;
            _ = self.lists.set(learner.calibrate(&self.model, lists, &training.period)?.into());
        }
        Ok(self.lists.get().cloned())
    }
}
