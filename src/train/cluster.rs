//! An epoch over many machines: each trains the same start on its own students, and the results are merged.

use ndarray::Array2;
use rand::SeedableRng;
use serde::{Deserialize, Serialize};

use super::loss::Tally;
use super::parallel::{Parallel, Plan};
use super::shards::{Census, Shards};
use crate::error::Result;
use crate::random::Stream;

/// W, and AdaGrad's sums of squares.
pub type State = [Array2<f32>; 2];

/// What every machine is told for one epoch.
#[derive(Clone, Serialize, Deserialize)]
pub struct Orders {
    pub(super) plan: Plan,
    /// Of all the machines' students, so that the penalty is shared among them all.
    pub(super) census: Census,
    pub(super) seed: u64,
}

pub trait Cluster: Sync {
    fn census(&self) -> &Census;
    /// Has every machine [`follow`](Orders::follow) the orders, and hands on their results in a fixed order.
    fn epoch(
        &self,
        orders: &Orders,
        start: &State,
        merge: &mut dyn FnMut(Tally, State),
    ) -> Result<()>;
}

impl Orders {
    pub fn follow(self, mut shards: Shards, start: &State) -> Result<(Tally, State)> {
        shards.census = self.census;
        let mut parallel = Parallel::new(&shards, self.plan);
        parallel.shared.set(&start[0], &start[1]);
        let tally = parallel.pass(&mut Stream::seed_from_u64(self.seed))?;
        Ok((tally, parallel.shared.state()))
    }

    /// The mean of the machines' weights, and of their squares. Summed squares slow the steps down
    /// too soon, and a merged step that is much longer than the mean overshoots.
    pub(super) fn merged(&self, cluster: &dyn Cluster, start: &State) -> Result<(Tally, State)> {
        let mut means = start.clone();
        let (mut total, mut count) = (Tally::default(), 0f32);
        cluster.epoch(self, start, &mut |tally, state| {
            total += tally;
            count += 1.0;
            for (mean, theirs) in means.iter_mut().zip(&state) {
                mean.zip_mut_with(theirs, |mean, theirs| *mean += (theirs - *mean) / count);
            }
        })?;
        Ok((total, means))
    }
}
