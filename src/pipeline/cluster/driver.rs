//! Has the scheduler cut the tables into parts, and then runs rounds of tasks on those.

use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::json;
use tempfile::TempDir;

use super::exchange::Exchange;
use super::protocol::{Scheduler, Task, ask_scheduler};
use crate::cohort::{PROFILES, Repeats};
use crate::error::{AtPath, Error, Result, bail};
use crate::pipeline::inputs::{TablePaths, table_paths};
use crate::pipeline::workspace::{Job, JobFiles, RECEIPT, RunFiles, StageOutput};
use crate::store::{Artifacts, Fingerprint, is_url, part_name, remove_folder};
use crate::{format::PAIRS, input::TablePath, settings::Config, store::latest::CACHE, train::Mode};

/// Results that the driver holds at once.
const RESULTS_AT_ONCE: usize = 8;

/// The folder of each table that has students, in the order of the request.
#[derive(Deserialize)]
struct Cut {
    sample: Vec<PathBuf>,
    shards: Vec<Vec<PathBuf>>,
}

/// What tasks have made of one part of the cohort.
#[derive(Default, Clone)]
pub struct Partition {
    pub files: Artifacts,
    /// The number that each of its shards has in the run.
    pub numbers: Vec<usize>,
}

pub struct Driver<'a> {
    scheduler: Scheduler<'a>,
    pub exchange: Exchange,
    /// The exchange's folder in the cache, which no other run has.
    pub name: String,
    /// For the driver's own files.
    scratch: PathBuf,
    /// The tables of the driver's sample, and those of each part.
    pub sample: TablePaths,
    pub tables: Vec<TablePaths>,
    partitions: Mutex<Vec<Partition>>,
    run_files: Mutex<RunFiles>,
}

fn check_supported(config: &Config) -> Result<()> {
    let unsupported = [
        ("[demand]", config.demand.is_some()),
        ("[assign]", config.assign.is_some()),
        ("[simulate]", config.simulate.is_some()),
        ("[mutual]", config.mutual.is_some()),
        ("`train.refit`", config.train.refit),
        // Cutting the tables loses the order of their rows.
        ("`preferences.repeats = \"last\"`", config.preferences.repeats == Repeats::Last),
        ("`evaluate.folds`", config.evaluate.folds.is_some()),
        ("`train.mode = \"reference\"`", config.train.mode == Mode::Reference),
    ];
    if let Some((key, _)) = unsupported.iter().find(|key| key.1) {
        bail!("{key} runs on one machine only; remove it, or use `matchrank run`");
    }
    Ok(())
}

impl<'a> Driver<'a> {
    /// `scratch` is a folder in the cache, after which the exchange is named.
    pub fn begin(scheduler: Scheduler<'a>, config: &Config, scratch: PathBuf) -> Result<Self> {
        check_supported(config)?;
        let in_bucket = config.output.join(CACHE).join(scratch.file_name().unwrap_or_default());
        let place = &if is_url(&config.output) { in_bucket } else { scratch.clone() };
        let whole = table_paths(config);
        let split = || whole.iter().filter(|table| table.0 != "colleges").rev();
        // Spark would read an unfinished export, or a Delta table's deleted rows.
        split().try_for_each(|(_, table)| table.check())?;
        fs::create_dir_all(&scratch).or_cannot("create", &scratch)?;
        let mut driver = Self {
            scheduler,
            exchange: Exchange::create(place)?,
            name: scratch.display().to_string(),
            scratch,
            sample: TablePaths::new(),
            tables: Vec::new(),
            partitions: Mutex::default(),
            run_files: Mutex::default(),
        };
        // The students come first, since the scheduler counts them.
        let (students, others) = (&config.students.id, &config.preferences.student);
        let id = |name| if name == "students" { students } else { others };
        let asked = Vec::from_iter(split().map(|(name, table)| (&table.path, id(name))));
        let cut: Cut =
            ask_scheduler(scheduler, &json!({"cut": asked, "into": place.join("tables")}))?;
        let part = |part: String, folders: Vec<PathBuf>| {
            let mut tables = whole.clone();
            for ((key, table), path) in split().zip(folders) {
                let advice = format!("it has no row, so use fewer --shards, or {}", table.advice);
                let name = format!("{part} of {}", table.name);
                tables.insert(key.clone(), TablePath { name, ..TablePath::new(&path, &advice) });
            }
            tables
        };
        driver.sample = part("the sample".to_owned(), cut.sample);
        driver.tables =
            (0..).zip(cut.shards).map(|(at, x)| part(format!("shard {at}"), x)).collect();
        driver.set_partitions(vec![Partition::default(); driver.tables.len()]);
        Ok(driver)
    }

    pub fn set_partitions(&self, partitions: Vec<Partition>) {
        *self.partitions.lock().expect("one thread drives") = partitions;
    }

    pub fn scratch(&self) -> Result<TempDir> {
        TempDir::new_in(&self.scratch).or_cannot("write to", &self.scratch)
    }

    /// Runs each part's `job`, and maps the results in order. With `fetch`, their files are here too.
    pub fn round<'j, J: Job + 'j, T>(
        &self,
        job: impl Fn(usize) -> &'j J,
        shared: &Artifacts,
        fetch: bool,
        mut visit: impl FnMut(usize, StageOutput<J::Output>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.exchange.send(shared)?;
        let partitions = self.partitions.lock().expect("one thread drives").clone();
        let tasks = partitions.iter().enumerate().map(|(part, Partition { files, .. })| {
            let cohort = files.select(&[&PROFILES, J::READS].concat());
            let (exchange, name) = (self.exchange.place.clone(), J::NAME.to_owned());
            let files = JobFiles { cohort, shared: shared.clone() };
            json!(Task { exchange, name, job: json!(job(part)), files }).to_string()
        });
        let replies: Vec<Result<Fingerprint, String>> =
            ask_scheduler(self.scheduler, &json!({"run": Vec::from_iter(tasks)}))?;
        let read = |reply: &Result<Fingerprint, String>| {
            let (scratch, receipt) = (self.scratch()?, reply.clone().map_err(Error::input)?);
            let files = [(RECEIPT.to_owned(), receipt)].into();
            self.exchange.fetch(&Artifacts { files, ..Artifacts::default() }, scratch.path())?;
            let output = StageOutput::<J::Output>::read(scratch.path())?;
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
    /// If this fails, the next run that publishes removes what is left.
    fn drop(&mut self) {
        self.exchange.remove().ok();
        remove_folder(&self.scratch).ok();
    }
}
