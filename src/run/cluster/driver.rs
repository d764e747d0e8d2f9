//! Runs rounds of tasks, one for each part of the cohort, and keeps track of their files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;

use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::json;
use tempfile::TempDir;

use super::exchange::Exchange;
use super::protocol::{Scheduler, Task, ask_scheduler};
use crate::connect::is_url;
use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::graph::{JobFiles, JobRequest, StageOutput, TablePaths};
use crate::run::receipt::{RECEIPT, RunFiles, read_receipt};
use crate::store::{Artifacts, Fingerprint, part_name, remove_folder};
use crate::trained::Setup;
use crate::{cohort::PROFILES, connect::latest::CACHE, format::PAIRS, monitor::Warning};

/// How many tasks' results the driver holds at once.
const RESULTS_AT_ONCE: usize = 8;

/// The input tables, once they are cut.
#[derive(Default)]
pub struct CutTables {
    /// The paths of the sample that the driver reads; `None` if it reads the whole tables.
    pub sample: Option<TablePaths>,
    /// The paths of each part's tables, relative to the part's own folder.
    pub shards: Vec<TablePaths>,
    /// The length of each table that was cut.
    pub rows: BTreeMap<String, usize>,
    /// The tasks' warnings about the files, where the driver does not read those itself.
    pub warnings: BTreeSet<Warning>,
    pub files: Vec<Fingerprint>,
}

/// The files that tasks have made of one part of the cohort.
#[derive(Default, Clone)]
pub struct Partition {
    pub files: Artifacts,
    /// The number that each of its shards has in the run.
    pub numbers: Vec<usize>,
}

pub struct Driver<'a> {
    pub(super) scheduler: Scheduler<'a>,
    pub exchange: Exchange,
    /// The exchange's folder in the cache, which no other run has.
    pub name: String,
    /// A folder for the driver's own files.
    scratch: PathBuf,
    pub tables: CutTables,
    partitions: Mutex<Vec<Partition>>,
    run_files: Mutex<RunFiles>,
}

impl<'a> Driver<'a> {
    pub(super) fn begin(scheduler: Scheduler<'a>, setup: &Setup, scratch: PathBuf) -> Result<Self> {
        let (output, session) = (&setup.config.output, &setup.session);
        let in_bucket = output.join(CACHE).join(scratch.file_name().unwrap_or_default());
        let place = if is_url(output) { &in_bucket } else { &scratch };
        fs::create_dir_all(&scratch).or_cannot("create", &scratch)?;
        Ok(Self {
            scheduler,
            exchange: Exchange::create(place, session)?,
            name: scratch.display().to_string(),
            scratch,
            tables: CutTables::default(),
            partitions: Mutex::default(),
            run_files: Mutex::default(),
        })
    }

    /// Whether the table is shared out among the parts. The driver alone reads the others.
    pub fn is_cut(&self, table: &str) -> bool {
        self.tables.rows.contains_key(table)
    }

    pub fn set_partitions(&self, partitions: Vec<Partition>) {
        *self.partitions.lock().expect("one thread drives") = partitions;
    }

    pub fn scratch(&self) -> Result<TempDir> {
        TempDir::new_in(&self.scratch).or_cannot("write to", &self.scratch)
    }

    /// Runs each part's `job`, and visits the results in order. `fetch` copies their files here.
    pub fn round<V: DeserializeOwned + Send, T>(
        &self,
        job: impl Fn(usize) -> JobRequest,
        shared: &Artifacts,
        fetch: bool,
        mut visit: impl FnMut(usize, StageOutput<V>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.exchange.send(shared)?;
        let partitions = self.partitions.lock().expect("one thread drives").clone();
        let tasks = partitions.iter().enumerate().map(|(part, Partition { files, .. })| {
            let JobRequest { name, reads, job } = job(part);
            let cohort = files.select(&[&PROFILES, reads].concat());
            let (exchange, name) = (self.exchange.place.clone(), name.to_owned());
            let files = JobFiles { cohort, shared: shared.clone() };
            json!(Task { exchange, name, job, files }).to_string()
        });
        let replies: Vec<Result<Fingerprint, String>> =
            ask_scheduler(self.scheduler, &json!({"run": Vec::from_iter(tasks)}))?;
        if replies.len() != partitions.len() {
            let (done, asked) = (replies.len(), partitions.len());
            let problem = format!("the Spark job answered {done} of {asked} tasks; run again");
            return Err(Error::new(ErrorKind::Machine, problem));
        }
        let read = |reply: &Result<Fingerprint, String>| {
            let (scratch, receipt) = (self.scratch()?, reply.clone().map_err(Error::input)?);
            let files = [(RECEIPT.to_owned(), receipt)].into();
            self.exchange.fetch(&Artifacts { files, ..Artifacts::default() }, scratch.path())?;
            let output = read_receipt::<V>(scratch.path())?;
            self.exchange.fetch(&output.files.filter(|_| fetch), scratch.path())?;
            Ok((output, scratch))
        };
        let windows = replies.chunks(RESULTS_AT_ONCE);
        let results = windows.flat_map(|x| x.par_iter().map(read).collect::<Vec<Result<_>>>());
        results.enumerate().map(|(part, x)| x.and_then(|(x, _scratch)| visit(part, x))).collect()
    }

    /// Adds a task's tables to the run, with their shards numbered as the run's are.
    pub fn keep(&self, part: usize, files: &Artifacts) {
        let partition = &mut self.partitions.lock().expect("one thread drives")[part];
        partition.files.files.extend(files.select(&[PAIRS]).files);
        for (name, file) in &files.files {
            let (table, own) = name.rsplit_once('/').expect("tasks write tables of parts");
            let at = (0..partition.numbers.len()).find(|&at| part_name(at) == own);
            let name =
                format!("{table}/{}", part_name(partition.numbers[at.expect("one of its shards")]));
            let mut kept = self.run_files.lock().expect("one thread drives");
            kept.insert(name, (self.exchange.address(file), file.clone()));
        }
    }

    pub fn run_files(&self) -> RunFiles {
        self.run_files.lock().expect("one thread drives").clone()
    }
}

impl Drop for Driver<'_> {
    /// Removes the exchange. If that fails, the next run that publishes removes what is left.
    fn drop(&mut self) {
        self.exchange.remove().ok();
        remove_folder(&self.scratch).ok();
    }
}
