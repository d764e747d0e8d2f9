//! A model as Python holds it: fitted, loaded and saved.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;

use super::keys::CallSettings;
use crate::api::{Stages, fit_sources};
use crate::error::{AtPath, Result, bail};
use crate::format::{MODEL, metric_columns, open_model, write_list_model};
use crate::model::{ListModel, Model};
use crate::pipeline::{open_sources, table_paths};
use crate::store::{latest, record_batch};
use crate::{cohort::Cohort, market::ListLearner, monitor::Monitor, settings::Config};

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

/// It holds all that it needs, whatever becomes of its folder.
pub struct PythonModel {
    pub(super) model: Model,
    training: Option<ListTraining>,
    lists: OnceLock<Arc<ListModel>>,
}

impl PythonModel {
    /// Returns the table of metrics too.
    pub fn fit(keys: &CallSettings, tune: bool, monitor: &Monitor) -> Result<(Self, RecordBatch)> {
        let config = Config { assign: None, simulate: None, ..keys.config()? };
        let of_runs = [
            ("[gate]", config.gate.is_some()),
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
        Ok((Self { model, training, lists: OnceLock::new() }, metrics))
    }

    /// With those of the `wanted` files that are there.
    pub fn load(run: &Path, wanted: &[String]) -> Result<(Self, Files)> {
        let names = Vec::from_iter(wanted.iter().map(String::as_str));
        let folder = latest::resolve(run, &[&[MODEL], &names[..]].concat())?;
        let mut model = open_model(&folder)?.0;
        let weights = (model.parameters.weights)()?;
        model.parameters.weights = Arc::new(move || Ok(weights.clone()));
        let read = |name: &String| {
            let path = folder.join(name);
            Ok((name.clone(), fs::read(&path).or_cannot("read", &path)?))
        };
        let files = wanted.iter().filter(|name| folder.join(name).exists()).map(read);
        Ok((Self { model, training: None, lists: OnceLock::new() }, files.collect::<Result<_>>()?))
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
