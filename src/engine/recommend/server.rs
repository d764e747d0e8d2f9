//! Answers requests in JSON, on any number of threads, while colleges change and runs are published.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, RwLock, TryLockError};

use chrono::{DateTime, Utc};

use super::follow::{Follower, open_run};
use super::request::{Question, parse};
use super::{answer::Answer, live::LiveMarket};
use crate::error::{Error, ErrorKind, Result};
use crate::monitor::Monitor;

/// An error may quote the request, and is cut to this many characters.
const MAX_ERROR_LENGTH: usize = 1000;
/// The limit on warnings, which are remembered: each new value in a request could add one.
const MAX_WARNINGS: usize = 200;

/// Answers the requests of `matchrank recommend` from a run. Threads can share it.
///
/// ```
/// # let run = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/run-v1");
/// let server = matchrank::Server::open(run, 3, false, false)?;
/// let answer = server.answer(r#"{"profile": {"gpa": 3.4}}"#);
/// assert!(answer.starts_with(r#"{"recommendations":[{"college_id":"#));
/// # Ok::<(), matchrank::Error>(())
/// ```
pub struct Server {
    market: RwLock<Arc<LiveMarket>>,
    /// Whoever replaces the market holds this, so that no change is lost. Requests that only read
    /// never wait for it.
    follower: Mutex<Option<Follower>>,
    top_k: usize,
    /// The warnings that have been given under this run, none of which is repeated.
    warned: Mutex<BTreeSet<String>>,
}

/// Why a request has no recommendations.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    BadRequest,
    /// It asks for something that needs trust.
    NotTrusted,
    /// The run's files cannot be read now.
    Unavailable,
}

pub struct Reply {
    pub json: String,
    pub failure: Option<Failure>,
    /// The warnings that are new. They are for the server's log, and may name its files.
    pub warnings: Vec<String>,
}

/// The run that answers.
pub struct Published {
    /// Its own folder or URL.
    pub address: PathBuf,
    /// Its id, and when it began; `None` for a saved model.
    pub began: Option<(String, DateTime<Utc>)>,
    /// How many colleges have changed since.
    pub changes: usize,
}

impl Server {
    /// Opens a run's folder or URL. `top_k` serves a request that names no count. With `is_mutual`, it
    /// ranks by what both sides want. If it `follows`, `run` must be `OUTPUT/latest`, and each run that
    /// is published there is taken up.
    pub fn open(
        run: impl AsRef<Path>,
        top_k: usize,
        is_mutual: bool,
        follows: bool,
    ) -> Result<Self> {
        let (run, follower) = open_run(run.as_ref(), is_mutual, follows)?;
        let market = RwLock::new(Arc::new(LiveMarket::of(run)?));
        Ok(Self { market, follower: follower.into(), top_k, warned: Mutex::default() })
    }

    /// The answer to one request, both in JSON. A bad request gets an answer with `error`.
    pub fn answer(&self, request: &str) -> String {
        self.reply(Ok(request.as_bytes()), true).json
    }

    #[doc(hidden)]
    pub fn published(&self) -> Published {
        let market = self.market();
        Published {
            address: market.run.address.clone(),
            began: market.run.began.clone(),
            changes: market.changes(),
        }
    }

    // Nothing is ever left half changed under a lock, so a panic under one does no harm.
    fn market(&self) -> Arc<LiveMarket> {
        self.market.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn replace(&self, market: Arc<LiveMarket>) {
        // The market before is freed only once readers can go on.
        let before = std::mem::replace(
            &mut *self.market.write().unwrap_or_else(PoisonError::into_inner),
            market,
        );
        drop(before);
    }

    /// Takes up the latest run, unless another thread is at it. Returns any new warnings.
    #[doc(hidden)]
    pub fn refresh(&self) -> Vec<String> {
        let mut follower = match self.follower.try_lock() {
            Ok(follower) => follower,
            Err(TryLockError::Poisoned(lock)) => lock.into_inner(),
            Err(TryLockError::WouldBlock) => return Vec::new(),
        };
        let Some(follower) = follower.as_mut() else { return Vec::new() };
        let market = self.market();
        let (outcome, warnings) = Monitor::new().with_warnings(|monitor| {
            follower.look(&market.run, |run| {
                self.replace(market.under(run, monitor)?.into());
                self.warned.lock().unwrap_or_else(PoisonError::into_inner).clear();
                Ok(())
            })
        });
        let failure = outcome.err().map(|cause| {
            format!("the published run cannot be taken up, so the one before goes on: {cause}")
        });
        let mut new = self.unwarned(failure, usize::MAX);
        new.extend(self.unwarned(warnings.iter().map(ToString::to_string), MAX_WARNINGS));
        new
    }

    /// Answers even a `request` that could not be read. Unless it `is_trusted`, it may neither change
    /// the colleges nor ask for a college's students.
    #[doc(hidden)]
    pub fn reply(&self, request: Result<&[u8]>, is_trusted: bool) -> Reply {
        let mut warnings = self.refresh();
        let (id, question) = request.map_or_else(|cause| (None, Err(cause)), parse);
        let needs_trust = |x: &Question| x.colleges.is_some() || x.college_id.is_some();
        let is_refused = !is_trusted && question.as_ref().is_ok_and(needs_trust);
        let mut market = self.market();
        let (answer, given) = Monitor::new().with_warnings(|monitor| match is_refused {
            true => Err(Error::input("`colleges` and `college_id` need the service's token")),
            false => self.answer_in(&mut market, &question?, monitor),
        });
        let failure = answer.as_ref().err().map(|error| match error.kind() {
            _ if is_refused => Failure::NotTrusted,
            ErrorKind::Input => Failure::BadRequest,
            _ => Failure::Unavailable,
        });
        let answer = answer.unwrap_or_else(|error| Answer {
            error: Some(format!("{:.MAX_ERROR_LENGTH$}", error.to_string())),
            ..Answer::default()
        });
        let answer =
            Answer { id, run_id: market.run.began.as_ref().map(|x| x.0.clone()), ..answer };
        warnings.extend(self.unwarned(given.iter().map(ToString::to_string), MAX_WARNINGS));
        Reply { json: serde_json::to_string(&answer).expect("plain data"), failure, warnings }
    }

    /// Leaves in `market` the one that answered. A change holds only if the whole request succeeds.
    fn answer_in(
        &self,
        market: &mut Arc<LiveMarket>,
        question: &Question,
        monitor: &Monitor,
    ) -> Result<Answer> {
        let Some(rows) = question.colleges.as_ref().filter(|rows| !rows.is_empty()) else {
            return market.answer(question, self.top_k, monitor);
        };
        let _turn = self.follower.lock().unwrap_or_else(PoisonError::into_inner);
        *market = self.market().with_rows(rows, monitor)?.into();
        market.answer(question, self.top_k, monitor).inspect(|_| self.replace(market.clone()))
    }

    /// Those of `warnings` that have not been given yet, while fewer than `limit` have.
    fn unwarned(&self, warnings: impl IntoIterator<Item = String>, limit: usize) -> Vec<String> {
        let is_new = |warning: &String| {
            let mut warned = self.warned.lock().unwrap_or_else(PoisonError::into_inner);
            warned.len() < limit && warned.insert(warning.clone())
        };
        warnings.into_iter().filter(is_new).collect()
    }
}
