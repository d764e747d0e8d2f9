//! The two ends of a run over many machines, which `pipelines/spark/job.py` starts.

use std::io::stdin;

use serde_json::{Value, json};

use super::terminal::print_result;
use crate::error::{Error, ErrorKind, Result};
use crate::{monitor::on_threads, run::cluster::Task, run::cluster::run_task};

/// The driver's request is a line on standard output, and the reply a line on standard input.
pub fn ask(request: &Value) -> Result<Value> {
    print_result(format!("request {request}\n").as_bytes())?;
    let reply = stdin().lines().next().and_then(|line| serde_json::from_str(&line.ok()?).ok());
    reply.ok_or_else(|| Error::new(ErrorKind::Machine, "the Spark job has stopped answering"))
}

/// Does the task on standard input. Bad input is an answer, not a failure, so Spark won't retry.
pub fn work(threads: usize) -> Result<String> {
    let task: Task = serde_json::from_reader(stdin().lock())
        .map_err(|cause| Error::input(format!("standard input holds no task: {cause}")))?;
    match on_threads(threads, || run_task(task)) {
        Err(cause) if cause.kind() != ErrorKind::Input => Err(cause),
        outcome => Ok(json!(outcome.map_err(|problem| problem.to_string())).to_string()),
    }
}
