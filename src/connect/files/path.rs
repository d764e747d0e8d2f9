//! Where a table is, and what messages call it.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::source::FileListing;
use crate::error::Error;
use crate::input::source::{Selection, Source};

/// The listing of all a table's files, and a source that reads some of them.
pub type OpenedFiles = (FileListing, Box<dyn Source>);

#[derive(Clone, Serialize, Deserialize)]
pub struct TablePath {
    pub path: PathBuf,
    /// What messages call the table.
    pub name: String,
    /// What to tell the user to do if the table is not there.
    pub advice: String,
    pub selection: Selection,
    /// Whether `path` is a folder of what a cluster's tasks cut from the table.
    pub is_shard: bool,
}

impl TablePath {
    pub fn new(path: &Path, advice: &str) -> Self {
        let (name, selection) = (path.display().to_string(), Selection::default());
        Self { path: path.to_owned(), name, advice: advice.to_owned(), selection, is_shard: false }
    }

    pub(super) fn fault(&self, problem: impl Display) -> Error {
        Error::in_table(&self.name, problem)
    }
}
