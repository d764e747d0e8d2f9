//! Files that are known by their content.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::durable::{json_bytes, sync};
use super::{names::stored_name, results::Store, table::TableBatch};
use crate::error::{AtPath, Result};

/// Identifies a file by its content.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub bytes: u64,
    pub blake3: String,
    /// The version of a Delta table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
}

/// The fingerprints of some files or inputs, by their names.
pub type Fingerprints = BTreeMap<String, Fingerprint>;

impl Fingerprint {
    pub fn of_bytes(content: &[u8]) -> Self {
        Self::finish(blake3::Hasher::new().update(content))
    }

    pub fn of_json(value: &impl Serialize) -> Self {
        Self::of_bytes(&json_bytes(value))
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        let mut hasher = blake3::Hasher::new();
        let read = File::open(path).and_then(|file| hasher.update_reader(file).map(drop));
        read.or_cannot("read", path)?;
        Ok(Self::finish(&hasher))
    }

    /// Fails unless the file is as it was when this was taken.
    pub fn verify(&self, path: &Path) -> Result<()> {
        let is_same = Self::of_file(path)? == *self;
        let problem = "it is damaged, or has changed since it was written";
        is_same.then_some(()).ok_or(problem).or_cannot("read", path)
    }

    /// Verifies a link to, or a copy of, a file that was just verified. A link is not read again.
    pub fn verify_copy(&self, source: &Path, copy: &Path) -> Result<()> {
        let is_link = same_file::is_same_file(source, copy).unwrap_or(false)
            && copy.metadata().is_ok_and(|file| file.len() == self.bytes);
        if is_link { Ok(()) } else { self.verify(copy) }
    }

    fn finish(hasher: &blake3::Hasher) -> Self {
        Self { bytes: hasher.count(), blake3: hasher.finalize().to_string(), version: None }
    }
}

/// Some files of a store. As JSON, and so in a cache key, it is their names and content alone.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Artifacts {
    #[serde(skip)]
    pub store: Store,
    /// What is in memory has no need of a fingerprint, and gets an empty one.
    pub files: Fingerprints,
}

impl Artifacts {
    /// Lists all that a store holds, and flushes its files to the disk.
    pub fn seal(store: &Store) -> Result<Self> {
        if let Some(names) = store.names() {
            let files = names.into_iter().map(|name| (name, Fingerprint::default())).collect();
            return Ok(Self { store: store.clone(), files });
        }
        let folder = &*store.folder;
        let entries: Result<Vec<_>, _> = WalkDir::new(folder).into_iter().collect();
        let entries = entries.or_cannot("list", folder)?;
        let files = entries.par_iter().filter(|entry| entry.file_type().is_file()).map(|entry| {
            let name = entry.path().strip_prefix(folder).expect("walked from it");
            Ok((stored_name(name), Fingerprint::of_file(entry.path())?))
        });
        let files = files.collect::<Result<_>>()?;
        entries.par_iter().try_for_each(|entry| sync(entry.path()))?;
        Ok(Self { store: store.clone(), files })
    }

    /// Only a listed table can be read, so a stage cannot use one that its cache key leaves out.
    pub fn read(&self, name: &str, wanted: Option<&[&str]>) -> Result<TableBatch> {
        let listed = self.files.get(name).ok_or("it is not an input of this stage");
        listed.or_cannot("read", &self.store.folder.join(name))?;
        self.store.read(name, wanted)
    }

    pub fn filter(&self, is_kept: impl Fn(&str) -> bool) -> Self {
        let mut kept = self.clone();
        kept.files.retain(|name, _| is_kept(name));
        kept
    }

    /// The files whose names start with one of `prefixes`.
    pub fn select(&self, prefixes: &[&str]) -> Self {
        self.filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
    }

    /// The files in a subfolder, by their names there; `None` if it holds none.
    pub fn within(&self, subfolder: &str) -> Option<Self> {
        let files = self.files.iter().filter_map(|(name, fingerprint)| {
            Some((name.strip_prefix(subfolder)?.to_owned(), fingerprint.clone()))
        });
        let inner = Self { store: self.store.within(subfolder), files: files.collect() };
        (!inner.files.is_empty()).then_some(inner)
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.files.keys().map(|name| self.store.folder.join(name))
    }

    /// Fails, as bad input, unless every file is as it was when it was listed.
    pub fn verify(&self) -> Result<()> {
        let files = self.files.par_iter().filter(|_| !self.store.is_in_memory());
        let checked = files.try_for_each(|(name, file)| file.verify(&self.store.folder.join(name)));
        checked.map_err(|cause| self.store.folder.explain(cause).into_input())
    }

    pub fn link_into(&self, store: &Store) -> Result<()> {
        self.files.keys().try_for_each(|name| self.store.link(name, store))
    }
}
