//! A path on this machine, which may be a copy of something in a bucket.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::names::{local_pattern, stored_name};
use crate::error::Error;

/// A path that knows which URL it stands for, if it lies in a copy. A temporary copy lasts as long
/// as any path into it does.
#[derive(Clone, Default, derive_more::Deref)]
pub struct LocalPath {
    #[deref(forward)]
    path: PathBuf,
    copy: Option<Arc<BucketCopy>>,
}

struct BucketCopy {
    /// The object `s3://BUCKET/KEY` is copied to `BUCKET/KEY` below this folder.
    root: PathBuf,
    /// The lock is closed first, since NFS cannot remove a folder that holds an open file.
    _temporary: Option<(File, TempDir)>,
}

impl From<&Path> for LocalPath {
    fn from(path: &Path) -> Self {
        Self { path: path.to_owned(), copy: None }
    }
}

impl LocalPath {
    /// The place below `root` for a copy of `s3://{bucket_and_key}`. A temporary copy comes with
    /// the lock that guards it and the folder that holds it.
    pub fn copy_of(
        bucket_and_key: &str,
        root: PathBuf,
        temporary: Option<(File, TempDir)>,
    ) -> Self {
        let path = root.join(local_pattern(bucket_and_key));
        Self { path, copy: Some(Arc::new(BucketCopy { root, _temporary: temporary })) }
    }

    pub fn child(&self, name: impl AsRef<Path>) -> Self {
        Self { path: self.join(name), copy: self.copy.clone() }
    }

    pub(super) fn ancestor(&self, levels: usize) -> Self {
        let path = self.ancestors().nth(levels).expect("it is as deep as its name");
        Self { path: path.to_owned(), copy: self.copy.clone() }
    }

    /// The URL that `path` stands for, if it lies in the same copy as this path.
    pub fn url_of(&self, path: &Path) -> Option<PathBuf> {
        let bucket_and_key = path.strip_prefix(&self.copy.as_ref()?.root).ok()?;
        Some(format!("s3://{}", stored_name(bucket_and_key)).into())
    }

    /// What messages call `path`: its URL if it lies in this copy, and otherwise the path itself.
    pub fn name_of(&self, path: &Path) -> String {
        self.url_of(path).as_deref().unwrap_or(path).display().to_string()
    }

    /// What messages call this path.
    pub fn name(&self) -> String {
        self.name_of(self)
    }

    /// Makes an error about a file in this copy show the file's URL.
    pub fn explain(&self, cause: Error) -> Error {
        cause.with_url(|path| self.url_of(path))
    }
}
