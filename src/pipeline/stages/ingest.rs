//! `ingest`: checks the tables, fits the encoders, and writes the students in shards.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::cohort::{Fitted, IngestSummary, Roles, ShardCounts, Sources, ingest, published_tables};
use crate::error::{Result, bail};
use crate::index::PeriodIndex;
use crate::monitor::{Monitor, Stage, Warning};
use crate::pipeline::cluster::{Driver, Partition};
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::inputs::{Inputs, TablePaths, check_same, keep_swapped, open_sources};
use crate::pipeline::workspace::{Job, JobFiles, StageOutput, Workspace};
use crate::store::{Artifacts, Fingerprint, Spill};

/// Where the stage keeps its copy of the model that `model` names.
pub const PRETRAINED: &str = "pretrained/";

#[derive(Serialize)]
pub struct IngestStep<'a> {
    /// These stand for `inputs`, which are opened only if the stage is not skipped.
    pub fingerprints: BTreeMap<String, Fingerprint>,
    pub roles: Roles,
    #[serde(skip)]
    pub inputs: Box<dyn FnOnce() -> Result<Inputs> + 'a>,
}

impl Step for IngestStep<'_> {
    const STAGE: Stage = Stage::Ingest;
    /// With the fingerprints of what was read.
    type Output = (IngestSummary, BTreeMap<String, Fingerprint>);

    fn run(mut self, workspace: &Workspace, executor: &Executor) -> Result<Self::Output> {
        let Inputs { sources, model, swapped, mut fingerprints } = (self.inputs)()?;
        check_same(&fingerprints, &self.fingerprints)?;
        swapped.iter().try_for_each(|run| keep_swapped(run, workspace.folder))?;
        if let Some((_, files)) = &model {
            files.verify().and_then(|()| files.link_into(&workspace.folder.join(PRETRAINED)))?;
        }
        let fitted = model.map(|(model, _)| Fitted::pretrained(model.encoders(), &mut self.roles));
        let encode = |monitor: &Monitor| {
            write_cohort(&sources, &self.roles, fitted.as_ref(), workspace.folder, monitor)
        };
        let Some(driver) = &executor.cluster else {
            return Ok((encode(workspace.monitor)?, fingerprints));
        };
        let (sample, warnings) = workspace.monitor.with_warnings(encode);
        let sample = sample?;
        let jobs = Vec::from_iter(driver.tables.iter().map(|tables| IngestJob {
            tables: tables.clone(),
            colleges: fingerprints["colleges"].clone(),
            roles: self.roles.clone(),
            fitted: sample.fitted.clone(),
        }));
        let parts = driver.round(|part| &jobs[part], &Artifacts::default(), false, |_, x| Ok(x))?;
        warn_once(warnings, &parts, workspace.monitor);
        fingerprints.retain(|name, _| ["colleges", "model"].contains(&name.as_str()));
        // Spark's files differ from night to night, but what is read from them does not.
        let content = Fingerprint::of_json(&Vec::from_iter(parts.iter().map(|part| &part.files)));
        fingerprints.insert("shards".to_owned(), content);
        Ok((join_parts(driver, sample, &parts)?, fingerprints))
    }
}

fn write_cohort(
    sources: &Sources,
    roles: &Roles,
    fitted: Option<&Fitted>,
    folder: &Path,
    monitor: &Monitor,
) -> Result<IngestSummary> {
    let store = Artifacts { folder: folder.to_owned(), ..Artifacts::default() };
    ingest(sources, roles, fitted, Spill::in_folder(folder)?, &store, monitor)
}

/// Encodes one part of a cluster's students by what the driver fitted on its sample.
#[derive(Serialize, Deserialize)]
pub struct IngestJob {
    tables: TablePaths,
    /// The colleges that the driver saw.
    colleges: Fingerprint,
    roles: Roles,
    fitted: Fitted,
}

impl Job for IngestJob {
    const NAME: &str = "ingest";
    type Output = IngestSummary;

    fn run(&self, _: JobFiles, workspace: &Workspace) -> Result<IngestSummary> {
        let sources = open_sources(&self.tables, None)?;
        if sources.colleges.fingerprint()? != self.colleges {
            bail!("the colleges have changed since the run began; run again");
        }
        write_cohort(&sources, &self.roles, Some(&self.fitted), workspace.folder, workspace.monitor)
    }
}

/// Gives the sample's warnings, and the first of each other kind that a part gave.
fn warn_once(of_sample: Vec<Warning>, parts: &[StageOutput<IngestSummary>], monitor: &Monitor) {
    let mut seen = BTreeSet::from_iter(of_sample.iter().map(|warning| warning.message.clone()));
    of_sample.iter().for_each(|warning| monitor.warn(format!("in the sample: {warning}")));
    for (at, part) in parts.iter().enumerate() {
        let new = part.warnings.iter().filter(|warning| seen.insert(warning.message.clone()));
        new.for_each(|warning| monitor.warn(format!("in shard {at}: {warning}")));
    }
}

/// Tells the driver of the parts, and returns the summary of the whole cohort.
fn join_parts(
    driver: &Driver,
    mut whole: IngestSummary,
    parts: &[StageOutput<IngestSummary>],
) -> Result<IngestSummary> {
    let summaries = || parts.iter().map(|part| &part.value);
    if summaries().any(|summary| summary.period != whole.period) {
        let problem = "too few students are of the last period for every shard to have one";
        bail!("{problem}; use `matchrank run`");
    }
    whole.shards = summaries().flat_map(|summary| summary.shards.clone()).collect();
    whole.dropped_choices = summaries().map(|summary| summary.dropped_choices).sum();
    for (table, rows) in whole.stats.rows.iter_mut().filter(|table| table.0 != "colleges") {
        *rows = summaries().map(|summary| summary.stats.rows[table]).sum();
    }
    // The latest period's shards come first in the run.
    let is_earlier = |shard: &ShardCounts| shard.info.period != PeriodIndex::LATEST;
    let mut next = [0.., whole.shards.iter().filter(|shard| !is_earlier(shard)).count()..];
    let partitions = parts.iter().map(|part| {
        let numbers =
            part.value.shards.iter().flat_map(|x| next[usize::from(is_earlier(x))].next());
        Partition { files: part.files.clone(), numbers: numbers.collect() }
    });
    driver.set_partitions(partitions.collect());
    for (at, part) in parts.iter().enumerate() {
        driver.keep(at, &published_tables(&part.files));
    }
    Ok(whole)
}
