//! Progress, warnings and cancellation: all that passes between long work and its caller.

use std::fmt::{self, Display};
use std::num::NonZeroUsize;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result, one_line};

/// One step of a fit or of a pipeline. Stages run in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Stage {
    /// Check and encode the tables
    Ingest,
    /// Write the pair table
    Pairs,
    /// Fit the weights
    Train,
    /// Turn the weights into embeddings
    Factorize,
    /// Train again on every student
    Refit,
    /// Learn the chance of a yes from the declined pairs
    Chance,
    /// Write scores and recommendations
    Score,
    /// Recommend what both sides want
    Mutual,
    /// Measure the model and the baselines
    Evaluate,
    /// Forecast the applicants
    Demand,
    /// Give out the seats
    Assign,
    /// Draw the market many times, under each scenario
    Simulate,
    /// Write the report
    Report,
    /// Make the run the latest
    Publish,
}

impl Display for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What a [`Monitor`] hears.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A stage begins.
    Started(Stage),
    /// One more of the stage's units of work, such as a shard or an epoch, is done.
    #[non_exhaustive]
    Advanced {
        /// How many units are expected. Early stopping takes fewer, and tuning or folds take more.
        total: usize,
    },
    /// A line worth keeping in a log.
    Note(&'a str),
    /// Something that deserves a look, such as a column that was left out.
    Warning(&'a str),
    /// A stage has ended.
    #[non_exhaustive]
    Finished {
        /// The stage that ended.
        stage: Stage,
        /// How long it took.
        seconds: f64,
        /// Whether it was up to date, and so skipped.
        cached: bool,
    },
}

/// A warning in parts, so that the same one from several parts of a cohort can be recognised.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Warning {
    pub table: Option<String>,
    /// How many things `message` is about.
    pub count: Option<usize>,
    pub message: String,
}

impl Warning {
    /// A warning about `count` things, or `None` if there are none.
    pub fn counted(count: usize, message: &str) -> Option<Self> {
        (count > 0).then(|| Self { count: Some(count), ..message.into() })
    }

    pub fn in_table(self, table: &str) -> Self {
        Self { table: Some(table.to_owned()), ..self }
    }
}

impl<S: Into<String>> From<S> for Warning {
    fn from(message: S) -> Self {
        Self { table: None, count: None, message: message.into() }
    }
}

impl Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.iter().try_for_each(|table| write!(formatter, "{}: ", one_line(table)))?;
        self.count.iter().try_for_each(|count| write!(formatter, "{count} "))?;
        formatter.write_str(&one_line(&self.message))
    }
}

type Listener = AssertUnwindSafe<Box<dyn Fn(Event) + Send + Sync>>;

/// Hears of the progress of a fit or a pipeline, and can cancel it. Clones share the cancellation.
#[derive(Clone, Default, derive_more::Debug)]
pub struct Monitor {
    #[debug(skip)]
    listener: Option<Arc<Listener>>,
    is_cancelled: Arc<AtomicBool>,
    warnings: Arc<Mutex<Vec<Warning>>>,
}

impl Monitor {
    /// A monitor that listens to nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the listener, which may be called from any of the work's threads.
    #[must_use]
    pub fn on_event(self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(AssertUnwindSafe(Box::new(listener)))), ..self }
    }

    /// Stops the work at its next batch, shard or stage. It can be called from any thread.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    #[doc(hidden)]
    pub fn check_cancelled(&self) -> Result<()> {
        match self.is_cancelled.load(Relaxed) {
            true => Err(Error::new(ErrorKind::Cancelled, "the work was cancelled")),
            false => Ok(()),
        }
    }

    #[doc(hidden)]
    pub fn emit(&self, event: Event) {
        self.listener.iter().for_each(|listener| listener.0(event));
    }

    /// Keeps a warning for [`with_warnings`](Self::with_warnings) to return.
    #[doc(hidden)]
    pub fn warn(&self, warning: impl Into<Warning>) {
        self.warnings.lock().expect("held only to push").push(warning.into());
    }

    /// Warns of `count` things, unless there are none.
    #[doc(hidden)]
    pub fn warn_of(&self, count: usize, message: &str) {
        Warning::counted(count, message).into_iter().for_each(|warning| self.warn(warning));
    }

    /// Runs `work`, and returns the warnings that it gave beside its result.
    #[doc(hidden)]
    pub fn with_warnings<T>(&self, work: impl FnOnce(&Self) -> T) -> (T, Vec<Warning>) {
        let inner = Self { warnings: Arc::default(), ..self.clone() };
        let result = work(&inner);
        (result, std::mem::take(&mut inner.warnings.lock().expect("held only to push")))
    }

    /// Runs `work`, and then tells the listener of the warnings that it gave.
    #[doc(hidden)]
    pub fn telling_warnings<T>(&self, work: impl FnOnce(&Self) -> T) -> T {
        let (result, warnings) = self.with_warnings(work);
        warnings.iter().for_each(|warning| self.emit(Event::Warning(&warning.to_string())));
        result
    }

    #[doc(hidden)]
    pub fn advance(&self, total: usize) {
        self.emit(Event::Advanced { total });
    }

    /// Reports one of `total` units of work as done, and fails if the work is cancelled.
    #[doc(hidden)]
    pub fn step(&self, total: usize) -> Result<()> {
        self.advance(total);
        self.check_cancelled()
    }

    #[doc(hidden)]
    pub fn finish(&self, stage: Stage, seconds: f64, cached: bool) {
        self.emit(Event::Finished { stage, seconds, cached });
    }

    /// Works side by side on some of a stage's `total` shards. The results keep their order.
    #[doc(hidden)]
    pub fn map_shards<T: Send>(
        &self,
        shards: &[usize],
        total: usize,
        work: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let advance = |&shard: &usize| {
            self.check_cancelled()?;
            work(shard).inspect(|_| self.advance(total))
        };
        shards.par_iter().with_max_len(1).map(advance).collect()
    }
}

/// Runs `work` on a pool of `threads` threads. 0 means every core that the process may use.
pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    // This count respects a container's CPU quota.
    let allowed = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let threads = if threads == 0 { allowed() } else { threads };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(|cause| {
        let message = format!("cannot start {threads} threads: {cause}");
        Error::new(ErrorKind::Machine, message).caused_by(cause)
    })?;
    pool.install(work)
}
