//! `ingest` on a cluster: each part is encoded by the encoders that were fitted on the sample.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::cut::CUT;
use super::driver::{Driver, Partition};
use crate::cohort::{Fitted, IngestSummary, Roles, ShardCounts, ingest, published_tables};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::graph::{Inputs, Job, JobFiles, StageOutput, TablePaths, Workspace};
use crate::monitor::{Monitor, Warning};
use crate::store::{Artifacts, Fingerprint, Fingerprints, Store};
use crate::{connect::shard_rows, format::read_student_ids, index::PeriodIndex};

pub(super) fn ingest_parts(
    driver: &Driver,
    (sample, warnings): (IngestSummary, Vec<Warning>),
    roles: &Roles,
    inputs: &mut Fingerprints,
    at: &Workspace,
) -> Result<IngestSummary> {
    let job = |part: usize| {
        let (tables, colleges) = (driver.tables.shards[part].clone(), inputs["colleges"].clone());
        IngestJob { tables, colleges, roles: roles.clone(), fitted: sample.fitted.clone() }
            .request()
    };
    let parts = driver.round(job, &Artifacts::default(), false, |_, x| Ok(x))?;
    driver.exchange.discard(&driver.tables.files);
    check_parts(driver, (&sample, &id_type(at.store)?), &parts)?;
    warn_once(driver, warnings, &parts, at.monitor);
    inputs.retain(|name, _| !driver.is_cut(name));
    // An export's files differ from night to night, but what is read from them does not.
    let content = Fingerprint::of_json(&Vec::from_iter(parts.iter().map(|part| &part.files)));
    inputs.insert("shards".to_owned(), content);
    join_parts(driver, sample, &parts)
}

#[derive(Serialize, Deserialize)]
pub struct IngestJob {
    tables: TablePaths,
    /// The fingerprint of the colleges' table, as the driver read it.
    colleges: Fingerprint,
    roles: Roles,
    fitted: Fitted,
}

impl Job for IngestJob {
    const NAME: &str = "ingest";
    type Output = IngestedPart;

    fn reads(&self) -> &'static [&'static str] {
        &[CUT]
    }

    fn run(&self, files: JobFiles, workspace: &Workspace) -> Result<IngestedPart> {
        let (mut inputs, mut rows) = (Inputs::default(), BTreeMap::new());
        for (name, mut table) in self.tables.clone() {
            if table.is_shard {
                table.path = files.cohort.store.folder.join(&table.path);
                rows.insert(name.clone(), shard_rows(&table.path)?);
            }
            inputs.tables.insert(name, table.open()?);
        }
        let (sources, store) = (inputs.sources(), workspace.store);
        if sources.colleges.fingerprint()? != self.colleges {
            let problem = "it has changed since the run began; run again";
            return Err(Error::unfinished(sources.colleges.name(), problem));
        }
        let summary = ingest(&sources, &self.roles, Some(&self.fitted), store, workspace.monitor)?;
        Ok(IngestedPart { summary, rows, id_type: id_type(store)? })
    }
}

#[derive(Serialize, Deserialize)]
pub struct IngestedPart {
    summary: IngestSummary,
    /// The length of each table that was cut.
    rows: BTreeMap<String, usize>,
    id_type: String,
}

/// The type in which a cohort has its students' ids.
fn id_type(cohort: &Store) -> Result<String> {
    Ok(read_student_ids(cohort, 0)?.data_type().to_string())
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
