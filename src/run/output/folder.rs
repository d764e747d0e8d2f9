//! An output folder that this run holds: its published runs, and those that were begun.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::ledger::{LEDGER, Ledger};
use super::remote::{Remote, in_run};
use super::runs::{PENDING, pending_path, remove_run};
use crate::connect::latest::{CACHE, LINK, MAX_ID_LENGTH, POINTER, RUNS, is_run_id, run_folder};
use crate::connect::s3::{Bucket, Session, lasting_folder, mirror_in};
use crate::connect::{is_url, latest};
use crate::error::{AtPath, Error, ErrorKind, Result, bail};
use crate::format::{MANIFEST, Manifest, Status, StoredRun};
use crate::store::{LocalPath, real_path, rename, sync, write_json};

/// An output folder, which one run at a time holds.
pub struct Output {
    pub(super) root: LocalPath,
    pub cache: PathBuf,
    pub(super) ledger: Ledger,
    /// The bucket, if the output is in one. `root` is then its local mirror.
    pub(super) remote: Option<Remote>,
    _lock: File,
}

impl Output {
    pub fn open(place: &Path, session: &Session) -> Result<Self> {
        if !is_url(place) {
            return Self::hold(&place.into(), None);
        }
        let (bucket, lasting) = (Bucket::open(place, session)?, lasting_folder(place)?);
        let mirror = mirror_in(&lasting, place);
        let output = Self::hold(&mirror, Some(bucket)).map_err(|cause| mirror.explain(cause))?;
        Ok(Self { cache: lasting.join(CACHE), root: mirror, ..output })
    }

    fn hold(root: &LocalPath, bucket: Option<Bucket>) -> Result<Self> {
        let link = root.child(LINK);
        let in_the_way = if root.is_file() { root } else { &link };
        if root.is_file() || (link.exists() && !link.is_symlink()) {
            return Err(in_the_way_of(in_the_way));
        }
        fs::create_dir_all(&**root).or_cannot("create", root)?;
        let lock = latest::lock(root)?;
        let remote = bucket.map(|bucket| Remote::pull(bucket, root)).transpose()?;
        let committed = latest::read(root)?;
        let ledger = Ledger::read(root, committed.as_deref())?;
        let whole = real_path(root).or_cannot("open", root)?;
        let cache = whole.join(CACHE);
        let output = Self { root: whole.as_path().into(), cache, ledger, remote, _lock: lock };
        if let Some(id) = output.latest() {
            let manifest = output.run(id).join(MANIFEST);
            if Manifest::is_newer(&manifest) {
                Manifest::read(&manifest)?;
            }
            if committed.is_none() {
                latest::commit(root, id)?;
            }
            // A run that was killed just after its commit point has not moved the link yet.
            latest::link(root, id).ok();
        }
        Ok(output)
    }

    /// The path or the URL at which users find one of the output's folders.
    pub fn address(&self, folder: &Path) -> PathBuf {
        self.root.url_of(folder).unwrap_or_else(|| folder.to_owned())
    }

    /// Names the mirror's files by their URLs in a run's error, and says if the run lost a race.
    /// The winner prunes the loser's files, which is then why the loser fails.
    pub fn explain(&self, cause: Error) -> Error {
        let cause = self.root.explain(cause);
        let remote = self.remote.as_ref().filter(|_| cause.kind() != ErrorKind::Busy);
        match remote.map(Remote::check_not_overtaken) {
            Some(Err(race)) if race.kind() == ErrorKind::Busy => {
                Error::new(ErrorKind::Busy, format!("{race} (and then: {cause})"))
            }
            _ => cause,
        }
    }

    /// The latest run, with the files and folders that `wanted` names fetched from any bucket. The
    /// inner error says how the run is damaged.
    pub fn published(
        &self,
        wanted: impl FnOnce(&Manifest) -> Vec<String>,
    ) -> Result<Option<Result<StoredRun>>> {
        let Some(id) = self.latest() else { return Ok(None) };
        let run = StoredRun::open(self.run(id));
        if let (Some(remote), Ok(run)) = (&self.remote, &run) {
            let names = wanted(&run.manifest).into_iter().map(|name| in_run(id, &name));
            remote.bucket.download_named(&Vec::from_iter(names), &self.root)?;
        }
        Ok(Some(run))
    }

    pub fn run(&self, run_id: &str) -> LocalPath {
        self.root.child(run_folder(run_id))
    }

    pub fn latest(&self) -> Option<&str> {
        self.ledger.published.last().map(String::as_str)
    }

    pub fn has_published(&self, run_id: &str) -> bool {
        self.ledger.published.iter().any(|id| id == run_id) && self.run(run_id).exists()
    }

    /// Whether the gate has refused this very run, and not an earlier one with its id.
    pub fn has_refused(&self, begun: &Manifest) -> bool {
        let stored = Manifest::read(&self.run(&begun.run_id).join(MANIFEST));
        stored.is_ok_and(|run| run.status == Status::Refused && run.created == begun.created)
    }

    /// The id of a run that was rolled back and had the same result as this one.
    pub fn rolled_back(&self, manifest: &Manifest) -> Option<&str> {
        let marks = manifest.all_marks();
        let mut entries = self.ledger.rolled_back.iter();
        Some(&entries.find(|entry| entry.marks.iter().any(|mark| marks.contains(mark)))?.run_id)
    }

    /// Moves a whole run into `runs/`, in place of an unpublished one of the same name.
    /// `staged` gives the URLs of the run's files that are in the bucket already.
    pub fn store(
        &self,
        assembled: &Path,
        manifest: &Manifest,
        staged: &BTreeMap<&str, &Path>,
    ) -> Result<PathBuf> {
        let (runs, run) = (self.root.join(RUNS), self.run(&manifest.run_id));
        remove_run(&run)?;
        if run.exists() {
            return Err(in_the_way_of(&run));
        }
        fs::create_dir_all(&runs).or_cannot("create", &runs)?;
        rename(assembled, &run).or_cannot("create", &run)?;
        sync(&runs)?;
        self.remote.iter().try_for_each(|remote| remote.store(manifest, staged))?;
        Ok(run.to_path_buf())
    }

    /// Makes a stored run the latest. Returns a warning if the link could not follow.
    pub fn publish(&mut self, manifest: &Manifest) -> Result<Option<String>> {
        // The ledger is written first, so that a full disk stops the run before the commit.
        self.write_ledger()?;
        latest::commit(&self.root, &manifest.run_id)?;
        let unlinked = latest::link(&self.root, &manifest.run_id).err();
        if let Some(remote) = &mut self.remote {
            remote.verify(manifest)?;
            remote.replace(POINTER)?;
        }
        self.ledger.advance(&manifest.run_id);
        self.ledger.unblock(&manifest.all_marks());
        // The next command brings a lagging ledger up to date.
        self.write_ledger().ok();
        Ok(unlinked.filter(|_| self.remote.is_none()).map(|cause| {
            format!(
                "the link `{LINK}` does not lead to this run, so other programs must read \
                 {POINTER}: {cause}"
            )
        }))
    }

    fn write_ledger(&mut self) -> Result<()> {
        self.ledger.write(&self.root)?;
        self.remote.iter_mut().try_for_each(|remote| remote.replace(LEDGER))
    }

    /// The manifest that earlier calls with this id left. Fails if another run has published since.
    pub fn pending(&self, run_id: &str) -> Result<Option<Manifest>> {
        let path = pending_path(&self.root, run_id);
        let manifest = path.exists().then(|| Manifest::read(&path)).transpose()?;
        // A disk that ignores case finds the manifest of an id that differs only in its capitals.
        let is_alike = |id: &&String| *id != run_id && id.eq_ignore_ascii_case(run_id);
        if let Some(other) = manifest.as_ref().map(|manifest| &manifest.run_id).filter(is_alike) {
            bail!("this disk cannot tell {run_id} from run {other}; give another --run-id");
        }
        if manifest.as_ref().is_some_and(|manifest| manifest.follows.as_deref() != self.latest()) {
            let latest = self.latest().unwrap_or_default();
            let message = format!(
                "run {latest} has been published since {run_id} began; start again with a new \
                 --run-id"
            );
            return Err(Error::new(ErrorKind::Busy, message));
        }
        Ok(manifest)
    }

    pub fn save_pending(&self, manifest: &Manifest) -> Result<()> {
        write_json(&pending_path(&self.root, &manifest.run_id), manifest)?;
        self.remote.iter().try_for_each(|x| x.send(&format!("{PENDING}/{}.json", manifest.run_id)))
    }
}

fn in_the_way_of(path: &LocalPath) -> Error {
    let name = path.name();
    Error::input(format!("{name} is in the way of the output; move it, or change `output`"))
}

pub fn check_run_id(id: &str) -> Result<()> {
    if !is_run_id(id) {
        let letters = "letters, digits and . _ - + :, the first a letter or digit";
        bail!("--run-id takes up to {MAX_ID_LENGTH} {letters}");
    }
    Ok(())
}
