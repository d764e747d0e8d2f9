//! A finished run on the disk.

use std::path::{Path, PathBuf};

use arrow::array::ArrayRef;

use super::manifest::{MANIFEST, Manifest};
use super::model::read_model;
use crate::cohort::{FEATURES, Lists, Split, lists_table, part_of, read_encoded, read_lists};
use crate::store::{Artifacts, LocalPath, latest, read_table};
use crate::{error::Result, features::Encoded, market::SwappedRun, model::Model};

/// Where a run with a refit keeps the model from before it.
pub const EVALUATED: &str = "evaluated/";

pub struct StoredRun {
    pub folder: LocalPath,
    pub manifest: Manifest,
}

impl StoredRun {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self { folder: folder.into(), manifest: Manifest::read(&folder.join(MANIFEST))? })
    }

    /// A run that a user named, of which the folders `wanted` will be read.
    pub fn named(run: &Path, wanted: &[&str]) -> Result<Self> {
        let folder = latest::resolve(run, &[&[MANIFEST], wanted].concat())?;
        Ok(Self { manifest: Manifest::read(&folder.join(MANIFEST))?, folder })
    }

    pub fn files(&self) -> Artifacts {
        Artifacts { folder: self.folder.to_path_buf(), files: self.manifest.files.clone() }
    }

    /// The files of the model that the run's metrics are of.
    pub fn evaluated(&self) -> Artifacts {
        self.files().within(EVALUATED).unwrap_or_else(|| self.files())
    }
}

/// The files of a run's students, shard by shard.
pub fn student_files(run: &Path) -> impl Iterator<Item = PathBuf> {
    (0..).map(|shard| run.join(part_of(FEATURES, shard))).take_while(|path| path.exists())
}

/// The ids and the features of a run's students, shard by shard.
pub fn read_students(run: &Path, by: &Model) -> impl Iterator<Item = Result<(ArrayRef, Encoded)>> {
    student_files(run).map(|path| read_encoded(&read_table(&path, None)?, &by.encoders().students))
}

/// A run with the sides swapped, which gives priorities.
pub fn read_swapped(run: &Artifacts) -> Result<SwappedRun> {
    let model = read_model(run)?;
    let students = read_students(&run.folder, &model).collect::<Result<_>>()?;
    SwappedRun::new(model, students)
}

/// A shard's lists and their split, if its students were held out and the run keeps such lists.
pub fn read_held_out(run: &Path, shard: usize) -> Result<Option<(Split, Lists)>> {
    let paths =
        [Split::Validation, Split::Test].map(|x| (x, run.join(part_of(lists_table(x), shard))));
    let found = paths.into_iter().find(|x| x.1.exists());
    found.map(|(split, path)| Ok((split, read_lists(&read_table(&path, None)?)?))).transpose()
}

pub fn read_student_ids(path: &Path) -> Result<ArrayRef> {
    read_table(path, Some(&["id"]))?.column("id").cloned()
}
