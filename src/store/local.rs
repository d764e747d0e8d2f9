//! A path on this machine, which may be a temporary copy of something in a bucket.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

/// A copy lasts as long as this does.
#[derive(Clone, derive_more::Deref)]
pub struct LocalPath {
    #[deref(forward)]
    pub(super) path: PathBuf,
    /// The lock is closed first, since NFS cannot remove a folder that holds an open file.
    pub(super) _copy: Option<Arc<(File, TempDir)>>,
}

impl From<&Path> for LocalPath {
    fn from(path: &Path) -> Self {
        Self { path: path.to_owned(), _copy: None }
    }
}
