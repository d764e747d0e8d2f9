//! The settings of a fit in memory.

use serde::Serialize;

use crate::error::{Error, Result, bail};
use crate::settings::{Config, parse_config};
use crate::{model::Similarity, monitor::Monitor, train::Mode, train::loss::Loss};

/// How to read a [`Dataset`](crate::Dataset) and fit a model. The defaults are a pipeline file's.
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
    keys: Vec<(String, String)>,
    pub(super) tune: bool,
    pub(super) threads: usize,
    pub(super) monitor: Monitor,
}

impl Settings {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets any key of a pipeline file to a TOML value or a bare string. Keys that name a file or
    /// concern publishing, demand or seats are refused.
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
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.keys.push((key.to_owned(), value.to_string()));
        self
    }

    fn set_typed(self, key: &str, value: impl Serialize) -> Self {
        // Numbers, names and lists of them are spelled alike in JSON and in TOML.
        self.set(key, serde_json::json!(value))
    }

    /// The shares of students to hold out, by a hash of their ids: `split.validation` and `split.test`.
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

    /// The most epochs; training stops early on the validation students: `train.epochs`.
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

    /// For the order of training and for samples, but not for the split: `seed`.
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

    pub(crate) fn config(&self) -> Result<Config> {
        let mut config = parse_config("", &self.keys).map_err(Error::input)?;
        let sections = [
            ("gate", config.gate_options().is_some()),
            ("demand", config.demand.is_some()),
            ("assign", config.assign.is_some()),
            ("simulate", config.simulate.is_some()),
            ("mutual", config.mutual.is_some()),
            ("train.warm_start", config.train.warm_start),
            ("sheet", config.selections().iter().any(|x| x.sheet.is_some())),
            ("version", config.selections().iter().any(|x| x.version.is_some())),
            ("header", config.selections().iter().any(|x| x.header.is_some())),
        ];
        let paths = config.paths().map(|(key, path)| (key, !path.as_os_str().is_empty()));
        if let Some((key, _)) = paths.chain(sections).find(|key| key.1) {
            bail!("`{key}` has no use in memory; remove it, or run a `Pipeline`");
        }
        config.checked().map_err(Error::input)
    }
}
