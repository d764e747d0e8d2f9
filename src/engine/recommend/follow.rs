//! The run that answers: one for good, or whichever is published.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::profile::BothSides;
use crate::connect::{is_url, latest, s3::without_retries};
use crate::error::{Result, bail};
use crate::format::{MUTUAL_STORED, StoredRun};
use crate::{input::text::ColumnSpellings, trained::Model};

/// Between two looks at a bucket, and after a run that could not be opened.
const PAUSE: Duration = Duration::from_secs(5);

pub(super) struct ServedRun {
    /// Its own folder or URL, which no publishing moves.
    pub address: PathBuf,
    /// A saved model has none.
    pub run_id: Option<String>,
    pub model: Model,
    pub mutual: Option<BothSides>,
    pub spellings: ColumnSpellings,
}

impl ServedRun {
    fn open(address: &Path, is_mutual: bool) -> Result<Self> {
        let model = Model::open(address, if is_mutual { &MUTUAL_STORED } else { &[] })?;
        let mutual = is_mutual.then(|| BothSides::open(address, &model)).transpose()?;
        let mut spellings = mutual.as_ref().map(|x| x.spellings.clone()).unwrap_or_default();
        spellings.extend(model.ranking.rules.spellings.clone());
        let run_id = StoredRun::open(model.files.store.clone()).ok().map(|x| x.manifest.run_id);
        Ok(Self { address: address.to_owned(), run_id, model, mutual, spellings })
    }
}

pub struct RunSource {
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
        let (followed, run) =
            (follows.then(|| run.to_owned()), ServedRun::open(&latest::address(run)?, is_mutual)?);
        Ok(Self { run, followed, next_look: Instant::now(), failed: None })
    }

    /// Takes up the published run, if that is another. After an error, the one before goes on.
    pub(super) fn refresh(&mut self) -> Result<()> {
        // Requests wait for this, and the next look comes soon.
        without_retries(|| self.take_up_latest())
    }

    fn take_up_latest(&mut self) -> Result<()> {
        let Some(path) = self.followed.as_ref().filter(|_| Instant::now() >= self.next_look) else {
            return Ok(());
        };
        let address = latest::address(path);
        if is_url(path) {
            self.next_look = Instant::now() + PAUSE;
        }
        let address = address?;
        let has_just_failed =
            self.failed.as_ref().is_some_and(|x| x.0 == address && Instant::now() < x.1);
        if address != self.run.address && !has_just_failed {
            let opened = ServedRun::open(&address, self.run.mutual.is_some());
            self.run =
                opened.inspect_err(|_| self.failed = Some((address, Instant::now() + PAUSE)))?;
        }
        Ok(())
    }
}
