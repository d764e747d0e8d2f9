//! The folder of a stage or of a task, which counts as written once it holds its receipt.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Serialize, de::DeserializeOwned};

use super::checkpoints::CheckpointFolder;
use crate::error::{AtPath, Result};
use crate::graph::{Cluster, StageOutput, Workspace};
use crate::monitor::{Event, Monitor, Warning};
use crate::store::{Artifacts, Fingerprint, remove_folder, replace_file};
use crate::train::Checkpoints;

pub const RECEIPT: &str = "stage.json";

/// Each file of a run by name, with its place in the cache, or its URL.
pub type RunFiles = BTreeMap<String, (PathBuf, Fingerprint)>;

/// Does `work` in an empty `folder`, and then writes the receipt. Old files are unlinked, never
/// overwritten, since runs share them.
pub fn commit<T: Serialize>(
    [folder, checkpoints]: [&Path; 2],
    cluster: Option<&dyn Cluster>,
    monitor: &Monitor,
    work: impl FnOnce(&Workspace) -> Result<T>,
) -> Result<StageOutput<T>> {
    remove_folder(folder)?;
    fs::create_dir_all(folder).or_cannot("create", folder)?;
    let (store, saved) = (&folder.into(), CheckpointFolder(checkpoints.to_owned()));
    let checkpoints = Some(&saved as &dyn Checkpoints);
    let (value, warnings) = monitor.with_warnings(|monitor| {
        work(&Workspace { store, monitor, checkpoints, cluster, keeps_details: true })
    });
    // A failed stage has no receipt to keep its warnings, and they may explain its error.
    let tell = |warning: &Warning| monitor.emit(Event::Warning(&warning.to_string()));
    let value = value.inspect_err(|_| warnings.iter().for_each(tell))?;
    let output = StageOutput { value, files: Artifacts::seal(store)?, warnings };
    let fields = &serde_json::to_vec(&output).expect("keys are text")[1..];
    let receipt = [receipt_start(fields).as_bytes(), fields].concat();
    replace_file(&folder.join(RECEIPT), &receipt).map(|()| output)
}

/// Reads the receipt in a folder. The files that it lists are not checked.
pub fn read_receipt<T: DeserializeOwned>(folder: &Path) -> Result<StageOutput<T>> {
    let path = &folder.join(RECEIPT);
    let receipt = fs::read(path).or_cannot("read", path)?;
    let parts = receipt.split_at_checked(receipt_start(&[]).len());
    let is_whole = parts.is_some_and(|(start, rest)| start == receipt_start(rest).as_bytes());
    is_whole.then_some(()).ok_or("it is damaged").or_cannot("read", path)?;
    let mut output: StageOutput<T> = serde_json::from_slice(&receipt).or_cannot("read", path)?;
    output.files.store = folder.into();
    Ok(output)
}

/// The start of a receipt: the digest of its other `fields`, so that damage to them is noticed.
fn receipt_start(fields: &[u8]) -> String {
    format!(r#"{{"blake3":"{}","#, Fingerprint::of_bytes(fields).blake3)
}
