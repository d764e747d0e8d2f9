//! `publish`: puts the stages' files together as one run, and makes it the latest if it may.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::Shards;
use crate::error::Result;
use crate::evaluate::write_metrics;
use crate::pipeline::cache::Cache;
use crate::pipeline::gate::{self, Candidate};
use crate::pipeline::manifest::{MANIFEST, Manifest, Status, StoredRun};
use crate::pipeline::order::Made;
use crate::pipeline::output::Output;
use crate::pipeline::progress::{Event, Stage};
use crate::store::s3::is_url;
use crate::store::{Fingerprint, Folder, link_or_copy, remove_folder, sync, write_json};

const METRICS: &str = "metrics.parquet";

/// Each file of a run by name, with its place in the cache, or its URL.
pub type Files = BTreeMap<String, (PathBuf, Fingerprint)>;

/// Adds those of a stage's files whose names start with `prefix`, under the folder `under`.
pub fn add<T>(files: &mut Files, stage: &Folder<T>, prefix: &str, under: &str) {
    for (name, fingerprint) in stage.files.iter().filter(|file| file.0.starts_with(prefix)) {
        files.insert(format!("{under}{name}"), (stage.path.join(name), fingerprint.clone()));
    }
}

/// Returns the run's folder, which a refused run has too.
pub fn run(
    cache: &mut Cache,
    output: &mut Output,
    (shards, made): (&Shards, &Made),
    (published, accept): (Option<&Result<StoredRun>>, bool),
) -> Result<PathBuf> {
    (cache.watcher)(Event::Started(Stage::Publish));
    let draft = cache.root.join(format!("publish-{:024}", 0));
    assemble(&draft, made, cache.manifest)?;

    let manifest = &*cache.manifest;
    let candidate =
        Candidate { manifest, shards, model: made.model.as_ref().expect("every run has a model") };
    let mut verdict = manifest.settings.gate.map(|gate| gate::judge(gate, &candidate, published));
    if let Some(id) = output.rolled_back(manifest) {
        verdict
            .get_or_insert_default()
            .reasons
            .push(format!("this is the result of run {id}, which was rolled back"));
    }
    cache.manifest.status = Status::Complete;
    if let Some(verdict) = &mut verdict {
        verdict
            .skipped
            .iter()
            .for_each(|why| cache.warn(&format!("the gate skips a comparison: {why}")));
        verdict.accepted = accept && !verdict.reasons.is_empty();
        if accept {
            verdict
                .reasons
                .iter()
                .for_each(|reason| cache.warn(&format!("accepted, although {reason}")));
        } else if !verdict.reasons.is_empty() {
            cache.manifest.status = Status::Refused;
        }
    }
    cache.manifest.gate = verdict;
    cache.record(Stage::Publish, false);

    let manifest = &*cache.manifest;
    write_json(&draft.join(MANIFEST), manifest)?;
    let sources = made.files.iter().map(|(name, file)| (name.as_str(), file.0.as_path()));
    let folder =
        output.store(&draft, manifest, &sources.filter(|file| is_url(file.1)).collect())?;
    if manifest.status == Status::Complete {
        output.publish(manifest)?;
    }
    if let Err(cause) = output.prune(manifest) {
        (cache.watcher)(Event::Warning(&format!(
            "old runs are left for the next one to remove: {cause}"
        )));
    }
    Ok(folder)
}

/// Builds the run in `folder`, but for its manifest.
fn assemble(folder: &Path, made: &Made, manifest: &mut Manifest) -> Result<()> {
    remove_folder(folder)?;
    // Written here because it holds the run's id, which a cached stage cannot know.
    let metrics = folder.join(METRICS);
    write_metrics(&metrics, &manifest.run_id, &made.figures)?;
    sync(&metrics)?;
    manifest.files.insert(METRICS.to_owned(), Fingerprint::of_file(&metrics)?);

    let mut folders = BTreeSet::new();
    for (name, (source, fingerprint)) in &made.files {
        if !is_url(source) {
            link_or_copy(source, &folder.join(name))?;
            folders.extend(Path::new(name).ancestors().skip(1));
        }
        manifest.files.insert(name.clone(), fingerprint.clone());
    }
    folders.into_iter().try_for_each(|name| sync(&folder.join(name)))
}
