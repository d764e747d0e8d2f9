//! `pairs`: expands the training students' lists into the pair table.

use serde::{Deserialize, Serialize};

use crate::cohort::{Cohort, Split, View};
use crate::error::Result;
use crate::format::write_pairs;
use crate::monitor::{Monitor, Stage};
use crate::pairs::{PairCounts, PairOptions};
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::workspace::{Job, Workspace};
use crate::store::Artifacts;

#[derive(Serialize)]
pub struct PairsStep {
    pub cohort: Artifacts,
    pub job: PairsJob,
}

impl Step for PairsStep {
    const STAGE: Stage = Stage::Pairs;
    type Output = PairCounts;

    fn run(self, workspace: &Workspace, executor: &Executor) -> Result<PairCounts> {
        let parts = executor.map(&self.job, &self.cohort, &Artifacts::default(), workspace)?;
        Ok(parts.into_iter().fold(PairCounts::default(), PairCounts::plus))
    }
}

#[derive(Serialize, Deserialize)]
pub struct PairsJob {
    pub options: PairOptions,
    pub seed: u64,
}

impl Job for PairsJob {
    const NAME: &str = "pairs";
    type Output = PairCounts;

    fn run(&self, cohort: Artifacts, _: &Artifacts, workspace: &Workspace) -> Result<PairCounts> {
        let cohort = Cohort::open(cohort)?;
        let view = View::all(&cohort).splits(&[Split::Train]);
        let counts = self.options.count(&view, &Monitor::new())?;
        view.map(workspace.monitor, |x| {
            write_pairs(workspace.folder, &x, self.options, self.seed)
        })?;
        Ok(counts)
    }
}
