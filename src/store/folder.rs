//! A folder of files that counts as written only once its manifest, written last, is there.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::durable::{read_json, remove_folder, sync, write_json};
use crate::error::{AtPath, Result};

pub const STAGE: &str = "stage.json";
const FORMAT_VERSION: u32 = 1;

/// Identifies a file by its content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub bytes: u64,
    pub blake3: String,
}

impl Fingerprint {
    pub fn of_bytes(content: &[u8]) -> Self {
        Self::finish(blake3::Hasher::new().update(content))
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
        is_same
            .then_some(())
            .ok_or("it is damaged, or has changed since it was written")
            .or_cannot("read", path)
    }

    fn finish(hasher: &blake3::Hasher) -> Self {
        Self { bytes: hasher.count(), blake3: hasher.finalize().to_string() }
    }
}

/// A folder that is still being written.
pub struct Draft(PathBuf);

impl Draft {
    /// Starts from nothing. Old files are unlinked, never overwritten: runs share them.
    pub fn begin(path: PathBuf) -> Result<Self> {
        remove_folder(&path)?;
        fs::create_dir_all(&path).or_cannot("create", &path)?;
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Flushes every file, then writes the manifest that vouches for them.
    pub fn commit<T: Serialize>(self, facts: T) -> Result<Folder<T>> {
        let entries: std::result::Result<Vec<_>, _> = WalkDir::new(&self.0).into_iter().collect();
        let entries = entries.or_cannot("list", &self.0)?;
        let files = entries
            .par_iter()
            .filter(|entry| entry.file_type().is_file())
            .map(|entry| {
                let name = entry.path().strip_prefix(&self.0).expect("walked from it");
                let name = name.to_string_lossy().into_owned();
                Ok((name, Fingerprint::of_file(entry.path())?))
            })
            .collect::<Result<_>>()?;
        entries.par_iter().try_for_each(|x| sync(x.path()))?;
        let folder = Folder { path: self.0, format_version: FORMAT_VERSION, files, facts };
        write_json(&folder.path.join(STAGE), &folder)?;
        Ok(folder)
    }
}

/// A committed folder, and the `facts` that its writer recorded.
#[derive(Serialize, Deserialize)]
pub struct Folder<T> {
    #[serde(skip)]
    pub path: PathBuf,
    format_version: u32,
    pub files: BTreeMap<String, Fingerprint>,
    pub facts: T,
}

impl<T: DeserializeOwned> Folder<T> {
    /// `None` unless the folder was committed and every file is still as it was then.
    pub fn open(path: &Path) -> Option<Self> {
        let mut folder: Self = read_json(&path.join(STAGE)).ok()?;
        folder.path = path.to_owned();
        let intact = folder.files.par_iter().all(|(name, recorded)| {
            Fingerprint::of_file(&path.join(name)).is_ok_and(|found| found == *recorded)
        });
        (intact && folder.format_version == FORMAT_VERSION).then_some(folder)
    }
}
