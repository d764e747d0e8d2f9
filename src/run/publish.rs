//! `publish`: puts the stages' files together as one run, and makes it the latest if it may.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::gate::{Gate, GateRule};
use super::{output::Output, receipt::RunFiles, stages::DiskRun};
use crate::format::{GateRecord, MANIFEST, METRICS, Manifest, Status, metric_columns};
use crate::graph::{Findings, Ingested};
use crate::monitor::{Event, Stage};
use crate::store::{Fingerprint, link_or_copy, remove_folder, sync, write_json, write_table};
use crate::{connect::is_url, error::Result};

/// Stores the run, and publishes it unless it is refused, which `accept` rules out. Returns the
/// run's folder in either case.
pub fn publish_run(
    run: &mut DiskRun,
    (ingested, found): (&Ingested, &Findings),
    output: &mut Output,
    accept: bool,
) -> Result<PathBuf> {
    let (files, DiskRun { plan, published }) = (run_files(run), run);
    let (journal, draft) = (&mut plan.journal, plan.runner.root.join(format!("publish-{:024}", 0)));
    journal.start(Stage::Publish)?;
    assemble(&draft, &files, found, &mut journal.manifest)?;

    let (manifest, cohort, model) = (&journal.manifest, &ingested.files, &found.evaluated);
    let gate = |rule| Gate { rule, manifest, cohort, model, record: GateRecord::default() };
    let replaced = published.iter().flatten().next().map(|run| &run.manifest.settings);
    let mut record =
        GateRule::of(plan.config, replaced).map(|rule| gate(rule).check(published.as_ref()));
    if let Some(id) = output.rolled_back(&journal.manifest) {
        let reason = format!("this is the result of run {id}, which was rolled back");
        record.get_or_insert_default().reasons.push(reason);
    }
    journal.manifest.status = Status::Complete;
    if let Some(GateRecord { reasons, skipped, accepted, .. }) = &mut record {
        skipped.iter().for_each(|why| journal.warn(format!("the gate skips a comparison: {why}")));
        *accepted = accept && !reasons.is_empty();
        if accept {
            reasons.iter().for_each(|reason| journal.warn(format!("accepted, although {reason}")));
        } else if !reasons.is_empty() {
            journal.manifest.status = Status::Refused;
        }
    }
    journal.manifest.gate = record;
    journal.finish(Stage::Publish, false);

    let manifest = &journal.manifest;
    write_json(&draft.join(MANIFEST), manifest)?;
    let sources = files.iter().map(|(name, file)| (name.as_str(), file.0.as_path()));
    let folder = output.store(&draft, manifest, &sources.filter(|x| is_url(x.1)).collect())?;
    if manifest.status == Status::Complete
        && let Some(warning) = output.publish(manifest)?
    {
        journal.monitor.emit(Event::Warning(&warning));
    }
    if let Err(cause) = output.prune(manifest) {
        let warning = format!("old runs are left for the next one to remove: {cause}");
        journal.monitor.emit(Event::Warning(&warning));
    }
    Ok(folder)
}

fn run_files(DiskRun { plan, .. }: &DiskRun) -> RunFiles {
    let mut all = RunFiles::new();
    for (under, files) in &plan.outputs {
        for ((name, file), path) in files.files.iter().zip(files.paths()) {
            all.insert(format!("{under}{name}"), (path, file.clone()));
        }
    }
    all.extend(plan.runner.cluster.iter().flat_map(|driver| driver.run_files()));
    all
}

/// Builds all of the run but its manifest in `folder`.
fn assemble(
    folder: &Path,
    files: &RunFiles,
    found: &Findings,
    manifest: &mut Manifest,
) -> Result<()> {
    remove_folder(folder)?;
    // The metrics hold the run's id, which a cached stage cannot know, so they are written here.
    if !manifest.has_seats_alone() {
        let metrics = folder.join(METRICS);
        write_table(&metrics, metric_columns(&manifest.run_id, &found.evaluation.rows))?;
        sync(&metrics)?;
        manifest.files.insert(METRICS.to_owned(), Fingerprint::of_file(&metrics)?);
    }

    let mut folders = BTreeSet::new();
    for (name, (source, fingerprint)) in files {
        if !is_url(source) {
            link_or_copy(source, &folder.join(name))?;
            fingerprint.verify_copy(source, &folder.join(name))?;
            folders.extend(Path::new(name).ancestors().skip(1));
        }
        manifest.files.insert(name.clone(), fingerprint.clone());
    }
    folders.into_iter().try_for_each(|name| sync(&folder.join(name)))
}
