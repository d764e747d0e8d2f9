//! `publish`: puts the stages' files together as one run, and makes it the latest if it may.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::gate::{Gate, GateRule};
use super::{plan::Plan, results::Results};
use crate::format::{GateRecord, MANIFEST, Manifest, Status, write_metrics};
use crate::monitor::{Event, Stage};
use crate::store::{Fingerprint, is_url, link_or_copy, remove_folder, sync, write_json};
use crate::{error::Result, pipeline::output::Output};

const METRICS: &str = "metrics.parquet";

/// Returns the run's folder, which a refused run has too. With `accept`, nothing is refused.
pub fn publish_run(plan: &mut Plan, output: &mut Output, accept: bool) -> Result<PathBuf> {
    let Plan { cache, results, published, config, .. } = plan;
    cache.monitor.check_cancelled()?;
    cache.monitor.emit(Event::Started(Stage::Publish));
    let draft = cache.root.join(format!("publish-{:024}", 0));
    assemble(&draft, results, &mut cache.manifest)?;

    let (manifest, cohort, model) = (&cache.manifest, &results.ingested, &results.evaluated);
    let gate = |rule| Gate { rule, manifest, cohort, model, record: GateRecord::default() };
    let replaced = published.iter().flatten().next().map(|run| &run.manifest.settings);
    let mut record =
        GateRule::of(config, replaced).map(|rule| gate(rule).check(published.as_ref()));
    if let Some(id) = output.rolled_back(&cache.manifest) {
        let reason = format!("this is the result of run {id}, which was rolled back");
        record.get_or_insert_default().reasons.push(reason);
    }
    cache.manifest.status = Status::Complete;
    if let Some(GateRecord { reasons, skipped, accepted, .. }) = &mut record {
        skipped.iter().for_each(|why| cache.warn(format!("the gate skips a comparison: {why}")));
        *accepted = accept && !reasons.is_empty();
        if accept {
            reasons.iter().for_each(|reason| cache.warn(format!("accepted, although {reason}")));
        } else if !reasons.is_empty() {
            cache.manifest.status = Status::Refused;
        }
    }
    cache.manifest.gate = record;
    cache.record(Stage::Publish, false);

    let manifest = &cache.manifest;
    write_json(&draft.join(MANIFEST), manifest)?;
    let sources = results.files.iter().map(|(name, file)| (name.as_str(), file.0.as_path()));
    let folder = output.store(&draft, manifest, &sources.filter(|x| is_url(x.1)).collect())?;
    if manifest.status == Status::Complete
        && let Some(warning) = output.publish(manifest)?
    {
        cache.monitor.emit(Event::Warning(&warning));
    }
    if let Err(cause) = output.prune(manifest) {
        let warning = format!("old runs are left for the next one to remove: {cause}");
        cache.monitor.emit(Event::Warning(&warning));
    }
    Ok(folder)
}

/// Builds the run in `folder`, but for its manifest.
fn assemble(folder: &Path, results: &Results, manifest: &mut Manifest) -> Result<()> {
    remove_folder(folder)?;
    // Written here because it holds the run's id, which a cached stage cannot know.
    let metrics = folder.join(METRICS);
    write_metrics(&metrics, &manifest.run_id, &results.evaluation.rows)?;
    sync(&metrics)?;
    manifest.files.insert(METRICS.to_owned(), Fingerprint::of_file(&metrics)?);

    let mut folders = BTreeSet::new();
    for (name, (source, fingerprint)) in &results.files {
        if !is_url(source) {
            link_or_copy(source, &folder.join(name))?;
            fingerprint.verify_copy(source, &folder.join(name))?;
            folders.extend(Path::new(name).ancestors().skip(1));
        }
        manifest.files.insert(name.clone(), fingerprint.clone());
    }
    folders.into_iter().try_for_each(|name| sync(&folder.join(name)))
}
