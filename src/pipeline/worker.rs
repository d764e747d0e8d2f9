//! Does one task of a cluster, as an executor is asked to.

use super::workspace::{Job, JobFiles, RECEIPT, StageOutput, Workspace};
use crate::error::{AtPath, Error, Result, bail};
use crate::pipeline::cluster::{CutJob, Exchange, Task};
use crate::pipeline::stages::{
    EmbedJob, EvaluateJob, IngestJob, ListStatsJob, PairsJob, RefitEpochJob, RefitStatsJob,
    StatsJob,
};
use crate::{monitor::Monitor, settings::ScoreOptions, store::Fingerprint, train::EpochSpec};

/// Returns the fingerprint of the task's receipt, which is in the exchange with its files.
pub fn run_task(task: Task) -> Result<Fingerprint> {
    match task.name.as_str() {
        CutJob::NAME => run_job::<CutJob>(task),
        RefitStatsJob::NAME => run_job::<RefitStatsJob>(task),
        RefitEpochJob::NAME => run_job::<RefitEpochJob>(task),
        IngestJob::NAME => run_job::<IngestJob>(task),
        PairsJob::NAME => run_job::<PairsJob>(task),
        StatsJob::NAME => run_job::<StatsJob>(task),
        EpochSpec::NAME => run_job::<EpochSpec>(task),
        ListStatsJob::NAME => run_job::<ListStatsJob>(task),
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
    let mut files =
        StageOutput::commit(&folder("result"), scratch.path(), &Monitor::new(), work)?.files;
    let receipt = Fingerprint::of_file(&files.folder.join(RECEIPT))?;
    files.files.insert(RECEIPT.to_owned(), receipt.clone());
    exchange.send(&files).map(|()| receipt)
}
