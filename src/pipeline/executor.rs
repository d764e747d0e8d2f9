//! Who does a stage's work on the students: this process, or a cluster's tasks.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::workspace::{Job, Workspace};
use crate::error::Result;
use crate::monitor::Stage;
use crate::pipeline::cluster::Driver;
use crate::store::Artifacts;

pub enum Executor<'a> {
    Local,
    Cluster(Box<Driver<'a>>),
}

impl<'a> Executor<'a> {
    pub fn cluster(&self) -> Option<&Driver<'a>> {
        let Self::Cluster(driver) = self else { return None };
        Some(driver)
    }

    /// Runs `job` on each part of the cohort, in order, and adds the tables that it writes to the
    /// run. On one machine the only part is `cohort`.
    pub fn map<J: Job>(
        &self,
        job: &J,
        cohort: &Artifacts,
        shared: &Artifacts,
        workspace: &Workspace,
    ) -> Result<Vec<J::Output>> {
        let Some(driver) = self.cluster() else {
            return Ok(vec![job.run(cohort.clone(), shared, workspace)?]);
        };
        let mut values = Vec::new();
        driver.round(
            |_| job,
            shared,
            false,
            |part, output| {
                driver.keep(part, &output.files);
                values.push(output.value);
                Ok(())
            },
        )?;
        Ok(values)
    }
}

/// A stage's parameters. They are all that it sees, and as JSON they are its cache key.
pub trait Step: Serialize {
    const STAGE: Stage;
    type Output: Serialize + DeserializeOwned;

    fn run(self, workspace: &Workspace, executor: &Executor) -> Result<Self::Output>;
}
