//! One step on one shard, as an executor runs it.

use std::fs;
use std::path::{Path, PathBuf};

use ndarray::Array2;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::exchange::{Exchange, Ticket};
use crate::cohort::Split;
use crate::error::{AtPath, Error, Result};
use crate::model::{CoListing, StoredModel};
use crate::pipeline::cache::{Done, Job, do_work};
use crate::pipeline::settings::Settings;
use crate::pipeline::stages::ingest::{self, Fitted, Inputs, Layout};
use crate::pipeline::stages::{Shards, evaluate, factorize, pairs, score, train};
use crate::store::Fingerprint;
use crate::train::{Census, Orders, State};

const STATE: &str = "state";

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub(super) exchange: PathBuf,
    /// With the paths of this shard's tables.
    pub(super) settings: Settings,
    pub(super) step: Step,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Step {
    /// With what the driver has fitted, and the colleges that it saw.
    Ingest {
        fitted: Ticket,
        colleges: Fingerprint,
    },
    Pairs {
        cohort: Ticket,
    },
    Train {
        cohort: Ticket,
        pairs: Ticket,
        orders: Ticket,
    },
    Score {
        cohort: Ticket,
        model: Ticket,
    },
    /// The model's facts are every college's popularity.
    Evaluate {
        cohort: Ticket,
        model: Ticket,
    },
}

/// Sums over one shard's training lists.
#[derive(Serialize, Deserialize)]
pub(super) struct Counted {
    pub pairs: pairs::Counts,
    pub census: Census,
    pub popularity: Vec<f32>,
    pub companions: CoListing,
}

impl Task {
    pub fn run(&self) -> Result<Ticket> {
        let scratch = tempfile::tempdir().or_cannot("write to", &std::env::temp_dir())?;
        let (desk, settings) =
            (Desk(Exchange::open(&self.exchange)?, scratch.path()), &self.settings);
        match &self.step {
            Step::Ingest { fitted, colleges } => {
                let mut inputs = Inputs::read(&Settings { model: None, ..settings.clone() })?;
                if inputs.fingerprints["colleges"] != *colleges {
                    return Err(Error::input(
                        "the colleges have changed since the run began; run again",
                    ));
                }
                inputs.fitted = Some(desk.fetch::<Fitted>(fitted)?.facts.found);
                desk.work(|job| ingest::run(job, inputs, settings))
            }
            Step::Pairs { cohort } => {
                desk.work_on(cohort, |job, shards| count(job, &shards, settings))
            }
            Step::Train { cohort, pairs, orders } => desk.work_on(cohort, |job, shards| {
                let (paired, orders) =
                    (desk.fetch::<Counted>(pairs)?, desk.fetch::<Orders>(orders)?);
                let start = read_state(&orders.path, shards.encoders.students.width())?;
                let (tally, state) = train::with_table(&shards, &paired.path, |students| {
                    orders.facts.found.follow(students, &start)
                })?;
                write_state(job.folder, &state).map(|()| tally)
            }),
            Step::Score { cohort, model } => desk.work_on(cohort, |job, shards| {
                let model = StoredModel::read(&desk.fetch::<Vec<f32>>(model)?.path)?;
                factorize::embed_students(job, &shards, &model.scorer())?;
                score::run(job, &shards, &model, &settings.score)
            }),
            Step::Evaluate { cohort, model } => desk.work_on(cohort, |job, mut shards| {
                let model = desk.fetch(model)?;
                shards.everyone.popularity = Some(model.facts.found);
                evaluate::by_split(job, &shards, &StoredModel::read(&model.path)?, settings)
            }),
        }
    }
}

/// The exchange, and this task's own folder.
struct Desk<'a>(Exchange, &'a Path);

impl Desk<'_> {
    fn fetch<T: DeserializeOwned>(&self, ticket: &Ticket) -> Result<Done<T>> {
        self.0.fetch(ticket, &self.1.join(&ticket.blake3))
    }

    fn work<T: Serialize>(&self, work: impl FnOnce(&mut Job) -> Result<T>) -> Result<Ticket> {
        self.0.send(&do_work((&self.1.join("result"), self.1), &|_| {}, work)?)
    }

    fn work_on<T: Serialize>(
        &self,
        cohort: &Ticket,
        work: impl FnOnce(&mut Job, Shards) -> Result<T>,
    ) -> Result<Ticket> {
        let ingested = self.fetch::<Layout>(cohort)?;
        self.work(|job| work(job, Shards::open(&ingested)?))
    }
}

fn count(job: &mut Job, shards: &Shards, settings: &Settings) -> Result<Counted> {
    Ok(Counted {
        pairs: pairs::run(job, shards, settings)?,
        census: train::with_table(shards, job.folder, |students| Ok(students.census))?,
        popularity: shards.popularity(0, settings.evaluate.levels)?,
        companions: shards.companions(&[Split::Train])?,
    })
}

pub(super) fn write_state(folder: &Path, state: &State) -> Result<()> {
    let bytes: Vec<_> = state.iter().flatten().flat_map(|float| float.to_le_bytes()).collect();
    fs::write(folder.join(STATE), bytes).or_cannot("write to", folder)
}

pub(super) fn read_state(folder: &Path, rows: usize) -> Result<State> {
    let bytes = fs::read(folder.join(STATE)).or_cannot("read from", folder)?;
    Ok(<[_; 2]>::from(bytes.split_at(bytes.len() / 2)).map(|bytes: &[u8]| {
        let floats = bytes.as_chunks().0.iter().map(|&float| f32::from_le_bytes(float));
        Array2::from_shape_vec((rows, bytes.len() / 4 / rows), floats.collect())
            .expect("its digest was checked")
    }))
}
