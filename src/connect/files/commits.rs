//! Databricks' markers in a plain folder of parts, which say which files belong to the table.
//!
//! A write with the id N leaves `_started_N`, parts with `-tid-N-` in their names, and at its end
//! `_committed_N`, which lists the files that it added and those that it replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::error::{AtPath, Error, Result};
use crate::store::LocalPath;

const STARTED: &str = "_started_";
const COMMITTED: &str = "_committed_";

#[derive(Default, Deserialize)]
#[serde(default)]
struct CommitMarker {
    added: BTreeSet<String>,
    removed: BTreeSet<String>,
}

pub fn is_marker(path: &Path) -> bool {
    [STARTED, COMMITTED].iter().any(|start| name_of(path).starts_with(start))
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// A folder's markers, by the id of their write. A write that only started has added no file.
fn markers(table: &LocalPath, folder: &Path) -> Result<BTreeMap<String, CommitMarker>> {
    let mut writes = BTreeMap::new();
    for entry in folder.join(".").read_dir().or_cannot("list", folder)?.flatten() {
        let path = entry.path();
        if let Some(id) = name_of(&path).strip_prefix(STARTED) {
            writes.entry(id.to_owned()).or_default();
        } else if let Some(id) = name_of(&path).strip_prefix(COMMITTED) {
            let marker = serde_json::from_slice(&std::fs::read(&path).or_cannot("read", &path)?);
            let unfinished =
                |cause| format!("the export is unfinished or damaged ({cause}); export again");
            let marker =
                marker.map_err(|x| Error::unfinished(&table.name_of(&path), unfinished(x)))?;
            writes.insert(id.to_owned(), marker);
        }
    }
    Ok(writes)
}

/// Takes out the files that were replaced or never committed, and returns how many.
pub fn retain_committed(table: &LocalPath, files: &mut Vec<PathBuf>) -> Result<usize> {
    let write_of =
        |file: &Path| Some(name_of(file).split_once("-tid-")?.1.split('-').next()?.to_owned());
    let marked = files.iter().filter(|file| write_of(file).is_some());
    let folders = BTreeSet::from_iter(marked.filter_map(|file| file.parent()));
    let folders =
        folders.into_iter().map(|folder| Ok((folder.to_owned(), markers(table, folder)?)));
    let (folders, before) = (folders.collect::<Result<BTreeMap<_, _>>>()?, files.len());
    files.retain(|file| {
        let Some(writes) = file.parent().and_then(|folder| folders.get(folder)) else {
            return true;
        };
        let own = write_of(file).and_then(|id| writes.get(&id));
        own.is_none_or(|write| write.added.contains(name_of(file)))
            && writes.values().all(|write| !write.removed.contains(name_of(file)))
    });
    Ok(before - files.len())
}
