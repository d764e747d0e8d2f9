//! `publish`: puts the stages' files together as one run.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use arrow::array::StringArray;
use arrow::datatypes::{Float64Type, Int32Type, Int64Type};

use super::Figure;
use crate::error::{AtPath, Result};
use crate::pipeline::manifest::{Manifest, StageRecord, Status};
use crate::pipeline::progress::Stage;
use crate::store::columns::{numbers, optional_numbers, texts};
use crate::store::{Fingerprint, Folder, remove_folder, sync, write_json, write_table};

const METRICS: &str = "metrics.parquet";

/// Each file of a run by name, with its place in the cache.
pub type Files = BTreeMap<String, (PathBuf, Fingerprint)>;

/// Adds those of a stage's files whose names start with `prefix`.
pub fn add<T>(files: &mut Files, stage: &Folder<T>, prefix: &str) {
    for (name, fingerprint) in stage.files.iter().filter(|file| file.0.starts_with(prefix)) {
        files.insert(name.clone(), (stage.path.join(name), fingerprint.clone()));
    }
}

/// Builds the run in `folder`, its manifest last.
pub fn assemble(
    folder: &Path,
    files: Files,
    figures: &[Figure],
    manifest: &mut Manifest,
) -> Result<()> {
    let started = Instant::now();
    remove_folder(folder)?;
    // Written here because it holds the run's id, which a cached stage cannot know.
    let metrics = folder.join(METRICS);
    write_metrics(&metrics, &manifest.run_id, figures)?;
    sync(&metrics)?;
    manifest.files.insert(METRICS.to_owned(), Fingerprint::of_file(&metrics)?);

    let mut folders = std::collections::BTreeSet::new();
    for (name, (source, fingerprint)) in files {
        let target = folder.join(&name);
        let parent = target.parent().expect("inside the folder");
        if folders.insert(parent.to_owned()) {
            fs::create_dir_all(parent).or_cannot("create", parent)?;
        }
        // A link costs no space or time, but not every file system has them.
        if fs::hard_link(&source, &target).is_err() {
            fs::copy(&source, &target).or_cannot("write", &target)?;
            sync(&target)?;
        }
        manifest.files.insert(name, fingerprint);
    }
    folders.iter().try_for_each(|folder| sync(folder))?;

    manifest.status = Status::Complete;
    manifest.stages.push(StageRecord {
        name: Stage::Publish,
        seconds: started.elapsed().as_secs_f64(),
        cached: false,
    });
    write_json(&folder.join("manifest.json"), manifest)
}

fn write_metrics(path: &Path, run_id: &str, figures: &[Figure]) -> Result<()> {
    let ours = figures.iter().map(|f| ("matchrank", f, f.matchrank));
    let rows = ours.chain(figures.iter().map(|f| ("popularity", f, f.popularity)));
    let (models, figures, means): (Vec<_>, Vec<_>, Vec<_>) = rows.collect();
    let everyone = || Arc::new(StringArray::new_null(models.len()));
    let intervals = || means.iter().map(|mean| mean.interval());
    let columns = vec![
        ("run_id", texts(models.iter().map(|_| run_id))),
        ("model", texts(&models)),
        ("split", texts(figures.iter().map(|f| f.split.name()))),
        ("slice_column", everyone()),
        ("slice_value", everyone()),
        ("metric", texts(figures.iter().map(|f| f.name()))),
        ("k", numbers::<Int32Type>(figures.iter().map(|f| f.k as i32))),
        ("value", numbers::<Float64Type>(means.iter().map(|mean| mean.value()))),
        ("low", optional_numbers::<Float64Type>(intervals().map(|x| Some(x?.0)))),
        ("high", optional_numbers::<Float64Type>(intervals().map(|x| Some(x?.1)))),
        ("students", numbers::<Int64Type>(means.iter().map(|mean| mean.count as i64))),
    ];
    write_table(path, columns)
}
