//! Where a table is, and how it is opened.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::commits::retain_committed;
use super::delta::DeltaSource;
use super::download::{Depth, RemoteTable};
use super::{lakes::DELTA_LOG, listing::data_files, source::FileSource};
use crate::error::{Error, Result};
use crate::input::memory::{FRAME, Frames};
use crate::input::source::{Selection, Source};
use crate::store::is_url;

#[derive(Clone, Serialize, Deserialize)]
pub struct TablePath {
    pub path: PathBuf,
    /// What messages call it, and what to do if it is not there.
    pub name: String,
    pub advice: String,
    pub selection: Selection,
    /// Those that `path` may name.
    #[serde(skip)]
    pub frames: Frames,
}

impl TablePath {
    pub fn new(path: &Path, advice: &str) -> Self {
        let (name, selection) = (path.display().to_string(), Selection::default());
        Self {
            path: path.to_owned(),
            name,
            advice: advice.to_owned(),
            selection,
            frames: Frames::default(),
        }
    }

    /// A path that may name one of `frames`.
    pub fn among(frames: &Frames, path: &Path, advice: &str) -> Self {
        Self { frames: frames.clone(), ..Self::new(path, advice) }
    }

    pub fn open(&self) -> Result<Box<dyn Source>> {
        if let Some(name) = self.name.strip_prefix(FRAME) {
            return self.frames.open(name);
        }
        let remote = self.remote()?;
        if !self.is_delta(remote.as_ref()) {
            return Ok(Box::new(self.files(remote, Depth::Content)?));
        } else if self.selection.sheet.is_some() || self.selection.header.is_some() {
            return Err(
                self.fault("it is a Delta table; remove `sheet` and `header` from its section")
            );
        }
        let version = self.selection.version;
        let folder = match &remote {
            Some(remote) => remote.copy_delta_log(version)?,
            None => (*self.path).into(),
        };
        let fetch = |files: &[PathBuf]| remote.as_ref().map_or(Ok(()), |x| x.copy_named(files));
        Ok(Box::new(DeltaSource::open(&self.name, folder, version, remote.is_some(), fetch)?))
    }

    /// The sheets that it shows, if it is a workbook.
    pub fn sheets(&self) -> Result<Vec<String>> {
        let remote = self.remote()?;
        let is_file = remote.as_ref().map_or(self.path.is_file(), RemoteTable::is_file);
        if is_file { self.files(remote, Depth::Content)?.sheets() } else { Ok(Vec::new()) }
    }

    /// For a table that Spark is to read, which takes every Parquet file that it finds.
    pub fn check(&self) -> Result<()> {
        let (remote, advice) =
            (self.remote()?, "export it as plain Parquet, or use `matchrank run`");
        if self.is_delta(remote.as_ref()) {
            return Err(self.fault(&format!(
                "it is a Delta table, which the Spark job does not read; {advice}"
            )));
        }
        match self.files(remote, Depth::Names)?.uncommitted {
            0 => Ok(()),
            _ => Err(self
                .fault(&format!("it holds files that were replaced or never committed; {advice}"))),
        }
    }

    fn remote(&self) -> Result<Option<RemoteTable>> {
        is_url(&self.path).then(|| RemoteTable::list(&self.path)).transpose()
    }

    fn is_delta(&self, remote: Option<&RemoteTable>) -> bool {
        remote.map_or_else(|| self.path.join(DELTA_LOG).is_dir(), RemoteTable::is_delta)
    }

    fn fault(&self, problem: &str) -> Error {
        Error::in_table(&self.name, problem)
    }

    fn files(&self, remote: Option<RemoteTable>, depth: Depth) -> Result<FileSource> {
        let path = remote.map_or_else(|| Ok((*self.path).into()), |remote| remote.copy(depth))?;
        let mut files = data_files(&path, &self.name)?;
        let uncommitted = if path.is_file() { 0 } else { retain_committed(&mut files)? };
        if files.is_empty() {
            let problem = match path.is_dir() {
                _ if uncommitted > 0 => "the export is unfinished, with no file committed",
                true => "the folder holds no table",
                false => "no such file",
            };
            return Err(self.fault(&format!("{problem}; {}", self.advice)));
        } else if self.selection.version.is_some() {
            return Err(self.fault("it is not a Delta table; remove `version` from its section"));
        }
        let mut source = FileSource::new(&self.name, path, files, self.selection.clone());
        source.uncommitted = uncommitted;
        Ok(source)
    }
}
