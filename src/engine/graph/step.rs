//! The traits of a stage, of its work on part of a cohort, and of the cluster that does that work.

use std::sync::Arc;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::training_pairs::TrainingPairs;
use crate::cohort::{Cohort, IngestSummary, Roles};
use crate::error::{Error, ErrorKind, Result};
use crate::monitor::{Monitor, Stage, Warning};
use crate::store::{Artifacts, Fingerprints, Store};
use crate::train::{Checkpoints, ClusterEpoch, TrainSpec, Training, TrainingSet, TrainingStats};
use crate::{format::read_model, model::RankingModel};

/// A stage's parameters. They are all that it sees, and as JSON they are its cache key.
pub trait Step: Serialize {
    const STAGE: Stage;
    type Output: Serialize + DeserializeOwned;

    fn run(self, workspace: &Workspace) -> Result<Self::Output>;
}

#[derive(Serialize, Deserialize)]
pub struct StageOutput<T> {
    pub files: Artifacts,
    pub value: T,
    /// The warnings are kept, so that a skipped stage still gives them.
    pub warnings: Vec<Warning>,
}

/// Work that can be done on each part of a cohort by itself.
pub trait Job: Serialize + DeserializeOwned + Sync {
    const NAME: &str;
    type Output: Serialize + DeserializeOwned + Send;

    /// The tables that a cluster's task is sent, besides the profiles.
    fn reads(&self) -> &'static [&'static str] {
        &[]
    }

    fn run(&self, files: JobFiles, workspace: &Workspace) -> Result<Self::Output>;

    fn request(&self) -> JobRequest {
        JobRequest { name: Self::NAME, reads: self.reads(), job: serde_json::json!(self) }
    }
}

/// A [`Job`] as a cluster is given it.
#[derive(Clone)]
pub struct JobRequest {
    pub name: &'static str,
    pub reads: &'static [&'static str],
    pub job: Value,
}

/// What a job reads.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobFiles {
    /// One part of the cohort.
    pub cohort: Artifacts,
    /// The files that every part reads, such as a model.
    pub shared: Artifacts,
}

impl JobFiles {
    pub fn of(cohort: &Artifacts) -> Self {
        Self { cohort: cohort.clone(), shared: Artifacts::default() }
    }

    /// The cohort, and the shared files as a model.
    pub fn open(&self) -> Result<(Cohort, Arc<RankingModel>)> {
        Ok((Cohort::open(self.cohort.clone())?, read_model(&self.shared.store)?))
    }
}

/// Machines that each hold a part of the cohort, while this process holds a sample of it.
pub trait Cluster: Sync {
    /// Encodes each part as the `sample` was. Returns the summary of the whole cohort, and puts the
    /// parts' fingerprint among the `inputs`.
    fn ingest(
        &self,
        sample: (IngestSummary, Vec<Warning>),
        roles: &Roles,
        inputs: &mut Fingerprints,
        at: &Workspace,
    ) -> Result<IngestSummary>;
    /// Deals out the latest students of a `cohort` that this process has read whole, as it does a log.
    fn share(&self, cohort: &Cohort) -> Result<()>;

    /// Runs a job on each part, adds the tables that it writes to the run, and returns its outputs.
    fn map(&self, job: JobRequest, shared: &Artifacts) -> Result<Vec<Value>>;
    /// The statistics of all parts' students, and a function that trains the parts for an epoch.
    fn training(&self, pairs: TrainingPairs) -> Result<(TrainingStats, Box<ClusterEpoch<'_>>)>;
}

pub struct Workspace<'a> {
    /// Where the results go, named as they are in a run.
    pub store: &'a Store,
    pub monitor: &'a Monitor,
    /// Where training keeps its checkpoints, so that a killed attempt can be resumed.
    pub checkpoints: Option<&'a dyn Checkpoints>,
    pub cluster: Option<&'a dyn Cluster>,
    /// Whether the caller wants each student's embedding and metrics. A fit has no use for them.
    pub keeps_details: bool,
}

impl Workspace<'_> {
    /// Where each student's embedding and metrics go, if they are wanted.
    pub(super) fn details(&self) -> Option<&Store> {
        self.keeps_details.then_some(self.store)
    }

    /// Runs `job` on each part of the cohort, in order. On one machine the only part is `files`.
    pub(super) fn map<J: Job>(&self, job: &J, files: JobFiles) -> Result<Vec<J::Output>> {
        let Some(cluster) = self.cluster else { return Ok(vec![job.run(files, self)?]) };
        let outputs = serde_json::from_value(cluster.map(job.request(), &files.shared)?.into());
        outputs.map_err(|cause| {
            Error::new(ErrorKind::Machine, format!("a task's result is damaged: {cause}"))
        })
    }

    pub(super) fn with_training_set<T>(
        &self,
        (cohort, table): (&Cohort, &Store),
        pairs: TrainingPairs,
        work: impl FnOnce(&TrainingSet) -> Result<T>,
    ) -> Result<T> {
        let Some(cluster) = self.cluster else { return work(&pairs.open(cohort, table)?) };
        let (stats, epoch) = cluster.training(pairs)?;
        work(&TrainingSet::on_cluster(cohort, &*epoch, stats))
    }

    /// Trains with this workspace's checkpoints and monitor.
    pub(super) fn training<'a>(&'a self, cohort: &'a Cohort, spec: &'a TrainSpec) -> Training<'a> {
        Training { cohort, spec, checkpoints: self.checkpoints, monitor: self.monitor }
    }
}
