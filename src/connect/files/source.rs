//! A table's files, as they were when they were listed.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::listing::{base_of, partitions};
use crate::error::{Error, Result};
use crate::formats::{FileRequest, read_file, sheet_names};
use crate::input::source::{Expected, Part, Selection, Source, folded};
use crate::input::{diagnostics::Diagnostics, stack::constant_column};
use crate::monitor::Warning;
use crate::store::{Fingerprint, LocalPath, Spill};

pub struct FileSource {
    name: String,
    path: LocalPath,
    files: Vec<DataFile>,
    selection: Selection,
    /// How many files were left out for not being committed.
    pub uncommitted: usize,
}

/// A table's files at one moment. Machines that have the same listing read the same table.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FileListing {
    pub files: usize,
    /// The version, if it is a Delta table.
    pub version: Option<u64>,
    /// A digest of the files' names, sizes, and times or ETags, if it is not a Delta table.
    pub(super) stamps: Option<Fingerprint>,
}

struct DataFile {
    path: PathBuf,
    stamp: Option<(u64, SystemTime)>,
    partitions: Vec<(String, Option<String>)>,
}

impl FileSource {
    pub fn new(name: &str, path: LocalPath, files: Vec<PathBuf>, selection: Selection) -> Self {
        let base = base_of(&path);
        let file = |path: PathBuf| DataFile {
            stamp: stamp(&path),
            partitions: path.strip_prefix(base).map(partitions).unwrap_or_default(),
            path,
        };
        let files = files.into_iter().map(file).collect();
        Self { name: name.to_owned(), path, files, selection, uncommitted: 0 }
    }

    /// A file's name within the table, and in full.
    fn names(&self, file: &DataFile) -> [String; 2] {
        match file.path.strip_prefix(&*self.path).map(|name| name.display().to_string()) {
            Ok(name) if name.is_empty() => [name, self.name.clone()],
            Ok(name) => [name.clone(), format!("{}/{name}", self.name)],
            Err(_) => [self.path.name_of(&file.path), self.path.name_of(&file.path)],
        }
    }

    /// Each file as it is stored, without the partition columns that its folders stand for.
    pub fn stored_parts(
        &self,
        expected: &Expected,
        spill: &Spill,
        diagnostics: &Diagnostics,
    ) -> Result<Vec<Part>> {
        let read = |file: &DataFile| {
            let ([short, name], path, selection) = (&self.names(file), &file.path, &self.selection);
            let part =
                read_file(&FileRequest { path, name, selection, expected, spill, diagnostics })?;
            let names = [&part.name, short].into_iter().filter(|name| !name.is_empty());
            Ok(Part { name: Vec::from_iter(names.cloned()).join(" of "), ..part })
        };
        // Collected first, so that the error is always the first file's.
        self.files.par_iter().map(read).collect::<Vec<_>>().into_iter().collect()
    }

    /// The names of the visible sheets, if the table is one workbook.
    pub fn sheets(&self) -> Result<Vec<String>> {
        let [DataFile { path, .. }] = &self.files[..] else { return Ok(Vec::new()) };
        let (name, selection, spill) = (&self.name, &self.selection, &Spill::Memory);
        let (expected, diagnostics) = &Default::default();
        sheet_names(&FileRequest { path, name, selection, expected, spill, diagnostics })
    }
}

impl Source for FileSource {
    fn name(&self) -> &str {
        &self.name
    }

    fn parts(
        &self,
        expected: &Expected,
        spill: &Spill,
        diagnostics: &Diagnostics,
    ) -> Result<Vec<Part>> {
        let skipped =
            "file(s) were replaced or never committed, by Databricks' markers, and are skipped";
        if let Some(warning) = Warning::counted(self.uncommitted, skipped) {
            diagnostics.warn(warning.in_table(&self.name));
        }
        let mut parts = self.stored_parts(expected, spill, diagnostics)?;
        for (part, file) in parts.iter_mut().zip(&self.files) {
            for (name, value) in file.partitions.clone() {
                if part.columns.iter().all(|column| folded(&column.0) != folded(&name)) {
                    part.columns.push((name, constant_column(value, part.height)));
                }
            }
        }
        Ok(parts)
    }

    /// The files' names do not count, since Spark gives its parts new ones every night.
    fn fingerprint(&self) -> Result<Fingerprint> {
        let each =
            self.files.par_iter().map(|x| Ok((Fingerprint::of_file(&x.path)?, &x.partitions)));
        Ok(match &each.collect::<Result<Vec<_>>>()?[..] {
            [(only, partitions)] if partitions.is_empty() => only.clone(),
            all => Fingerprint {
                bytes: all.iter().map(|x| x.0.bytes).sum(),
                ..Fingerprint::of_json(&all)
            },
        })
    }

    fn check_unchanged(&self) -> Result<()> {
        let changed = self.files.iter().find(|file| file.stamp != stamp(&file.path));
        let Some([_, name]) = changed.map(|file| self.names(file)) else { return Ok(()) };
        Err(Error::unfinished(&name, "it changed while it was read; run again"))
    }
}

pub(super) fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let file = path.metadata().ok()?;
    Some((file.len(), file.modified().ok()?))
}
