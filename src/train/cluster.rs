//! An epoch over many machines: each trains the same start on its own students, and the results are merged.

use ndarray::{Array2, Zip};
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

    pub(super) fn merged(&self, cluster: &dyn Cluster, start: State) -> Result<(Tally, State)> {
        let knob = |name: &str| std::env::var(name).map_or(0.0, |x| x.parse::<f32>().unwrap());
        let (power, squares_power, gain_power) = (knob("MP"), knob("MS"), knob("MG"));
        let zeros = || Array2::<f32>::zeros(start[0].dim());
        let (mut moved, mut says, mut says2, mut learned) = (zeros(), zeros(), zeros(), zeros());
        let (mut total, mut count) = (Tally::default(), 0f32);
        cluster.epoch(self, &start, &mut |tally, [weights, squares]| {
            total += tally;
            count += 1.0;
            let (step, new) = (weights - &start[0], squares - &start[1]);
            let say = new.mapv(|x| (x + 1e-12).powf(power));
            moved += &(&say * &step);
            says2 += &(&say * &say);
            says += &say;
            learned += &new;
        })?;
        let [mut weights, mut squares] = start;
        Zip::from(&mut weights)
            .and(&moved)
            .and(&says)
            .and(&says2)
            .for_each(|w, m, s, s2| *w += m / s * (s * s / s2).powf(gain_power));
        squares.scaled_add(count.powf(-squares_power), &learned);
        Ok((total, [weights, squares]))
    }
}
