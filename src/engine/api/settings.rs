//! The settings of a fit in memory.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrow::array::RecordBatch;
use serde::Serialize;
use serde_json::{Value, json};

use crate::error::{Error, Result, bail};
use crate::monitor::{Monitor, on_threads};
use crate::settings::{Config, config_of, keys_of, set_json, set_text};
use crate::trained::{Given, Model, OwnStudents, Setup};
use crate::{input::Location, model::Similarity, train::Mode, train::loss::Loss};

#[derive(Debug, Clone)]
enum Change {
    Text(String),
    Json(Value),
    /// A value that cannot be used. The reason is reported when the settings are applied.
    Refused(&'static str),
}

/// How to read a [`Dataset`](super::Dataset) and fit a model. The defaults are a pipeline file's.
///
/// The common keys have typed methods, and [`set`](Self::set) reaches the others. All are checked
/// when they are used, and an error names the key as `docs/pipeline.md` does.
///
/// ```
/// use matchrank::{Dataset, Loss, Mode, Settings, Similarity};
///
/// let settings = Settings::new()
///     .split(0.2, 0.1)
///     .loss(Loss::PlackettLuce)
///     .mode(Mode::Deterministic)
///     .epochs(5)
///     .learning_rate(0.1)
///     .l2(3.0)
///     .dimensions(4)
///     .similarity(Similarity::Dot)
///     .cutoffs([3])
///     .seed(7)
///     .threads(1)
///     .set("colleges.label", "name");
/// let fit = matchrank::fit(&Dataset::synthetic(300, 20, 0), &settings)?;
/// assert!(fit.metrics.iter().all(|metric| metric.k.is_none_or(|k| k == 3)));
/// # Ok::<(), matchrank::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Settings {
    changes: Vec<(String, Change)>,
    #[doc(hidden)]
    pub given: BTreeMap<String, Given>,
    #[doc(hidden)]
    pub tune: bool,
    #[doc(hidden)]
    pub threads: usize,
    #[doc(hidden)]
    pub monitor: Monitor,
}

impl Settings {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets any key of a pipeline file to a TOML value or a bare string. `model`, `[gate]` and
    /// `train.warm_start` belong to a published run, and are refused.
    ///
    /// ```
    /// use matchrank::{Dataset, Settings};
    ///
    /// let data = Dataset::synthetic(300, 20, 0);
    /// matchrank::fit(&data, &Settings::new().set("features.same", "[['region', 'region']]"))?;
    /// let error = matchrank::fit(&data, &Settings::new().set("train.epoch", 3)).err().unwrap();
    /// assert!(error.to_string().contains("`train.epochs`"));
    /// # Ok::<(), matchrank::Error>(())
    /// ```
    pub fn set(self, key: &str, value: impl ToString) -> Self {
        self.change(key.trim(), Change::Text(value.to_string().trim().to_owned()))
    }

    fn change(mut self, key: &str, change: Change) -> Self {
        self.changes.push((key.to_owned(), change));
        self
    }

    /// Sets a key, or some keys of a section. Null unsets a key.
    #[doc(hidden)]
    pub fn set_json(self, key: &str, value: Value) -> Self {
        self.change(key, Change::Json(value))
    }

    fn set_typed(self, key: &str, value: impl Serialize) -> Self {
        // Numbers, names and lists of them are spelled alike in JSON and in TOML.
        self.set(key, json!(value))
    }

    /// Gives a table in memory for a key that takes the path of one: `features.table`,
    /// `eligibility.table`, `assign.priorities`, `mutual.other`, or a scenario's, such as
    /// `simulate.scenario[0].students`.
    ///
    /// ```
    /// use matchrank::{Dataset, Settings};
    ///
    /// let data = Dataset::synthetic(300, 20, 0);
    /// let intake = Dataset::synthetic(400, 20, 1);
    /// let settings = Settings::new()
    ///     .set("simulate.scenario", "[{name = 'next year'}]")
    ///     .table("simulate.scenario[0].students", intake.students().to_vec());
    /// let model = matchrank::fit(&data, &Settings::new())?.model;
    /// assert_eq!(model.simulate(&data, &settings)?.table("simulation/summary")?[0].num_rows(), 6);
    /// # Ok::<(), matchrank::Error>(())
    /// ```
    pub fn table(self, key: &str, batches: impl IntoIterator<Item = RecordBatch>) -> Self {
        self.give(key, Given::table(batches.into_iter().collect()))
    }

    /// Gives a model with the sides swapped for `mutual.other`, or for a key of priorities. It must
    /// come from `fit` or from a published run, since a saved model keeps no students.
    pub fn other_side(self, key: &str, model: &Model) -> Self {
        let problem = "a saved model keeps no students; give a fit, or a published run";
        match &model.own_students {
            OwnStudents::Fit(run) => self.give(key, Given::Run(run.clone())),
            OwnStudents::Run(path) => self.locate(key, Location::Path(path.clone())),
            OwnStudents::Saved => self.change(key, Change::Refused(problem)),
        }
    }

    fn give(mut self, key: &str, given: Given) -> Self {
        let key = key.trim_end_matches(".path");
        self.given.insert(key.to_owned(), given);
        self.locate(key, Location::Memory(key.to_owned()))
    }

    /// Sets a table's location, and keeps the keys that say how its columns are read.
    pub(super) fn locate(self, key: &str, location: Location) -> Self {
        let moved =
            self.set_json(&format!("{key}.path"), json!(PathBuf::from(location).to_string_lossy()));
        ["sheet", "version", "header"]
            .iter()
            .fold(moved, |all, x| all.set_json(&format!("{key}.{x}"), Value::Null))
    }

    /// The shares of students to hold out, by a hash of the id: `split.validation`, `split.test`.
    pub fn split(self, validation: f64, test: f64) -> Self {
        self.set_typed("split.validation", validation).set_typed("split.test", test)
    }

    /// What training minimises, which is otherwise chosen on the validation students: `train.loss`.
    pub fn loss(self, loss: Loss) -> Self {
        self.set_typed("train.loss", loss)
    }

    /// How the threads share the training: `train.mode`.
    pub fn mode(self, mode: Mode) -> Self {
        self.set_typed("train.mode", mode)
    }

    /// The limit on epochs, before which training may stop early: `train.epochs`.
    pub fn epochs(self, epochs: u32) -> Self {
        self.set_typed("train.epochs", epochs)
    }

    /// The step size, which otherwise follows from the features: `train.learning_rate`.
    pub fn learning_rate(self, rate: f64) -> Self {
        self.set_typed("train.learning_rate", rate)
    }

    /// The strength of the penalty on the weights: `train.l2`.
    pub fn l2(self, penalty: f64) -> Self {
        self.set_typed("train.l2", penalty)
    }

    /// The embeddings' width, otherwise the least that costs no quality: `factorize.dimensions`.
    pub fn dimensions(self, dimensions: u32) -> Self {
        self.set_typed("factorize.dimensions", dimensions)
    }

    /// How two embeddings make a score: `score.similarity`.
    pub fn similarity(self, similarity: Similarity) -> Self {
        self.set_typed("score.similarity", similarity)
    }

    /// The values of k at which metrics are taken: `evaluate.cutoffs`.
    pub fn cutoffs(self, cutoffs: impl IntoIterator<Item = u32>) -> Self {
        self.set_typed("evaluate.cutoffs", Vec::from_iter(cutoffs))
    }

    /// The seed of the training order and of samples, but not of the split: `seed`.
    pub fn seed(self, seed: u64) -> Self {
        self.set_typed("seed", seed)
    }

    /// Whether to search the loss, the rate and the penalty on the validation students.
    ///
    /// ```
    /// use matchrank::{Dataset, Settings};
    ///
    /// let fit = matchrank::fit(&Dataset::synthetic(300, 20, 0), &Settings::new().tune(true))?;
    /// assert_eq!(fit.model.college_ids().len(), 20);
    /// # Ok::<(), matchrank::Error>(())
    /// ```
    pub fn tune(self, tune: bool) -> Self {
        Self { tune, ..self }
    }

    /// Limits the threads. The default, also given by 0, is every core that the process may use.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Reports progress to a [`Monitor`], which can also cancel the work.
    pub fn monitor(self, monitor: Monitor) -> Self {
        Self { monitor, ..self }
    }

    /// Returns the `later` settings, with the changes of `self` applied before their own.
    pub(super) fn then(self, later: &Self) -> Self {
        Self { changes: [self.changes, later.changes.clone()].concat(), ..later.clone() }
    }

    /// Applies the changes to a pipeline file's `keys`. The result is not checked yet.
    #[doc(hidden)]
    pub fn applied_to(&self, mut keys: toml::Table) -> Result<Setup, String> {
        for (key, change) in &self.changes {
            match change {
                Change::Text(text) => set_text(&mut keys, key, text)?,
                Change::Json(value) => set_json(&mut keys, key, value)?,
                Change::Refused(problem) => return Err(format!("`{key}`: {problem}")),
            }
        }
        Ok(Setup { config: config_of(keys)?, given: self.given.clone(), ..Setup::default() })
    }

    /// Applies the changes to `base`, for work in memory. Paths start from the working folder.
    #[doc(hidden)]
    pub fn over(&self, base: &Setup) -> Result<Setup> {
        let Setup { mut config, given, session } =
            self.applied_to(keys_of(&base.config)).map_err(Error::input)?;
        let of_runs = [
            ("[gate]", config.gate_options().is_some()),
            ("`model`", config.model.is_some()),
            ("`train.warm_start`", config.train.warm_start),
        ];
        if let Some((key, _)) = of_runs.iter().find(|key| key.1) {
            bail!(
                "{key} belongs to a published run; remove it, or use `Pipeline` in Rust and `matchrank.run` in Python"
            );
        }
        config.anchor(&std::env::current_dir().unwrap_or_default()).map_err(Error::input)?;
        Ok(Setup { config, given: base.given.clone().into_iter().chain(given).collect(), session })
    }

    /// The checked settings, without `[demand]`, `[assign]`, `[simulate]` and `[mutual]`.
    #[doc(hidden)]
    pub fn for_cohort(&self) -> Result<Setup> {
        let setup = self.over(&Setup::default())?;
        let mut config = setup.config.checked().map_err(Error::input)?;
        // The columns of reserved seats are no features, here as in a run that gives out the seats.
        if config.colleges.columns.is_none() {
            config.colleges.ignore.extend(config.roles().college_rules.quotas);
        }
        let config = Config { demand: None, assign: None, simulate: None, mutual: None, ..config };
        Ok(Setup { config, ..setup })
    }

    /// Does `work` on the settings' threads, and tells their monitor of its warnings.
    pub(super) fn perform<T: Send>(
        &self,
        work: impl FnOnce(&Monitor) -> Result<T> + Send,
    ) -> Result<T> {
        on_threads(self.threads, || self.monitor.telling_warnings(work))
    }
}
