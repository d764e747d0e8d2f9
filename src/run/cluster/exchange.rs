//! Where the driver and the tasks leave files for each other, inside the output.
//!
//! A file's name there is its digest, so a task that runs twice can spoil nothing, and only what
//! the driver has been told of is ever read.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::connect::is_url;
use crate::connect::s3::{Bucket, Object, Session};
use crate::error::{AtPath, Result};
use crate::store::{Artifacts, Fingerprint, link_or_copy, remove_folder, rename};

const FILES: &str = "files";

pub struct Exchange {
    pub place: PathBuf,
    bucket: Option<Bucket>,
}

fn name(file: &Fingerprint) -> String {
    format!("{FILES}/{}", file.blake3)
}

impl Exchange {
    /// Creates the exchange for the driver, which shares its run's `session`.
    pub fn create(place: &Path, session: &Session) -> Result<Self> {
        if !is_url(place) {
            fs::create_dir_all(place.join(FILES)).or_cannot("create", place)?;
        }
        let bucket = is_url(place).then(|| Bucket::open(place, session)).transpose()?;
        Ok(Self { place: place.to_owned(), bucket })
    }

    /// Opens the exchange for a task, which has a session of its own.
    pub fn open(place: &Path) -> Result<Self> {
        if !is_url(place) && !place.is_dir() {
            return Err("`output` must be in S3, or on a disk that every executor mounts")
                .or_cannot("open", place);
        }
        let bucket = is_url(place).then(|| Bucket::open(place, &Session::default())).transpose()?;
        // The bucket is asked now, since a task may have nothing to fetch. An outage when the task
        // sends its result would otherwise be taken for a wrong address.
        bucket.iter().try_for_each(|bucket| bucket.itself().map(drop))?;
        Ok(Self { place: place.to_owned(), bucket })
    }

    /// The path or the URL of a file that was sent.
    pub fn address(&self, file: &Fingerprint) -> PathBuf {
        self.place.join(name(file))
    }

    pub fn send(&self, files: &Artifacts) -> Result<()> {
        let files: Vec<_> = files.paths().zip(files.files.values().map(name)).collect();
        if let Some(bucket) = &self.bucket {
            return bucket.upload(&files);
        }
        let drafts = TempDir::new_in(&self.place).or_cannot("write to", &self.place)?;
        for (at, (source, name)) in files.iter().enumerate() {
            let (draft, path) = (drafts.path().join(at.to_string()), self.place.join(name));
            link_or_copy(source, &draft)?;
            rename(&draft, &path).or_cannot("create", &path)?;
        }
        Ok(())
    }

    /// Copies files that were sent into `folder`.
    pub fn fetch(&self, files: &Artifacts, folder: &Path) -> Result<Artifacts> {
        let here = Artifacts { store: folder.into(), ..files.clone() };
        let mut each = here.files.values().zip(here.paths());
        let object = |x: &Fingerprint| Object { name: name(x), bytes: x.bytes, version: None };
        match &self.bucket {
            Some(bucket) => bucket.download(&Vec::from_iter(each.map(|x| (object(x.0), x.1))))?,
            None => each.try_for_each(|(file, path)| link_or_copy(&self.address(file), &path))?,
        }
        here.files.values().zip(here.paths()).try_for_each(|(file, path)| file.verify(&path))?;
        Ok(here.clone())
    }

    /// Frees the space of files that are no longer needed.
    pub fn discard(&self, files: &[Fingerprint]) {
        match &self.bucket {
            Some(bucket) => _ = bucket.remove(files.iter().map(name)),
            None => files.iter().for_each(|file| _ = fs::remove_file(self.address(file))),
        }
    }

    pub fn remove(&self) -> Result<()> {
        self.bucket.as_ref().map_or_else(|| remove_folder(&self.place), |x| x.remove_folder(""))
    }
}
