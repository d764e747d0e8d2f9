//! What the driver asks of the scheduler: to cut the tables once, and then to run rounds of tasks.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::exchange::{Exchange, Ticket};
use super::task::{Step, Task};
use crate::cohort::Source;
use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::pipeline::cache::{Done, Job, do_work};
use crate::pipeline::settings::Settings;

/// Results that the driver holds at once.
const WINDOW: usize = 8;

/// Answers one request.
pub type Scheduler<'a> = &'a (dyn Fn(&Value) -> Result<Value> + Sync);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reply<T> {
    Done(T),
    BadInput(String),
    Failed(String),
}

/// The folder of each table that has students, in the order of [`student_tables`].
type Tables = Vec<PathBuf>;

#[derive(Deserialize)]
struct Cut {
    sample: Tables,
    shards: Vec<Tables>,
}

pub struct Rounds<'a> {
    scheduler: Scheduler<'a>,
    pub exchange: Exchange,
    settings: &'a Settings,
    /// For the driver's own files.
    scratch: PathBuf,
    cut: Cut,
}

/// Each table's path, and its column of student ids.
fn student_tables(settings: &mut Settings) -> Vec<(&mut PathBuf, &str)> {
    let linking = [
        Some(&mut settings.preferences.path),
        settings.features.table.as_mut(),
        settings.eligibility.table.as_mut(),
    ];
    let linking = linking.into_iter().flatten().filter(|path| *path != Path::new(""));
    let student = settings.preferences.student.as_str();
    [(&mut settings.students.path, settings.students.id.as_str())]
        .into_iter()
        .chain(linking.map(|path| (path, student)))
        .collect()
}

impl<'a> Rounds<'a> {
    /// Has the scheduler cut the tables, into a new exchange at `place`.
    pub fn begin(
        scheduler: Scheduler<'a>,
        settings: &'a Settings,
        place: &Path,
        scratch: PathBuf,
    ) -> Result<Self> {
        // Spark would read an unfinished export, or a Delta table's deleted rows.
        for (path, _) in student_tables(&mut settings.clone()) {
            Source::check(path, "check the pipeline file")?;
        }
        std::fs::create_dir_all(&scratch).or_cannot("create", &scratch)?;
        let cut = Cut { sample: Vec::new(), shards: Vec::new() };
        let mut rounds =
            Self { scheduler, exchange: Exchange::create(place)?, settings, scratch, cut };
        let tables = json!(student_tables(&mut settings.clone()));
        rounds.cut = rounds.ask(json!({"cut": tables, "into": place.join("tables")}))?;
        Ok(rounds)
    }

    fn ask<T: DeserializeOwned>(&self, request: Value) -> Result<T> {
        let reply = Reply::deserialize((self.scheduler)(&request)?);
        match reply.unwrap_or_else(|cause| {
            Reply::Failed(format!("use the job.py of this version ({cause})"))
        }) {
            Reply::Done(answer) => Ok(answer),
            Reply::BadInput(problem) => Err(Error::input(problem)),
            Reply::Failed(cause) => {
                Err(Error::new(ErrorKind::Machine, format!("the Spark job failed: {cause}")))
            }
        }
    }

    fn with_tables(&self, tables: &Tables) -> Settings {
        let mut settings = self.settings.clone();
        student_tables(&mut settings)
            .into_iter()
            .zip(tables)
            .for_each(|(ours, cut)| ours.0.clone_from(cut));
        settings
    }

    pub fn sample(&self) -> Settings {
        self.with_tables(&self.cut.sample)
    }

    /// A message about a shard's tables, or the sample's, in terms of the user's own.
    pub fn retold(&self, shard: Option<usize>, mut message: String) -> String {
        let (tables, part) = shard.map_or((&self.cut.sample, "the sample".to_owned()), |x| {
            (&self.cut.shards[x], format!("shard {x}"))
        });
        for ((path, _), cut) in student_tables(&mut self.settings.clone()).into_iter().zip(tables) {
            let (cut, told) = (cut.to_string_lossy(), format!("{part} of {}", path.display()));
            message = message.replace(
                &format!("{cut}: no such file;"),
                &format!("{told} has no row; use fewer --shards, or"),
            );
            message = message.replace(&*cut, &told);
        }
        message
    }

    /// Runs a step on every shard.
    pub(super) fn run(&self, step: impl Fn(usize) -> Step) -> Result<Vec<Ticket>> {
        let task = |(shard, tables)| {
            let task = Task {
                exchange: self.exchange.place.clone(),
                settings: self.with_tables(tables),
                step: step(shard),
            };
            json!(task).to_string()
        };
        let tasks: Vec<_> = self.cut.shards.iter().enumerate().map(task).collect();
        let replies: Vec<std::result::Result<Ticket, String>> = self.ask(json!({"run": tasks}))?;
        let replies = replies.into_iter().enumerate();
        replies
            .map(|(shard, x)| x.map_err(|problem| Error::input(self.retold(Some(shard), problem))))
            .collect()
    }

    fn scratch(&self) -> Result<TempDir> {
        TempDir::new_in(&self.scratch).or_cannot("write to", &self.scratch)
    }

    /// Leaves a folder of the driver's own for the tasks.
    pub fn send<T: Serialize>(&self, work: impl FnOnce(&mut Job) -> Result<T>) -> Result<Ticket> {
        let scratch = self.scratch()?;
        self.exchange.send(&do_work((&scratch.path().join("sent"), scratch.path()), &|_| {}, work)?)
    }

    /// Visits the tasks' results in order. `read` gets an empty folder.
    pub fn gather<T: Send>(
        &self,
        tickets: &[Ticket],
        read: impl Fn(&Ticket, &Path) -> Result<T> + Sync,
        mut visit: impl FnMut(T),
    ) -> Result<()> {
        for window in tickets.chunks(WINDOW) {
            let results: Result<Vec<_>> =
                window.par_iter().map(|x| read(x, self.scratch()?.path())).collect();
            results?.into_iter().for_each(&mut visit);
        }
        Ok(())
    }

    /// The same for what they found, without their files.
    pub fn gather_facts<T: DeserializeOwned + Send>(
        &self,
        tickets: &[Ticket],
        visit: impl FnMut(Done<T>),
    ) -> Result<()> {
        self.gather(tickets, |ticket, scratch| self.exchange.facts(ticket, scratch), visit)
    }
}

impl Drop for Rounds<'_> {
    /// If this fails, the next run that publishes removes what is left.
    fn drop(&mut self) {
        self.exchange.remove().ok();
        crate::store::remove_folder(&self.scratch).ok();
    }
}
