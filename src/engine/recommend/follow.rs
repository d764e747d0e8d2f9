//! The run that answers requests: a fixed one, or whichever is the latest.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::profile::BothSides;
use crate::connect::{is_url, latest, s3::Session};
use crate::error::{Result, bail};
use crate::format::{MUTUAL_STORED, StoredRun};
use crate::{input::text::ColumnSpellings, trained::Model};

/// The wait between two polls of a bucket, and before a run that failed to open is tried again.
const PAUSE: Duration = Duration::from_secs(5);

pub(super) struct ServedRun {
    /// The run's own folder or URL, which stays the same when another run is published.
    pub address: PathBuf,
    /// The run's id; `None` for a saved model.
    pub run_id: Option<String>,
    pub model: Model,
    pub mutual: Option<BothSides>,
    pub spellings: ColumnSpellings,
}

impl ServedRun {
    fn open(address: &Path, is_mutual: bool, session: &Session) -> Result<Self> {
        let model = Model::open(address, if is_mutual { &MUTUAL_STORED } else { &[] }, session)?;
        let mutual = is_mutual.then(|| BothSides::open(address, &model)).transpose()?;
        let mut spellings = mutual.as_ref().map(|x| x.spellings.clone()).unwrap_or_default();
        spellings.extend(model.ranking.rules.spellings.clone());
        let run_id = StoredRun::open(model.files.store.clone()).ok().map(|x| x.manifest.run_id);
        Ok(Self { address: address.to_owned(), run_id, model, mutual, spellings })
    }
}

pub(super) struct RunSource {
    pub(super) run: ServedRun,
    /// The path that ends in `latest`, if it is followed.
    followed: Option<PathBuf>,
    next_look: Instant,
    /// The last run that could not be opened, and when to try it again.
    failed: Option<(PathBuf, Instant)>,
}

impl RunSource {
    pub fn open(run: &Path, is_mutual: bool, follows: bool) -> Result<Self> {
        if follows && !run.ends_with(latest::LINK) {
            bail!("--follow needs the run that moves; give OUTPUT/latest");
        }
        let (followed, session) = (follows.then(|| run.to_owned()), &Session::default());
        let run = ServedRun::open(&latest::address(run, session)?, is_mutual, session)?;
        Ok(Self { run, followed, next_look: Instant::now(), failed: None })
    }

    /// Switches to the latest run if that has changed. After an error, the current run goes on.
    pub(super) fn refresh(&mut self) -> Result<()> {
        let Some(path) = self.followed.as_ref().filter(|_| Instant::now() >= self.next_look) else {
            return Ok(());
        };
        // Requests wait for this poll and the next one comes soon, so it is not retried.
        let session = &Session::without_retries();
        let address = latest::address(path, session);
        if is_url(path) {
            self.next_look = Instant::now() + PAUSE;
        }
        let address = address?;
        let has_just_failed =
            self.failed.as_ref().is_some_and(|x| x.0 == address && Instant::now() < x.1);
        if address != self.run.address && !has_just_failed {
            let opened = ServedRun::open(&address, self.run.mutual.is_some(), session);
            self.run =
                opened.inspect_err(|_| self.failed = Some((address, Instant::now() + PAUSE)))?;
        }
        Ok(())
    }
}
