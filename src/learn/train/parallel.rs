//! An epoch of AdaGrad on many threads, Hogwild-style or in a fixed order.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ndarray::{Array2, ArrayView2};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::batch::{Batch, BatchStudent};
use super::cluster::{EpochSpec, OptimizerSpec, OptimizerState};
use super::id_weights::{IdBatch, IdWeights};
use super::training_set::{SHARDS_AT_ONCE, TrainingSet};
use super::{sample::CollegeSample, shared::SharedWeights, warm_start::WarmStart};
use crate::kernels::{AdaGrad, Buffer};
use crate::train::loss::{Loss, LossSum};
use crate::{error::Result, monitor::Monitor, random::Stream};

/// Batches that deterministic mode computes from the same weights; the most threads it can use.
const ROUND: usize = 8;
/// A small cohort takes smaller batches, to keep this many steps an epoch.
const MIN_STEPS: usize = 100;
const BATCH_SIZES: (usize, usize) = (8, 128);
/// AdaGrad's first sum of squares, which keeps a tiny first gradient from taking a full step.
const FIRST_SQUARE: f32 = 0.05;
/// The same for a weight that a warm start carries over, which is to move little.
const WARM_SQUARE: f32 = 5.0;
/// A warm start counts as so many epochs in the average. One epoch alone is too noisy to beat it,
/// and the model would then never learn from new students.
const WARM_EPOCHS: u32 = 4;

/// How often in an epoch the penalty is applied to ids' weights that are held apart.
const SHRINKS: usize = 8;

#[derive(Default)]
struct Worker {
    ids: IdBatch,
    batch: Batch,
    sample: Option<CollegeSample>,
}

struct BatchJob<'a> {
    students: &'a [BatchStudent<'a>],
    /// The seed of its sample of colleges.
    seed: u64,
}

/// Minimises the loss, scaled to about one term a student, plus Σ penalty · w² / 2.
pub struct ParallelSgd<'a> {
    data: &'a TrainingSet<'a>,
    spec: OptimizerSpec,
    shared: SharedWeights,
    /// During a pass in which few colleges are open, the columns that `shared` then lacks.
    ids: Option<IdWeights>,
    scale: f32,
    batch_size: usize,
    workers: Vec<Worker>,
    average: Array2<f32>,
    epochs: u32,
    /// In the average from the start.
    earlier_epochs: u32,
}

impl<'a> ParallelSgd<'a> {
    pub fn new(data: &'a TrainingSet, spec: OptimizerSpec) -> Self {
        let stats = &data.stats;
        let workers = if spec.deterministic { ROUND } else { rayon::current_num_threads() };
        // Chosen so that one `l2` suits all three.
        let students_a_pair = stats.students as f32 / stats.pairs as f32;
        let scale = match spec.loss {
            Loss::Ranknet => students_a_pair,
            Loss::Lambdarank => students_a_pair.sqrt(),
            Loss::PlackettLuce => 0.2,
        };
        Self {
            data,
            spec,
            shared: SharedWeights::new(data.shape(), FIRST_SQUARE),
            ids: None,
            scale,
            batch_size: (data.own_students / MIN_STEPS).clamp(BATCH_SIZES.0, BATCH_SIZES.1),
            workers: (0..workers).map(|_| Worker::default()).collect(),
            average: Array2::zeros(data.shape()),
            epochs: 0,
            earlier_epochs: 0,
        }
    }

    /// One machine's share of a cluster's epoch.
    pub fn part_of_epoch(
        mut data: TrainingSet,
        spec: &EpochSpec,
        start: &OptimizerState,
    ) -> Result<(LossSum, OptimizerState)> {
        data.stats = spec.stats.clone();
        let mut parallel = ParallelSgd::new(&data, spec.optimizer.clone());
        parallel.shared.set(&start[0], &start[1]);
        let sum = parallel.pass(&mut Stream::seed_from_u64(spec.seed), &Monitor::new())?;
        Ok((sum, parallel.shared.state()))
    }

    pub fn warm(&mut self, start: &WarmStart) {
        let weights = start.weights.joined();
        self.shared.set(&weights, &start.fill(WARM_SQUARE, FIRST_SQUARE));
        (self.average, self.earlier_epochs) = (weights, WARM_EPOCHS);
    }

    pub fn state(&self) -> [Array2<f32>; 3] {
        let [weights, squares] = self.shared.state();
        [weights, squares, self.average.clone()]
    }

    /// Goes on from a [`state`](Self::state) that was reached in so many `epochs`.
    pub fn resume(&mut self, state: &[Array2<f32>], epochs: u32) {
        self.shared.set(&state[0], &state[1]);
        (self.average, self.epochs) = (state[2].clone(), epochs);
    }

    pub fn epoch(&mut self, stream: &mut Stream, monitor: &Monitor) -> Result<LossSum> {
        let sum = match self.data.cluster {
            None => self.pass(stream, monitor)?,
            Some(cluster) => {
                let (optimizer, stats) = (self.spec.clone(), self.data.stats.clone());
                let spec = EpochSpec { optimizer, stats, seed: stream.random() };
                let (sum, [weights, squares]) = spec.merged(cluster, &self.shared.state())?;
                self.shared.set(&weights, &squares);
                sum
            }
        };
        self.epochs += 1;
        let share = 2.0 / (self.earlier_epochs + self.epochs + 1) as f32;
        let blend = |average: &mut f32, &latest: &f32| *average += share * (latest - *average);
        self.average.zip_mut_with(&self.shared.snapshot(), blend);
        Ok(sum)
    }

    /// Once over this machine's students.
    fn pass(&mut self, stream: &mut Stream, monitor: &Monitor) -> Result<LossSum> {
        let Some(columns) = self.data.sparse_columns() else {
            return self.over_shards(stream, monitor);
        };
        let (ids, others) = IdWeights::split(self.shared.state().each_ref(), columns);
        let whole = std::mem::replace(&mut self.shared, SharedWeights::new(others[0].dim(), 0.0));
        self.shared.set(&others[0], &others[1]);
        self.ids = Some(ids);
        let sum = self.over_shards(stream, monitor);
        let [weights, squares] = self.ids.take().expect("set above").join(&self.shared.state());
        whole.set(&weights, &squares);
        self.shared = whole;
        sum
    }

    fn over_shards(&mut self, stream: &mut Stream, monitor: &Monitor) -> Result<LossSum> {
        let mut order: Vec<_> = (0..self.data.len()).collect();
        order.shuffle(stream);
        let mut workers = std::mem::take(&mut self.workers);
        let mut sum = LossSum::default();
        for window in order.chunks(SHARDS_AT_ONCE) {
            monitor.check_cancelled()?;
            let shards = self.data.get(window)?;
            // A batch shares one product with the colleges, so it stays within one period.
            let mut by_period = vec![Vec::new(); self.data.view.cohort.colleges.len()];
            for shard in &shards {
                let groups = shard.groups.iter().enumerate();
                let with_pairs = groups.filter(|(_, group)| !group.entries.is_empty());
                by_period[shard.period].extend(with_pairs.map(|(student, _)| (&**shard, student)));
            }
            by_period.iter_mut().for_each(|students| students.shuffle(stream));
            let mut batches: Vec<_> =
                by_period.iter().flat_map(|x| x.chunks(self.batch_size)).collect();
            batches.shuffle(stream);
            let first: u64 = stream.clone().random();
            let job = |(at, students)| BatchJob { students, seed: first ^ at as u64 };
            let batches: Vec<_> = batches.into_iter().enumerate().map(job).collect();
            let between_shrinks = self.data.own_students.div_ceil(SHRINKS * self.batch_size);
            for batches in
                batches.chunks(if self.ids.is_some() { between_shrinks } else { usize::MAX })
            {
                let sums = match self.spec.deterministic {
                    true => self.in_rounds(&mut workers, batches),
                    false => self.hogwild(&mut workers, batches),
                };
                sums.into_iter().for_each(|part| sum += part);
                if let Some(ids) = &self.ids {
                    let students: usize = batches.iter().map(|job| job.students.len()).sum();
                    let step = self.spec.rate * students as f32 / self.data.stats.students as f32;
                    ids.shrink(&Vec::from_iter(self.spec.penalties.iter().map(|x| step * x)));
                }
            }
        }
        self.workers = workers;
        Ok(sum)
    }

    /// The mean of the epochs' weights, the later ones counting more: it evens out SGD's noise.
    pub fn weights(&self) -> ArrayView2<'_, f32> {
        self.average.view()
    }

    fn hogwild(&self, workers: &mut [Worker], jobs: &[BatchJob]) -> Vec<LossSum> {
        let next = AtomicUsize::new(0);
        let work = |worker: &mut Worker| {
            let (mut sum, mut scratch) = (LossSum::default(), Buffer::default());
            while let Some(job) = jobs.get(next.fetch_add(1, Relaxed)) {
                sum += self.compute(worker, job);
                self.apply(worker, |_| true, &mut scratch);
            }
            sum
        };
        workers.par_iter_mut().with_max_len(1).map(work).collect()
    }

    /// Each round computes its batches side by side, then updates each row in their order.
    fn in_rounds(&self, workers: &mut [Worker], jobs: &[BatchJob]) -> Vec<LossSum> {
        let stripes = rayon::current_num_threads();
        let mut sums = Vec::new();
        for round in jobs.chunks(ROUND) {
            let computing = workers.par_iter_mut().zip(round).with_max_len(1);
            sums.par_extend(computing.map(|(worker, job)| self.compute(worker, job)));
            (0..stripes).into_par_iter().for_each(|stripe| {
                let mut scratch = Buffer::default();
                for worker in &workers[..round.len()] {
                    self.apply(worker, |row| row % stripes == stripe, &mut scratch);
                }
            });
        }
        sums
    }

    fn compute(&self, Worker { batch, sample, ids: own }: &mut Worker, job: &BatchJob) -> LossSum {
        let (students, stream) = (job.students, &mut Stream::seed_from_u64(job.seed));
        let whole = self.data.colleges(students[0].0.period);
        if let Some(ids) = &self.ids {
            let read_row = |row, out: &mut [f32]| self.shared.read_row(row, None, out);
            return batch.compute_open(self.spec.loss, students, whole, read_row, own, ids);
        }
        *sample = CollegeSample::draw(students, whole, self.spec.sample_size, stream);
        let columns = sample.as_ref().map(|sample| &sample.columns[..]);
        let (colleges, tail) =
            sample.as_ref().map_or((whole, None), |x| (&x.colleges, Some(x.tail)));
        batch.compute(self.spec.loss, students, colleges, tail, |row, out| {
            self.shared.read_row(row, columns, out)
        })
    }

    /// A row's penalty is shared among the students who have its feature, so that an epoch
    /// applies it once and untouched rows cost nothing. A sampled column carries that of the others.
    fn apply(&self, worker: &Worker, is_ours: impl Fn(usize) -> bool, scratch: &mut Buffer) {
        let step = AdaGrad { rate: self.spec.rate, scale: self.scale, decay: 0.0 };
        self.ids.iter().for_each(|ids| ids.apply(&worker.ids, step, &is_ours, scratch));
        for (touched, gradient) in worker.batch.gradient().filter(|row| is_ours(row.0.row)) {
            let share = touched.holders as f32 / self.data.stats.holders[touched.row] as f32;
            let decay = self.spec.penalties[touched.row] * share;
            let step = |weight| AdaGrad { decay: decay * weight, ..step };
            let Some(CollegeSample { columns, tail_columns, tail, .. }) = &worker.sample else {
                self.shared.step_row(touched.row, None, step(1.0), gradient, scratch);
                continue;
            };
            let (before, after) = (0..tail_columns.start, tail_columns.end..columns.len());
            for (span, weight) in [(before, 1.0), (tail_columns.clone(), tail.weight), (after, 1.0)]
            {
                let columns = Some(&columns[span.clone()]);
                self.shared.step_row(touched.row, columns, step(weight), &gradient[span], scratch);
            }
        }
    }
}
