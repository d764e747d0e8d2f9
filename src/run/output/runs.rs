//! The runs in an output folder, whole or begun. Nothing that matchrank did not write is touched.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::connect::latest::{RUNS, run_folder};
use crate::error::{AtPath, Result};
use crate::format::{MANIFEST, Manifest};
use crate::store::{local_name, remove_file, rename, stored_name};

/// Holds the manifest so far of each run that was begun under a `--run-id`.
pub(super) const PENDING: &str = "pending";
/// A run's manifest goes by this name while its files are removed, so that it is not seen as whole.
pub(super) const REMOVING: &str = ".removing.json";

/// The stored names in a folder, in order; none if it is not there.
pub(super) fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names = Vec::from_iter(entries.filter_map(|x| x.file_name().to_str().map(stored_name)));
    names.sort();
    names
}

/// The runs that matchrank wrote here, oldest first. A copy under another name is not one.
pub(super) fn own_runs(root: &Path) -> Vec<Manifest> {
    let open = |name: String| {
        let manifest = Manifest::read(&root.join(run_folder(&name)).join(MANIFEST));
        manifest.ok().filter(|manifest| manifest.run_id == name)
    };
    let mut runs: Vec<_> = names_in(&root.join(RUNS)).into_iter().filter_map(open).collect();
    runs.sort_by_key(|run| run.created);
    runs
}

pub(super) fn pending_path(root: &Path, run_id: &str) -> PathBuf {
    root.join(PENDING).join(local_name(&format!("{run_id}.json")))
}

pub(super) fn pending_runs(root: &Path) -> Vec<Manifest> {
    let read = |name: String| {
        let id = name.strip_suffix(".json")?;
        Manifest::read(&pending_path(root, id)).ok().filter(|manifest| manifest.run_id == id)
    };
    names_in(&root.join(PENDING)).into_iter().filter_map(read).collect()
}

/// Removes the files that a run's manifest lists, and the folders that are then empty.
pub(super) fn remove_run(run: &Path) -> Result<()> {
    let (whole, removing) = (run.join(MANIFEST), run.join(REMOVING));
    let manifest = Manifest::read(&whole).or_else(|_| Manifest::read(&removing)).ok();
    let Some(manifest) =
        manifest.filter(|x| run.ends_with(local_name(&x.run_id)) && !run.is_symlink())
    else {
        return Ok(());
    };
    if whole.exists() {
        rename(&whole, &removing).or_cannot("remove", &whole)?;
    }
    let is_inside = |name: &&Path| name.components().all(|x| matches!(x, Component::Normal(_)));
    let mut folders = BTreeSet::new();
    for name in manifest.files.keys().map(Path::new).filter(is_inside) {
        remove_file(&run.join(name))?;
        folders.extend(name.ancestors().skip(1));
    }
    // A folder that holds somebody else's file stays.
    folders.into_iter().rev().for_each(|folder| _ = fs::remove_dir(run.join(folder)));
    remove_file(&removing)?;
    fs::remove_dir(run).ok();
    Ok(())
}
