//! What a stage is, and who does its work on the students: this process, or a cluster's tasks.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::workspace::{Job, JobFiles, StageOutput, Workspace};
use crate::{error::Result, monitor::Stage, pipeline::cluster::Driver};

pub struct Executor<'a> {
    /// `None` on one machine.
    pub cluster: Option<Driver<'a>>,
}

impl Executor<'_> {
    /// Runs `job` on each part of the cohort, in order, and adds the tables that it writes to the
    /// run. On one machine the only part is that of `files`.
    pub fn map<J: Job>(&self, job: &J, files: JobFiles, at: &Workspace) -> Result<Vec<J::Output>> {
        let Some(driver) = &self.cluster else { return Ok(vec![job.run(files, at)?]) };
        let keep = |part, output: StageOutput<J::Output>| {
            driver.keep(part, &output.files);
            Ok(output.value)
        };
        driver.round(|_| job, &files.shared, false, keep)
    }
}

/// A stage's parameters. They are all that it sees, and as JSON they are its cache key.
pub trait Step: Serialize {
    const STAGE: Stage;
    type Output: Serialize + DeserializeOwned;

    fn run(self, workspace: &Workspace, executor: &Executor) -> Result<Self::Output>;
}
