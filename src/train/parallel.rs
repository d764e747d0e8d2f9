//! An epoch of AdaGrad on many threads, Hogwild-style or in a fixed order.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ndarray::Array2;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::batch::{Batch, Student};
use super::cluster::Orders;
use super::loss::{Loss, Tally};
use super::sample::Sample;
use super::shards::{Shards, WINDOW};
use super::shared::SharedWeights;
use crate::error::Result;
use crate::kernels::{AdaGrad, Buffer};
use crate::random::Stream;

/// Batches that deterministic mode computes from the same weights; the most threads it can use.
const ROUND: usize = 8;
/// A small cohort takes smaller batches, to keep this many steps an epoch.
const LEAST_STEPS: usize = 100;
const BATCH_SIZES: (usize, usize) = (8, 128);
/// AdaGrad's first sum of squares, which keeps a tiny first gradient from taking a full step.
const FIRST_SQUARE: f32 = 0.05;
/// The same for a weight that a warm start carries over, which is to move little.
const WARM_SQUARE: f32 = 5.0;
/// A warm start counts as so many epochs in the average. One epoch alone is too noisy to beat it,
/// and the model would then never learn from new students.
const WARM_EPOCHS: u32 = 4;

/// What one training is to do.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub loss: Loss,
    pub rate: f32,
    /// The L2 penalty of each row of W.
    pub penalties: Vec<f32>,
    pub deterministic: bool,
    /// Of colleges, for each batch.
    pub sample_size: usize,
}

#[derive(Default)]
struct Worker {
    batch: Batch,
    sample: Option<Sample>,
}

/// A batch's students, and the seed of its sample.
type Job<'a> = (&'a [Student<'a>], u64);

/// Minimises the loss, scaled to about one term a student, plus Σ penalty · w² / 2.
pub struct Parallel<'a> {
    shards: &'a Shards<'a>,
    plan: Plan,
    pub(super) shared: SharedWeights,
    scale: f32,
    batch_size: usize,
    workers: Vec<Worker>,
    average: Array2<f32>,
    epochs: u32,
    /// In the average from the start.
    earlier_epochs: u32,
}

impl<'a> Parallel<'a> {
    pub fn new(shards: &'a Shards, plan: Plan) -> Self {
        let census = &shards.census;
        let workers = if plan.deterministic { ROUND } else { rayon::current_num_threads() };
        // Chosen so that one `l2` suits all three.
        let students_a_pair = census.students as f32 / census.pairs as f32;
        let scale = match plan.loss {
            Loss::Ranknet => students_a_pair,
            Loss::Lambdarank => students_a_pair.sqrt(),
            Loss::PlackettLuce => 0.2,
        };
        Self {
            shards,
            plan,
            shared: SharedWeights::new(shards.shape(), FIRST_SQUARE),
            scale,
            batch_size: (shards.own_students / LEAST_STEPS).clamp(BATCH_SIZES.0, BATCH_SIZES.1),
            workers: (0..workers).map(|_| Worker::default()).collect(),
            average: Array2::zeros(shards.shape()),
            epochs: 0,
            earlier_epochs: 0,
        }
    }

    /// `start` is NaN where a weight is new.
    pub fn warm(&mut self, start: &Array2<f32>) {
        let weights = start.mapv(|weight| if weight.is_nan() { 0.0 } else { weight });
        self.shared.set(
            &weights,
            &start.mapv(|weight| if weight.is_nan() { FIRST_SQUARE } else { WARM_SQUARE }),
        );
        (self.average, self.earlier_epochs) = (weights, WARM_EPOCHS);
    }

    pub fn state(&self) -> [Array2<f32>; 3] {
        let [weights, squares] = self.shared.state();
        [weights, squares, self.average.clone()]
    }

    pub fn resume(&mut self, [weights, squares, average]: [&Array2<f32>; 3], epochs: u32) {
        self.shared.set(weights, squares);
        (self.average, self.epochs) = (average.clone(), epochs);
    }

    pub fn epoch(&mut self, stream: &mut Stream) -> Result<Tally> {
        let tally = match self.shards.cluster {
            None => self.pass(stream)?,
            Some(cluster) => {
                let (plan, census) = (self.plan.clone(), self.shards.census.clone());
                let orders = Orders { plan, census, seed: stream.random() };
                let (tally, [weights, squares]) = orders.merged(cluster, &self.shared.state())?;
                self.shared.set(&weights, &squares);
                tally
            }
        };
        self.epochs += 1;
        let share = 2.0 / (self.earlier_epochs + self.epochs + 1) as f32;
        let blend = |average: &mut f32, &latest: &f32| *average += share * (latest - *average);
        self.average.zip_mut_with(&self.shared.snapshot(), blend);
        Ok(tally)
    }

    /// Once over this machine's students.
    pub(super) fn pass(&mut self, stream: &mut Stream) -> Result<Tally> {
        let mut order: Vec<_> = (0..self.shards.len()).collect();
        order.shuffle(stream);
        let mut workers = std::mem::take(&mut self.workers);
        let mut tally = Tally::default();
        for window in order.chunks(WINDOW) {
            let shards = self.shards.get(window)?;
            // A batch shares one product with the colleges, so it stays within one market.
            let mut by_market = vec![Vec::<Student>::new(); self.shards.markets.len()];
            for shard in &shards {
                let contests = shard.contests.iter().enumerate();
                let with_pairs = contests.filter(|(_, contest)| !contest.entries.is_empty());
                by_market[shard.market].extend(with_pairs.map(|(student, _)| (&**shard, student)));
            }
            by_market.iter_mut().for_each(|students| students.shuffle(stream));
            let mut batches: Vec<_> =
                by_market.iter().flat_map(|x| x.chunks(self.batch_size)).collect();
            batches.shuffle(stream);
            let first: u64 = stream.clone().random();
            let batches: Vec<_> =
                (0..).zip(batches).map(|(at, students)| (students, first ^ at)).collect();
            let tallies = match self.plan.deterministic {
                true => self.in_rounds(&mut workers, &batches),
                false => self.hogwild(&mut workers, &batches),
            };
            tallies.into_iter().for_each(|part| tally += part);
        }
        self.workers = workers;
        Ok(tally)
    }

    /// The mean of the epochs' weights, the later ones counting more: it evens out SGD's noise.
    pub fn weights(&self) -> Array2<f32> {
        self.average.clone()
    }

    fn hogwild(&self, workers: &mut [Worker], jobs: &[Job]) -> Vec<Tally> {
        let next = AtomicUsize::new(0);
        let work = |worker: &mut Worker| {
            let (mut tally, mut scratch) = (Tally::default(), Buffer::default());
            while let Some(job) = jobs.get(next.fetch_add(1, Relaxed)) {
                tally += self.compute(worker, job);
                self.apply(worker, |_| true, &mut scratch);
            }
            tally
        };
        workers.par_iter_mut().with_max_len(1).map(work).collect()
    }

    /// Each round computes its batches side by side, then updates each row in their order.
    fn in_rounds(&self, workers: &mut [Worker], jobs: &[Job]) -> Vec<Tally> {
        let stripes = rayon::current_num_threads();
        let mut tallies = Vec::new();
        for round in jobs.chunks(ROUND) {
            let computing = workers.par_iter_mut().zip(round).with_max_len(1);
            tallies.par_extend(computing.map(|(worker, job)| self.compute(worker, job)));
            (0..stripes).into_par_iter().for_each(|stripe| {
                let mut scratch = Buffer::default();
                for worker in &workers[..round.len()] {
                    self.apply(worker, |row| row % stripes == stripe, &mut scratch);
                }
            });
        }
        tallies
    }

    fn compute(&self, Worker { batch, sample }: &mut Worker, &(students, seed): &Job) -> Tally {
        let whole = &self.shards.markets[students[0].0.market];
        *sample =
            Sample::draw(students, whole, self.plan.sample_size, &mut Stream::seed_from_u64(seed));
        let columns = sample.as_ref().map(|sample| &sample.columns[..]);
        let market = sample.as_ref().map_or((whole, None), |x| (&x.market, Some(x.tail)));
        batch.compute(self.plan.loss, students, market, |row, out| {
            self.shared.read_row(row, columns, out)
        })
    }

    /// A row's penalty is shared among the students who have its feature, so that an epoch
    /// applies it once and untouched rows cost nothing. A sampled column carries that of the others.
    fn apply(&self, worker: &Worker, is_ours: impl Fn(usize) -> bool, scratch: &mut Buffer) {
        for (touched, gradient) in worker.batch.gradient().filter(|row| is_ours(row.0.row)) {
            let share = touched.holders as f32 / self.shards.census.holders[touched.row] as f32;
            let decay = self.plan.penalties[touched.row] * share;
            let step =
                |weight| AdaGrad { rate: self.plan.rate, scale: self.scale, decay: decay * weight };
            let Some(Sample { columns, tail_columns, tail, .. }) = &worker.sample else {
                self.shared.step_row((touched.row, None), step(1.0), gradient, scratch);
                continue;
            };
            let (before, after) = (0..tail_columns.start, tail_columns.end..columns.len());
            for (span, weight) in [(before, 1.0), (tail_columns.clone(), tail.weight), (after, 1.0)]
            {
                self.shared.step_row(
                    (touched.row, Some(&columns[span.clone()])),
                    step(weight),
                    &gradient[span],
                    scratch,
                );
            }
        }
    }
}
