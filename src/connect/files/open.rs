//! Opens a table, whatever kind of place its path names.

use std::ops::Range;
use std::path::PathBuf;

use super::commits::retain_committed;
use super::delta::open_delta;
use super::download::{Depth, RemoteTable};
use super::path::{OpenedFiles, TablePath};
use super::source::{FileListing, FileSource, stamp};
use super::{lakes::DELTA_LOG, listing::data_files};
use crate::error::{Error, Result};
use crate::input::source::Source;
use crate::s3::Session;
use crate::shards::ShardSource;
use crate::store::{Fingerprint, LocalPath};
use crate::url::is_url;

impl TablePath {
    /// Opens a table that is not read as part of a run.
    pub fn open(&self) -> Result<Box<dyn Source>> {
        self.open_in(&Session::default())
    }

    pub fn open_in(&self, session: &Session) -> Result<Box<dyn Source>> {
        if self.is_shard {
            return Ok(Box::new(ShardSource::open(&self.name, &self.path)?));
        }
        let remote = self.remote(session)?;
        Ok(match self.is_delta(remote.as_ref()) {
            true => open_delta(self, remote.as_ref(), 0..usize::MAX)?.1,
            false => Box::new(self.files(remote)?),
        })
    }

    /// Lists all the table's files, and opens those at the `wanted` positions.
    pub fn open_some(&self, wanted: Range<usize>, session: &Session) -> Result<OpenedFiles> {
        let remote = self.remote(session)?;
        if self.is_delta(remote.as_ref()) {
            return open_delta(self, remote.as_ref(), wanted);
        }
        let (path, all, uncommitted) = self.list(remote.as_ref(), Depth::Names)?;
        let files = Vec::from_iter(all.iter().take(wanted.end).skip(wanted.start).cloned());
        let stamps = match &remote {
            Some(remote) => {
                remote.copy_named(&files)?;
                let each = remote.named(&all)?.into_iter().map(|x| (&x.name, x.bytes, &x.version));
                Fingerprint::of_json(&Vec::from_iter(each))
            }
            None => {
                let each = Vec::from_iter(all.iter().map(|file| (file, stamp(file))));
                Fingerprint::of_bytes(format!("{each:?}").as_bytes())
            }
        };
        let listing = FileListing { files: all.len(), version: None, stamps: Some(stamps) };
        Ok((listing, Box::new(self.source(path, files, uncommitted))))
    }

    /// The names of the visible sheets, if the table is a workbook.
    pub fn sheets(&self) -> Result<Vec<String>> {
        let remote = self.remote(&Session::default())?;
        let is_file = remote.as_ref().map_or(self.path.is_file(), RemoteTable::is_file);
        if is_file { self.files(remote)?.sheets() } else { Ok(Vec::new()) }
    }

    fn remote(&self, session: &Session) -> Result<Option<RemoteTable>> {
        is_url(&self.path).then(|| RemoteTable::list(&self.path, session)).transpose()
    }

    fn is_delta(&self, remote: Option<&RemoteTable>) -> bool {
        remote.map_or_else(|| self.path.join(DELTA_LOG).is_dir(), RemoteTable::is_delta)
    }

    fn files(&self, remote: Option<RemoteTable>) -> Result<FileSource> {
        let (path, files, uncommitted) = self.list(remote.as_ref(), Depth::Content)?;
        Ok(self.source(path, files, uncommitted))
    }

    fn source(&self, path: LocalPath, files: Vec<PathBuf>, uncommitted: usize) -> FileSource {
        let mut source = FileSource::new(&self.name, path, files, self.selection.clone());
        source.uncommitted = uncommitted;
        source
    }

    /// The table's place on this machine, its files, and how many others were not committed.
    fn list(
        &self,
        remote: Option<&RemoteTable>,
        depth: Depth,
    ) -> Result<(LocalPath, Vec<PathBuf>, usize)> {
        let path = remote.map_or_else(|| Ok((*self.path).into()), |remote| remote.copy(depth))?;
        let mut files = data_files(&path, &self.name)?;
        let uncommitted = if path.is_file() { 0 } else { retain_committed(&path, &mut files)? };
        if files.is_empty() && uncommitted > 0 {
            let problem =
                "the export is unfinished, with no file committed; wait for it, or export again";
            return Err(Error::unfinished(&self.name, problem));
        } else if files.is_empty() {
            let problem = if path.is_dir() { "the folder holds no table" } else { "no such file" };
            return Err(self.fault(format!("{problem}; {}", self.advice)));
        } else if self.selection.version.is_some() {
            return Err(self.fault("it is not a Delta table; remove `version` from its section"));
        }
        Ok((path, files, uncommitted))
    }
}
