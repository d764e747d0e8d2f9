//! Does one task of a cluster, as an executor is asked to.

use super::training::{EpochJob, StatsJob};
use super::{cut::CutJob, exchange::Exchange, ingest::IngestJob, protocol::Task};
use crate::error::{AtPath, Error, Result, bail};
use crate::graph::stages::{ChoosinessJob, EmbedJob, EvaluateJob, ListStatsJob, PairsJob};
use crate::graph::{Job, JobFiles, Workspace};
use crate::run::receipt::{RECEIPT, commit};
use crate::{monitor::Monitor, settings::ScoreOptions, store::Fingerprint};

/// Returns the fingerprint of the task's receipt, which is in the exchange with its files.
pub fn run_task(task: Task) -> Result<Fingerprint> {
    match task.name.as_str() {
        CutJob::NAME => run_job::<CutJob>(task),
        IngestJob::NAME => run_job::<IngestJob>(task),
        PairsJob::NAME => run_job::<PairsJob>(task),
        StatsJob::NAME => run_job::<StatsJob>(task),
        EpochJob::NAME => run_job::<EpochJob>(task),
        ListStatsJob::NAME => run_job::<ListStatsJob>(task),
        ChoosinessJob::NAME => run_job::<ChoosinessJob>(task),
        EmbedJob::NAME => run_job::<EmbedJob>(task),
        ScoreOptions::NAME => run_job::<ScoreOptions>(task),
        EvaluateJob::NAME => run_job::<EvaluateJob>(task),
        other => bail!("there is no task called `{other}`"),
    }
}

fn run_job<J: Job>(task: Task) -> Result<Fingerprint> {
    let job =
        J::deserialize(task.job).map_err(|cause| Error::input(format!("a bad task: {cause}")))?;
    let scratch = tempfile::tempdir().or_cannot("write to", &std::env::temp_dir())?;
    let (exchange, folder) = (Exchange::open(&task.exchange)?, |name| scratch.path().join(name));
    let cohort = exchange.fetch(&task.files.cohort, &folder("cohort"))?;
    let shared = exchange.fetch(&task.files.shared, &folder("shared"))?;
    let work = |workspace: &Workspace| job.run(JobFiles { cohort, shared }, workspace);
    let mut files = commit([&folder("result"), scratch.path()], None, &Monitor::new(), work)?.files;
    let receipt = Fingerprint::of_file(&files.store.folder.join(RECEIPT))?;
    files.files.insert(RECEIPT.to_owned(), receipt.clone());
    exchange.send(&files).map(|()| receipt)
}
