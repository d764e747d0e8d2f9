//! What the driver asks of the scheduler, and what it tells a task.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, ErrorKind, Result};
use crate::graph::JobFiles;

/// A function that sends the scheduler one request, and returns its reply.
pub type Scheduler<'a> = &'a (dyn Fn(&Value) -> Result<Value> + Sync);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum SchedulerReply<T> {
    Done(T),
    Failed(String),
}

pub fn ask_scheduler<T: DeserializeOwned>(scheduler: Scheduler, request: &Value) -> Result<T> {
    let failed = |cause| Error::new(ErrorKind::Machine, format!("the Spark job failed: {cause}"));
    match SchedulerReply::deserialize(scheduler(request)?) {
        Ok(SchedulerReply::Done(answer)) => Ok(answer),
        Ok(SchedulerReply::Failed(cause)) => Err(failed(cause)),
        Err(cause) => Err(failed(format!("use the job.py of this version ({cause})"))),
    }
}

/// One job on one part of the cohort. Its answer is the fingerprint of its receipt.
#[derive(Serialize, Deserialize)]
pub struct Task {
    pub exchange: PathBuf,
    pub name: String,
    pub job: Value,
    pub files: JobFiles,
}
