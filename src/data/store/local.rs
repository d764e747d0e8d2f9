//! A path on this machine, which may be a temporary copy of something in a bucket.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

/// A copy lasts as long as any path into it does.
#[derive(Clone, Default, derive_more::Deref)]
pub struct LocalPath {
    #[deref(forward)]
    pub path: PathBuf,
    /// The lock is closed first, since NFS cannot remove a folder that holds an open file.
    pub copy: Option<Arc<(File, TempDir)>>,
}

impl From<&Path> for LocalPath {
    fn from(path: &Path) -> Self {
        Self { path: path.to_owned(), copy: None }
    }
}

impl LocalPath {
    pub(super) fn child(&self, name: &str) -> Self {
        Self { path: self.join(name), copy: self.copy.clone() }
    }

    pub(super) fn ancestor(&self, levels: usize) -> Self {
        let path = self.ancestors().nth(levels).expect("it is as deep as its name");
        Self { path: path.to_owned(), copy: self.copy.clone() }
    }
}
