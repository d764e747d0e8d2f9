//! The run that answers requests: a fixed one, or whichever is the latest.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use chrono::{DateTime, Utc};

use super::both_sides::RunSides;
use crate::connect::{is_url, latest, s3::Session};
use crate::error::{AtPath, Result, bail};
use crate::format::{MANIFEST, MUTUAL_STORED, StoredRun};
use crate::trained::Model;
use crate::{cohort::profile_spellings, input::text::ColumnSpellings};

/// The wait between two polls of a bucket, and before a run that failed to open is tried again.
const PAUSE: Duration = Duration::from_secs(5);

/// A run's folder or URL, and when it was made: an output that is deleted may get the same id again.
type RunVersion = (PathBuf, SystemTime);

pub(super) struct ServedRun {
    /// The run's own folder or URL, which stays the same when another run is published.
    pub address: PathBuf,
    /// The run's id, and when it began; `None` for a saved model.
    pub began: Option<(String, DateTime<Utc>)>,
    pub model: Model,
    pub mutual: Option<Arc<RunSides>>,
    /// How text is read in the students' columns, and in the colleges'.
    pub spellings: [ColumnSpellings; 2],
}

impl ServedRun {
    fn open(address: &Path, is_mutual: bool, session: &Session) -> Result<Self> {
        let mut model =
            Model::open(address, if is_mutual { &MUTUAL_STORED } else { &[] }, session)?;
        let mutual =
            is_mutual.then(|| RunSides::open(address, &model).map(Arc::new)).transpose()?;
        if mutual.as_ref().is_some_and(|sides| sides.equilibrium.levels.is_some()) {
            model.ranking = Arc::unwrap_or_clone(model.ranking).for_chances().into();
        }
        let manifest = StoredRun::open(model.files.store.clone()).ok().map(|run| run.manifest);
        let (config, other) = (&model.setup.config, mutual.as_ref().and_then(|x| x.other.model()));
        let mut of_students = mutual.as_ref().map(|x| x.spellings.clone()).unwrap_or_default();
        of_students.extend(model.ranking.rules.spellings.clone());
        let settled = manifest.as_ref().map(|x| x.spellings[1].clone()).unwrap_or_default();
        let reader = &model.ranking.encoders().of_colleges(config.colleges.location.as_ref());
        let mut of_colleges = other.map(|model| model.rules.spellings.clone()).unwrap_or_default();
        of_colleges.extend(settled.clone().into_iter().chain(profile_spellings(
            reader,
            &settled,
            config.input,
        )));
        Ok(Self {
            address: address.to_owned(),
            began: manifest.map(|manifest| (manifest.run_id, manifest.created)),
            mutual,
            spellings: [of_students, of_colleges],
            model,
        })
    }
}

/// Watches `OUTPUT/latest` for another run.
pub(super) struct Follower {
    path: PathBuf,
    current: RunVersion,
    next_look: Instant,
    /// The last run that could not be opened, and when to try it again.
    failed: Option<(RunVersion, Instant)>,
}

/// Opens the run that answers first, and a follower if it `follows`.
pub(super) fn open_run(
    run: &Path,
    is_mutual: bool,
    follows: bool,
) -> Result<(ServedRun, Option<Follower>)> {
    if follows && !run.ends_with(latest::LINK) {
        bail!("--follow needs the run that moves; give OUTPUT/latest");
    }
    let session = &Session::default();
    if !follows {
        return Ok((ServedRun::open(&latest::address(run, session)?, is_mutual, session)?, None));
    }
    let current = version_of(run, session)?;
    let first = ServedRun::open(&current.0, is_mutual, session)?;
    // The run may be removed while it still answers. If its students cannot be read, profiles can
    // still be answered.
    first.model.known_students().ok();
    Ok((
        first,
        Some(Follower { path: run.to_owned(), current, next_look: Instant::now(), failed: None }),
    ))
}

fn version_of(run: &Path, session: &Session) -> Result<RunVersion> {
    let address = latest::address(run, session)?;
    let made = match address.join(MANIFEST) {
        _ if is_url(&address) => {
            StoredRun::named_in(&address, &[], session)?.manifest.created.into()
        }
        manifest => manifest.metadata().and_then(|x| x.modified()).or_cannot("read", &manifest)?,
    };
    Ok((address, made))
}

impl Follower {
    /// Opens the latest run if it is not `served`, and gives it to `take_up`. After an error, the
    /// served run goes on.
    pub fn look(
        &mut self,
        served: &ServedRun,
        take_up: impl FnOnce(ServedRun) -> Result<()>,
    ) -> Result<()> {
        if Instant::now() < self.next_look {
            return Ok(());
        }
        // A request waits for this poll and the next one comes soon, so it is not retried.
        let session = &Session::without_retries();
        let version = version_of(&self.path, session);
        if is_url(&self.path) {
            self.next_look = Instant::now() + PAUSE;
        }
        let version = version?;
        let has_just_failed =
            self.failed.as_ref().is_some_and(|x| x.0 == version && Instant::now() < x.1);
        if version == self.current || has_just_failed {
            return Ok(());
        }
        // A run whose students cannot be read would fail requests that the served one answers.
        let open = || {
            let run = ServedRun::open(&version.0, served.mutual.is_some(), session)?;
            run.model.known_students()?;
            take_up(run)
        };
        open().inspect_err(|_| self.failed = Some((version.clone(), Instant::now() + PAUSE)))?;
        self.current = version;
        Ok(())
    }
}
