//! `ingest`: checks the tables, fits the encoders, and writes the students in shards.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::cohort::{
    FEATURES, Fitted, IngestSummary, Roles, ShardCounts, Sources, ingest, part_of, published_tables,
};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::monitor::{Monitor, Stage, Warning};
use crate::pipeline::cluster::{CUT, Driver, Partition};
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::inputs::{Inputs, TablePaths, check_same, keep_swapped, open_sources};
use crate::pipeline::workspace::{Job, JobFiles, StageOutput, Workspace};
use crate::store::{Artifacts, Fingerprint, Spill, read_table};
use crate::{index::PeriodIndex, input::shard_rows};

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
        let fitted = model.map(|x| x.0.fitted_for(&sources, &mut self.roles)).transpose()?;
        let encode = |monitor: &Monitor| {
            write_cohort(&sources, &self.roles, fitted.as_ref(), workspace.folder, monitor)
        };
        let Some(driver) = &executor.cluster else {
            return Ok((encode(workspace.monitor)?, fingerprints));
        };
        let (sample, warnings) = workspace.monitor.with_warnings(encode);
        let sample = sample?;
        let jobs = Vec::from_iter(driver.tables.shards.iter().map(|tables| IngestJob {
            tables: tables.clone(),
            colleges: fingerprints["colleges"].clone(),
            roles: self.roles.clone(),
            fitted: sample.fitted.clone(),
        }));
        let parts = driver.round(|part| &jobs[part], &Artifacts::default(), false, |_, x| Ok(x))?;
        driver.exchange.discard(&driver.tables.files);
        check_parts(driver, (&sample, &id_type(workspace.folder)?), &parts)?;
        warn_once(driver, warnings, &parts, workspace.monitor);
        fingerprints.retain(|name, _| !driver.tables.rows.contains_key(name));
        // An export's files differ from night to night, but what is read from them does not.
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
    const READS: &[&str] = &[CUT];
    type Output = IngestedPart;

    fn run(&self, files: JobFiles, workspace: &Workspace) -> Result<IngestedPart> {
        let (mut tables, mut rows) = (self.tables.clone(), BTreeMap::new());
        for (key, table) in tables.iter_mut().filter(|table| table.1.is_shard) {
            table.path = files.cohort.folder.join(&table.path);
            rows.insert(key.clone(), shard_rows(&table.path)?);
        }
        let (sources, folder) = (open_sources(&tables, None)?, workspace.folder);
        if sources.colleges.fingerprint()? != self.colleges {
            let problem = "it has changed since the run began; run again";
            return Err(Error::unfinished(sources.colleges.name(), problem));
        }
        let summary =
            write_cohort(&sources, &self.roles, Some(&self.fitted), folder, workspace.monitor)?;
        Ok(IngestedPart { summary, rows, id_type: id_type(folder)? })
    }
}

#[derive(Serialize, Deserialize)]
pub struct IngestedPart {
    summary: IngestSummary,
    /// Of each table that was cut.
    rows: BTreeMap<String, usize>,
    id_type: String,
}

/// The type in which the cohort in `folder` has its students' ids.
fn id_type(folder: &Path) -> Result<String> {
    let first = read_table(&folder.join(part_of(FEATURES, 0)), Some(&["id"]))?;
    Ok(first.column("id")?.data_type().to_string())
}

/// Fails unless the parts have read every row between them, and each as the driver has.
fn check_parts(
    driver: &Driver,
    (own, id_type): (&IngestSummary, &str),
    parts: &[StageOutput<IngestedPart>],
) -> Result<()> {
    let parts = || parts.iter().map(|part| &part.value);
    let cut =
        driver.tables.rows.iter().map(|(table, &rows)| {
            (table, rows, parts().map(|part| part.rows[table]).sum::<usize>())
        });
    let whole =
        own.stats.rows.iter().filter(|x| driver.tables.sample.is_none() && driver.is_cut(x.0));
    let joined = whole.map(|(table, &rows)| {
        (table, rows, parts().map(|part| part.summary.stats.rows[table]).sum::<usize>())
    });
    if let Some((table, rows, read)) = cut.chain(joined).find(|counts| counts.1 != counts.2) {
        let problem =
            format!("the {table} have {rows} rows, but their shards have {read}; run again");
        return Err(Error::new(ErrorKind::Machine, problem));
    }
    if parts().any(|part| part.id_type != id_type) {
        bail!(
            "the students' ids are numbers but for a few, so the shards disagree on their type; export the students as Parquet"
        );
    }
    let mut seen = own.spellings[0].clone();
    for (column, spelling) in parts().flat_map(|part| &part.summary.spellings[0]) {
        if seen.entry(column.clone()).or_insert(*spelling).contradicts(*spelling) {
            bail!(
                "the shards read the students' `{column}` in two ways; set `input.decimal` and `input.date_order`"
            );
        }
    }
    Ok(())
}

/// Gives the driver's own warnings, and the first of each other kind that a part gave.
fn warn_once(
    driver: &Driver,
    own: Vec<Warning>,
    parts: &[StageOutput<IngestedPart>],
    monitor: &Monitor,
) {
    driver.tables.warnings.iter().for_each(|warning| monitor.warn(warning.clone()));
    let mut seen = BTreeSet::from_iter(own.iter().map(|warning| warning.message.clone()));
    let place = if driver.tables.sample.is_some() { "in the sample: " } else { "" };
    own.iter().for_each(|warning| monitor.warn(format!("{place}{warning}")));
    for (at, part) in parts.iter().enumerate() {
        let new = part.warnings.iter().filter(|warning| seen.insert(warning.message.clone()));
        new.for_each(|warning| monitor.warn(format!("in shard {at}: {warning}")));
    }
}

/// Tells the driver of the parts, and returns the summary of the whole cohort.
fn join_parts(
    driver: &Driver,
    mut whole: IngestSummary,
    parts: &[StageOutput<IngestedPart>],
) -> Result<IngestSummary> {
    let summaries = || parts.iter().map(|part| &part.value.summary);
    if summaries().any(|summary| summary.period != whole.period) {
        let problem = "too few students are of the last period for every shard to have one";
        bail!("{problem}; use `matchrank run`");
    }
    whole.shards = summaries().flat_map(|summary| summary.shards.clone()).collect();
    whole.dropped_choices = summaries().map(|summary| summary.dropped_choices).sum();
    for (table, rows) in whole.stats.rows.iter_mut().filter(|table| driver.is_cut(table.0)) {
        *rows = summaries().map(|summary| summary.stats.rows[table]).sum();
    }
    // The latest period's shards come first in the run.
    let is_earlier = |shard: &ShardCounts| shard.info.period != PeriodIndex::LATEST;
    let mut next = [0.., whole.shards.iter().filter(|shard| !is_earlier(shard)).count()..];
    let partitions = parts.iter().map(|part| {
        let numbers =
            part.value.summary.shards.iter().flat_map(|x| next[usize::from(is_earlier(x))].next());
        Partition { files: part.files.clone(), numbers: numbers.collect() }
    });
    driver.set_partitions(partitions.collect());
    for (at, part) in parts.iter().enumerate() {
        driver.keep(at, &published_tables(&part.files));
    }
    Ok(whole)
}
