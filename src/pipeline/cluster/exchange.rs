//! Where the driver and the tasks leave stages' folders for each other, inside the output.
//!
//! A file's name there is its digest, so a task that runs twice can spoil nothing, and only what
//! the driver has a ticket for is ever read.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::error::{AtPath, Result};
use crate::pipeline::cache::Done;
use crate::store::s3::{Bucket, Object, is_url};
use crate::store::{Fingerprint, STAGE, link_or_copy, read_json, remove_folder};

const FILES: &str = "files";

/// Of a folder's `stage.json`, which names its other files.
pub type Ticket = Fingerprint;

pub struct Exchange {
    pub place: PathBuf,
    bucket: Option<Bucket>,
}

fn name(file: &Fingerprint) -> String {
    format!("{FILES}/{}", file.blake3)
}

impl Exchange {
    pub fn create(place: &Path) -> Result<Self> {
        if !is_url(place) {
            fs::create_dir_all(place.join(FILES)).or_cannot("create", place)?;
        }
        Self::open(place)
    }

    pub fn open(place: &Path) -> Result<Self> {
        if !is_url(place) && !place.is_dir() {
            return Err("`output` must be in S3, or on a disk that every executor mounts")
                .or_cannot("open", place);
        }
        Ok(Self {
            place: place.to_owned(),
            bucket: is_url(place).then(|| Bucket::open(place)).transpose()?,
        })
    }

    /// A path or a URL.
    pub fn address(&self, file: &Fingerprint) -> PathBuf {
        self.place.join(name(file))
    }

    pub fn send<T>(&self, folder: &Done<T>) -> Result<Ticket> {
        let ticket = Fingerprint::of_file(&folder.path.join(STAGE))?;
        let files =
            folder.files.iter().map(|(x, file)| (x.as_str(), file)).chain([(STAGE, &ticket)]);
        let files: Vec<_> = files.map(|(x, file)| (folder.path.join(x), name(file))).collect();
        if let Some(bucket) = &self.bucket {
            return bucket.upload(&files).map(|()| ticket);
        }
        let drafts = TempDir::new_in(&self.place).or_cannot("write to", &self.place)?;
        for (at, (source, name)) in files.iter().enumerate() {
            let (draft, path) = (drafts.path().join(at.to_string()), self.place.join(name));
            link_or_copy(source, &draft)?;
            fs::rename(&draft, &path).or_cannot("create", &path)?;
        }
        Ok(ticket)
    }

    /// What a folder's writer found, and the names of its files, which stay where they are.
    pub fn facts<T: DeserializeOwned>(&self, ticket: &Ticket, scratch: &Path) -> Result<Done<T>> {
        self.copy(vec![(ticket, scratch.join(STAGE))])?;
        read_json(&scratch.join(STAGE))
    }

    /// Rebuilds a folder at `path`.
    pub fn fetch<T: DeserializeOwned>(&self, ticket: &Ticket, path: &Path) -> Result<Done<T>> {
        let mut folder: Done<T> = self.facts(ticket, path)?;
        self.copy(folder.files.iter().map(|(name, file)| (file, path.join(name))).collect())?;
        folder.path = path.to_owned();
        Ok(folder)
    }

    fn copy(&self, files: Vec<(&Fingerprint, PathBuf)>) -> Result<()> {
        let object =
            |file: &Fingerprint| Object { name: name(file), bytes: file.bytes, version: None };
        match &self.bucket {
            Some(bucket) => bucket
                .download(&Vec::from_iter(files.iter().map(|x| (object(x.0), x.1.clone()))))?,
            None => {
                files.iter().try_for_each(|(file, path)| link_or_copy(&self.address(file), path))?
            }
        }
        files.iter().try_for_each(|(file, path)| file.verify(path))
    }

    /// Frees the space of files that have served.
    pub fn forget(&self, files: &[Fingerprint]) {
        match &self.bucket {
            Some(bucket) => _ = bucket.remove(files.iter().map(name)),
            None => files.iter().for_each(|file| _ = fs::remove_file(self.address(file))),
        }
    }

    pub fn remove(&self) -> Result<()> {
        self.bucket.as_ref().map_or_else(|| remove_folder(&self.place), |x| x.remove_folder(""))
    }
}
