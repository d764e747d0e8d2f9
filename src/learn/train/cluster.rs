//! An epoch on many machines: each trains its own students from one start, and the results merge.

use rand::{RngExt, SeedableRng};

use super::epoch_spec::{ClusterEpoch, EpochSpec, OptimizerSpec};
use super::{loss::LossSum, parallel::ParallelSgd, parallel::Watcher, state::OptimizerState};
use super::{stats::TrainingStats, training_set::TrainingSet};
use crate::cohort::{Cohort, View};
use crate::{error::Result, monitor::Monitor, random::Stream};

impl EpochSpec {
    /// Trains one machine's students, `data`, for this epoch.
    pub fn train_part(
        &self,
        mut data: TrainingSet,
        start: OptimizerState,
    ) -> Result<(LossSum, OptimizerState)> {
        data.stats = self.stats.clone();
        data.pass(
            &self.optimizer,
            start,
            &mut Stream::seed_from_u64(self.seed),
            &Monitor::new(),
            &mut |_, _| true,
        )
    }
}

impl<'a> TrainingSet<'a> {
    /// A set whose students are all on the machines of `cluster`. `cohort` gives only the colleges.
    pub fn on_cluster(cohort: &'a Cohort, cluster: &'a ClusterEpoch, stats: TrainingStats) -> Self {
        let mut set = Self::unread(View::all(cohort).splits(&[]), Box::new(|_| unreachable!()));
        set.stats = stats;
        set.cluster = Some(cluster);
        set
    }

    /// Runs AdaGrad once over the students, wherever they are. A cluster gives the mean of its
    /// machines' weights, and of their squares. Summed squares slow the steps down too soon, and a
    /// merged step that is much longer than the mean overshoots.
    pub(super) fn pass(
        &self,
        optimizer: &OptimizerSpec,
        start: OptimizerState,
        stream: &mut Stream,
        monitor: &Monitor,
        watch: Watcher,
    ) -> Result<(LossSum, OptimizerState)> {
        let Some(cluster) = self.cluster else {
            return ParallelSgd::new(self, optimizer, start).pass(stream, monitor, watch);
        };
        let stats = self.stats.clone();
        let spec = EpochSpec { optimizer: optimizer.clone(), stats, seed: stream.random() };
        let (mut means, mut total, mut count) = (start.clone(), LossSum::default(), 0f32);
        cluster(&spec, &start, &mut |sum, state| {
            total += sum;
            count += 1.0;
            for (mean, theirs) in means.iter_mut().zip(&state) {
                mean.zip_mut_with(theirs, |mean, theirs| *mean += (theirs - *mean) / count);
            }
        })?;
        watch(self.stats.students, &|| [means[0].clone(), means[2].clone()]);
        Ok((total, means))
    }
}
