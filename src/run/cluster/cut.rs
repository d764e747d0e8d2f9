//! The start of a run on a cluster: tasks cut the tables that name students into shards.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::driver::{CutTables, Driver, Partition};
use super::protocol::{Scheduler, ask_scheduler};
use crate::cohort::{Cohort, Fitted, Roles, View};
use crate::connect::{Cutter, FileListing, TablePath, s3::Session};
use crate::error::{Error, Result, bail};
use crate::graph::{Job, JobFiles, StageOutput, TablePaths, Workspace, table_paths};
use crate::input::{Diagnostics, Table};
use crate::trained::Setup;
use crate::{settings::Config, store::Artifacts, train::Mode, trained::Model};

/// Where a part of the cohort has its rows, in a folder for each table.
pub const CUT: &str = "cut/";
const CUT_TABLES: [&str; 4] = ["students", "preferences", "features", "eligibility"];
/// The limit on the tasks that count the students, before the number of shards is known.
const COUNTING_TASKS: usize = 64;

/// The number of shards and the size of the driver's sample, which the scheduler chooses.
#[derive(Deserialize)]
struct Sizes {
    shards: usize,
    sample: usize,
}

/// Reads some of a table's files, and returns how many rows they have.
#[derive(Serialize, Deserialize)]
pub struct CutJob {
    table: ListedTable,
    files: Range<usize>,
    roles: Roles,
    /// Cuts the rows into shards. With `None`, the rows are only counted.
    cutter: Option<Cutter>,
}

impl Job for CutJob {
    const NAME: &str = "cut";
    /// The number of rows; `None` if the table has changed, which only a new run can put right.
    type Output = Option<usize>;

    fn run(&self, _: JobFiles, workspace: &Workspace) -> Result<Option<usize>> {
        let ListedTable { section, path, listing } = &self.table;
        let (found, source) = path.open_some(self.files.clone(), &Session::default())?;
        if found != *listing {
            return Ok(None);
        }
        let (expected, diagnostics) = (self.roles.expected(section), Diagnostics::default());
        let store = workspace.store;
        let read = || {
            let parts = source.parts(&expected, &store.spill()?, &diagnostics)?;
            let rows = parts.iter().map(|part| part.height).sum();
            if let Some(cutter) = &self.cutter {
                let has_many = listing.files > 1 || parts.len() > 1;
                let used = |table: &Table| self.roles.read_fields(table, section, has_many);
                cutter.cut(&path.name, parts, &expected, used, &store.folder, &diagnostics)?;
            }
            Ok::<usize, Error>(rows)
        };
        let rows = read();
        // A file that is being written looks damaged, but another attempt may find it whole.
        if source.check_unchanged().is_err() {
            return Ok(None);
        }
        diagnostics.finish(Some(rows?), workspace.monitor).map(Some)
    }
}

/// A table, and the files that it had when the run began.
#[derive(Clone, Serialize, Deserialize)]
struct ListedTable {
    /// One of [`CUT_TABLES`].
    section: String,
    path: TablePath,
    listing: FileListing,
}

impl ListedTable {
    fn list(section: &str, mut path: TablePath, session: &Session) -> Result<Self> {
        let (listing, _) = path.open_some(0..0, session)?;
        path.selection.version = listing.version;
        Ok(Self { section: section.to_owned(), path, listing })
    }

    /// Up to `most` jobs, which share the files out in order.
    fn jobs(&self, most: usize, roles: &Roles, cutter: Option<Cutter>) -> Vec<CutJob> {
        let (files, jobs) = (self.listing.files, self.listing.files.clamp(1, most));
        let job = |at: usize| CutJob {
            table: self.clone(),
            files: at * files / jobs..(at + 1) * files / jobs,
            roles: roles.clone(),
            cutter,
        };
        (0..jobs).map(job).collect()
    }
}

fn check_supported(config: &Config) -> Result<()> {
    let unsupported = [
        ("`evaluate.folds`", config.evaluate.folds.is_some()),
        ("`train.mode = \"reference\"`", config.train.mode == Mode::Reference),
    ];
    if let Some((key, _)) = unsupported.iter().find(|key| key.1) {
        bail!("{key} runs on one machine only; remove it, or use `matchrank run`");
    }
    Ok(())
}

fn run_jobs(driver: &Driver, jobs: &[CutJob]) -> Result<Vec<StageOutput<usize>>> {
    driver.set_partitions(vec![Partition::default(); jobs.len()]);
    let check = |at: usize, StageOutput::<Option<usize>> { files, value, warnings }| {
        let problem = "it changed while it was read, or an executor sees other files; run again";
        let value = value.ok_or_else(|| Error::unfinished(&jobs[at].table.path.name, problem))?;
        Ok(StageOutput { files, value, warnings })
    };
    driver.round(|at| jobs[at].request(), &Artifacts::default(), false, check)
}

/// The paths of one shard's tables, below `folder`.
fn shard_paths(whole: &TablePaths, shard: &str, folder: &Path) -> TablePaths {
    let mut paths = whole.clone();
    for (key, table) in paths.iter_mut().filter(|table| CUT_TABLES.contains(&&**table.0)) {
        table.name = format!("{shard} of {}", table.name);
        (table.path, table.is_shard) = (folder.join(CUT).join(key), true);
    }
    paths
}

/// Cuts the tables into shards. `scratch` is a folder in the cache, and names the exchange.
pub fn begin_on_cluster<'a>(
    scheduler: Scheduler<'a>,
    setup @ Setup { config, session, .. }: &Setup,
    scratch: PathBuf,
) -> Result<Driver<'a>> {
    check_supported(config)?;
    if config.is_log() {
        // A log's counts are over all its students, so the driver reads it whole.
        return Driver::begin(scheduler, setup, scratch);
    }
    let mut whole = table_paths(config);
    let given = CUT_TABLES.into_iter().filter_map(|key| Some((key, whole.get(key)?)));
    let listed = given.map(|(key, path)| ListedTable::list(key, path.clone(), session));
    let listed = listed.collect::<Result<Vec<_>>>()?;
    let mut roles = config.roles();
    if let Some(path) = &config.model {
        // A stored model reads its own columns, whichever ones the pipeline file names.
        Fitted::pretrained(Model::load_in(path, session)?.ranking.encoders(), &mut roles);
    }
    let mut driver = Driver::begin(scheduler, setup, scratch.clone())?;

    let counts = run_jobs(&driver, &listed[0].jobs(COUNTING_TASKS, &roles, None))?;
    let students: usize = counts.iter().map(|count| count.value).sum();
    let Sizes { shards, sample } = ask_scheduler(scheduler, &json!({"students": students}))?;
    // These stages make the students compete, so the driver must read them all.
    let Config { demand, assign, simulate, mutual, .. } = config;
    let reads_all = demand.is_some() || assign.is_some() || simulate.is_some() || mutual.is_some();
    let sample = if reads_all { 0.0 } else { sample as f64 / students as f64 };
    let cutter = Cutter { shards: shards.max(1), sample };
    let jobs =
        Vec::from_iter(listed.iter().flat_map(|x| x.jobs(cutter.shards, &roles, Some(cutter))));
    let outputs = run_jobs(&driver, &jobs)?;

    let files_of = |shard: usize| {
        let each = jobs.iter().zip(&outputs).filter_map(|(job, output)| {
            let name = format!("{CUT}{}/{:010}", job.table.section, job.files.start);
            Some((name, output.files.files.get(&shard.to_string())?.clone()))
        });
        Artifacts { files: each.collect(), ..Artifacts::default() }
    };
    let mut tables = CutTables::default();
    for ListedTable { section, path, .. } in &listed {
        let of_table = jobs.iter().zip(&outputs).filter(|x| x.0.table.section == *section);
        let rows: usize = of_table.map(|x| x.1.value).sum();
        if rows == 0 {
            bail!("{}: the table is empty; check the export", path.name);
        }
        // The students were read twice, and the shards must match the first count.
        tables.rows.insert(section.clone(), if section == "students" { students } else { rows });
    }
    if !reads_all {
        driver.exchange.fetch(&files_of(cutter.shards), &scratch)?;
        tables.sample = Some(shard_paths(&whole, "the sample", &scratch));
        tables.warnings = BTreeSet::from_iter(outputs.iter().flat_map(|x| x.warnings.clone()));
    }
    // The driver alone reads the tables of priorities and of scenarios.
    whole.retain(|name, _| name == "colleges" || CUT_TABLES.contains(&&**name));
    let shards = 0..cutter.shards;
    tables.shards =
        shards.clone().map(|at| shard_paths(&whole, &format!("shard {at}"), "".as_ref())).collect();
    tables.files = outputs.iter().flat_map(|x| x.files.files.values().cloned()).collect();
    let partitions = shards.map(|at| Partition { files: files_of(at), numbers: Vec::new() });
    driver.set_partitions(partitions.collect());
    driver.tables = tables;
    Ok(driver)
}

/// Deals out the latest students of a cohort that the driver has read, for tasks to score.
pub(super) fn share_students(driver: &Driver, cohort: &Cohort) -> Result<()> {
    let latest = View::latest(cohort).shards;
    let students = cohort.shard_starts()[latest.len()];
    let Sizes { shards, .. } = ask_scheduler(driver.scheduler, &json!({"students": students}))?;
    let partitions = latest.chunks(latest.len().div_ceil(shards.max(1))).map(|numbers| {
        let scratch = driver.scratch()?;
        let store = &scratch.path().into();
        cohort.write_part(numbers, store)?;
        let files = Artifacts::seal(store)?;
        driver.exchange.send(&files).map(|()| Partition { files, numbers: numbers.to_vec() })
    });
    driver.set_partitions(partitions.collect::<Result<_>>()?);
    Ok(())
}
