//! `pairs`: expands the training students' lists into the pair table.

use serde::{Deserialize, Serialize};

use crate::cohort::{Cohort, Shard, Split, View, lists_table};
use crate::graph::step::{Job, JobFiles, Step, Workspace};
use crate::monitor::{Monitor, Stage};
use crate::pairs::{PairCounts, PairOptions};
use crate::{error::Result, format::write_pairs, store::Artifacts};

#[derive(Serialize)]
pub struct PairsStep {
    pub cohort: Artifacts,
    pub job: PairsJob,
}

impl Step for PairsStep {
    const STAGE: Stage = Stage::Pairs;
    type Output = PairCounts;

    fn run(self, workspace: &Workspace) -> Result<PairCounts> {
        // A log is trained on a sample of bounded size, which no cluster needs to share out.
        if Cohort::open(self.cohort.clone())?.log().is_some() {
            return self.job.run(JobFiles::of(&self.cohort), workspace);
        }
        Ok(workspace.map(&self.job, JobFiles::of(&self.cohort))?.into_iter().sum())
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

    fn reads(&self) -> &'static [&'static str] {
        const { &[lists_table(Split::Train)] }
    }

    fn run(&self, files: JobFiles, workspace: &Workspace) -> Result<PairCounts> {
        let cohort = Cohort::open(files.cohort)?;
        let view = View::training(&cohort);
        let counts = self.options.count(&view, &Monitor::new())?;
        let store = workspace.store;
        let write = |x: Shard| write_pairs(store, &x, self.options, self.seed);
        view.map(workspace.monitor, write).map(|_| counts)
    }
}
