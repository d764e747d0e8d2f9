//! An output in a bucket. A local folder mirrors all but the runs' tables, and is worked on like
//! any output; each change to it is then sent. Conditional writes take the place of the lock.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::ledger::LEDGER;
use super::runs::{PENDING, names_in};
use crate::connect::latest::{CACHE, POINTER, RUNS, is_run_id};
use crate::connect::s3::{Bucket, Version};
use crate::error::{AtPath, Error, ErrorKind, Result, bail};
use crate::format::{MANIFEST, Manifest};
use crate::run::cache::is_stage_folder;
use crate::store::{json_bytes, local_name, remove_file, remove_folder, stored_name};

/// A run's manifest is put here before its files, to claim its id and to name what to clean up.
const UPLOADS: &str = "uploads";

pub struct Remote {
    pub bucket: Bucket,
    root: PathBuf,
    /// The versions of the pointer and the ledger, as they were last read or written.
    versions: BTreeMap<&'static str, Version>,
    /// The runs, pending manifests and exchanges that were there when this run began. Only these
    /// may be pruned, since anything later belongs to another run.
    runs: BTreeSet<String>,
    pending: Vec<String>,
    exchanges: Vec<String>,
}

fn claim(run_id: &str) -> String {
    format!("{UPLOADS}/{run_id}.json")
}

pub fn in_run(run_id: &str, name: &str) -> String {
    format!("{RUNS}/{run_id}/{name}")
}

impl Remote {
    /// Makes `root` the mirror of `bucket`.
    pub fn pull(bucket: Bucket, root: &Path) -> Result<Self> {
        let mut versions = BTreeMap::new();
        for name in [POINTER, LEDGER] {
            remove_file(&root.join(name))?;
            versions.insert(name, bucket.download_file(name, root)?);
        }
        [RUNS, PENDING, UPLOADS].iter().try_for_each(|name| remove_folder(&root.join(name)))?;
        [PENDING, UPLOADS].iter().try_for_each(|name| bucket.download_folder(name, root))?;
        let claimed = names_in(&root.join(UPLOADS)).into_iter();
        let claimed = claimed.filter_map(|name| name.strip_suffix(".json").map(str::to_owned));
        let mut runs = BTreeSet::from_iter(bucket.folders(RUNS)?.into_iter().chain(claimed));
        runs.retain(|id| is_run_id(id));
        let manifests = Vec::from_iter(runs.iter().map(|id| in_run(id, MANIFEST)));
        bucket.each(&manifests, |name| bucket.download_file(name, root).map(drop))?;
        // A folder with no manifest of its own is not a run, and must never be removed.
        runs.retain(|id| {
            let found = [in_run(id, MANIFEST), claim(id)]
                .map(|name| Manifest::read(&root.join(local_name(&name))));
            found.iter().flatten().any(|manifest| manifest.run_id == *id)
        });
        let pending = names_in(&root.join(PENDING));
        let exchanges = bucket.folders(CACHE)?.into_iter().filter(|x| is_stage_folder(x)).collect();
        Ok(Self { bucket, root: root.to_owned(), versions, runs, pending, exchanges })
    }

    /// Where the mirror keeps its copy of an object.
    fn mirrored(&self, name: &str) -> PathBuf {
        self.root.join(local_name(name))
    }

    pub fn send(&self, name: &str) -> Result<()> {
        self.bucket.upload(&[(self.mirrored(name), name.to_owned())])
    }

    /// Sends the pointer or the ledger, unless another run has changed it.
    pub fn replace(&mut self, name: &'static str) -> Result<()> {
        let path = self.mirrored(name);
        let content = fs::read(&path).or_cannot("read", &path)?;
        let version = self.bucket.replace(name, &self.versions[name], &content)?;
        self.versions.insert(name, version.ok_or_else(|| self.overtaken())?);
        Ok(())
    }

    fn overtaken(&self) -> Error {
        let url = self.bucket.url.display();
        let message = format!("another run has published to {url} since this one began");
        Error::new(ErrorKind::Busy, message)
    }

    pub fn check_not_overtaken(&self) -> Result<()> {
        let now = self.bucket.read(POINTER)?.and_then(|found| found.1);
        if now == self.versions[POINTER] { Ok(()) } else { Err(self.overtaken()) }
    }

    /// Sends a run of the mirror, its manifest last. `staged` files are in the bucket already.
    pub fn store(&self, manifest: &Manifest, staged: &BTreeMap<&str, &Path>) -> Result<()> {
        self.check_not_overtaken()?;
        self.claim(manifest)?;
        self.bucket.check_conditions(&claim(&manifest.run_id), &json_bytes(manifest))?;
        let (mut uploads, mut copies) = (Vec::new(), Vec::new());
        for name in manifest.files.keys() {
            let key = in_run(&manifest.run_id, name);
            match staged.get(&**name).and_then(|url| url.strip_prefix(&self.bucket.url).ok()) {
                Some(source) => copies.push((stored_name(source), key)),
                None => uploads.push((self.mirrored(&key), key)),
            }
        }
        self.bucket.upload(&uploads)?;
        self.bucket.copy(&copies)?;
        self.send(&in_run(&manifest.run_id, MANIFEST))
    }

    /// Claims the id. Two calls with one id may both upload only if they upload the same bytes.
    fn claim(&self, manifest: &Manifest) -> Result<()> {
        let (id, name) = (&manifest.run_id, claim(&manifest.run_id));
        if self.bucket.replace(&name, &None, &json_bytes(manifest))?.is_some() {
            return Ok(());
        }
        self.bucket.download_file(&name, &self.root)?;
        if Manifest::read(&self.mirrored(&name)).is_ok_and(|other| other.files == manifest.files) {
            return Ok(());
        }
        let message = format!(
            "another call is uploading run {id}, or began to, with another result; use a new \
             --run-id"
        );
        Err(Error::new(ErrorKind::Busy, message))
    }

    /// Fails unless each of a run's files is there, at its size.
    pub fn verify(&self, manifest: &Manifest) -> Result<()> {
        let found = self.bucket.list(&in_run(&manifest.run_id, ""))?;
        let sizes: BTreeMap<_, _> = found.into_iter().map(|x| (x.name, x.bytes)).collect();
        for (name, file) in &manifest.files {
            let name = in_run(&manifest.run_id, name);
            if sizes.get(&name) != Some(&file.bytes) {
                bail!("{}/{name} is missing, or has changed", self.bucket.url.display());
            }
        }
        Ok(())
    }

    /// Removes what pruning took from the mirror, and what killed runs left. It must follow this
    /// run's own commit, after which no run that began earlier can publish.
    pub fn prune(&self, latest: &str) -> Result<()> {
        self.check_not_overtaken()?;
        let is_gone = |name: &String| !self.mirrored(name).exists();
        for id in self.runs.iter().filter(|&id| id != latest && is_gone(&in_run(id, MANIFEST))) {
            self.remove_run(id)?;
        }
        self.bucket
            .remove(self.pending.iter().map(|x| format!("{PENDING}/{x}")).filter(is_gone))?;
        self.exchanges.iter().try_for_each(|x| self.bucket.remove_folder(&format!("{CACHE}/{x}")))
    }

    /// Removes a run from the bucket. Its claim goes last, so that a cut-off removal is resumed.
    fn remove_run(&self, id: &str) -> Result<()> {
        let (claim, whole) = (claim(id), in_run(id, MANIFEST));
        // A rollback may have chosen this run since pruning began.
        self.check_not_overtaken()?;
        if let Some((manifest, _)) = self.bucket.read(&whole)? {
            self.bucket.write(&claim, manifest.into())?;
        }
        if self.bucket.download_file(&claim, &self.root)?.is_none() {
            return Ok(());
        }
        let files = Manifest::read(&self.mirrored(&claim))?.files;
        self.bucket.remove([whole])?;
        self.bucket.remove(files.keys().map(|name| in_run(id, name)))?;
        self.bucket.remove_markers(&format!("{RUNS}/{id}"))?;
        self.bucket.remove([claim])
    }
}
