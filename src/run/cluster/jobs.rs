//! Does the stages' work on the students by rounds of tasks.

use serde_json::Value;

use super::cut::share_students;
use super::{driver::Driver, ingest::ingest_parts, training::StatsJob, training::train_epoch};
use crate::cohort::{Cohort, IngestSummary, Roles};
use crate::graph::{Cluster, Job, JobRequest, StageOutput, TrainingPairs, Workspace};
use crate::store::{Artifacts, Fingerprints};
use crate::train::{ClusterEpoch, TrainingStats};
use crate::{error::Result, monitor::Warning};

impl Cluster for Driver<'_> {
    fn ingest(
        &self,
        sample: (IngestSummary, Vec<Warning>),
        roles: &Roles,
        inputs: &mut Fingerprints,
        at: &Workspace,
    ) -> Result<IngestSummary> {
        ingest_parts(self, sample, roles, inputs, at)
    }

    fn share(&self, cohort: &Cohort) -> Result<()> {
        share_students(self, cohort)
    }

    fn map(&self, job: JobRequest, shared: &Artifacts) -> Result<Vec<Value>> {
        let keep = |part, output: StageOutput<Value>| {
            self.keep(part, &output.files);
            Ok(output.value)
        };
        self.round(|_| job.clone(), shared, false, keep)
    }

    fn training(&self, pairs: TrainingPairs) -> Result<(TrainingStats, Box<ClusterEpoch<'_>>)> {
        let (mut stats, job) = (TrainingStats::default(), StatsJob(pairs));
        let parts =
            self.round(|_| job.request(), &Artifacts::default(), false, |_, x| Ok(x.value))?;
        parts.into_iter().for_each(|part| stats.merge(part));
        Ok((stats, train_epoch(self, pairs)))
    }
}
