//! An epoch of AdaGrad on many threads, Hogwild-style or in a fixed order.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::batch::{Batch, BatchStudent};
use super::epoch_spec::{OptimizerSpec, OptimizerState};
use super::id_weights::{IdBatch, IdWeights};
use super::training_set::{SHARDS_AT_ONCE, TrainingSet};
use super::{sample::CollegeSample, shared::SharedWeights, whitening::TREND_PENALTY};
use crate::kernels::{AdaGrad, Buffer};
use crate::train::loss::{Loss, LossSum};
use crate::{error::Result, monitor::Monitor, random::Stream};

/// The number of batches that deterministic mode computes from the same weights, and so the most
/// threads it can use.
const ROUND: usize = 8;
/// A small cohort takes smaller batches, to keep this many steps an epoch.
const MIN_STEPS: usize = 100;
const BATCH_SIZES: (usize, usize) = (8, 128);
/// How often in an epoch the penalty is applied to ids' weights that are held apart.
const SHRINKS: usize = 8;
const PLACKETT_LUCE_SCALE: f32 = 0.2;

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
    spec: &'a OptimizerSpec,
    shared: SharedWeights,
    /// If few colleges are open, the columns of their ids, which `shared` then lacks.
    ids: Option<IdWeights>,
    /// The factor that scales the loss.
    scale: f32,
}

impl<'a> ParallelSgd<'a> {
    pub fn new(data: &'a TrainingSet, spec: &'a OptimizerSpec, start: OptimizerState) -> Self {
        // The scales are chosen so that one `l2` suits all three losses.
        let students_a_pair = data.stats.students as f32 / data.stats.pairs as f32;
        let scale = match spec.loss {
            Loss::Ranknet => students_a_pair,
            Loss::Lambdarank => students_a_pair.sqrt(),
            Loss::PlackettLuce => PLACKETT_LUCE_SCALE,
        };
        let (ids, others) = data.sparse_columns().map(|x| IdWeights::split(&start, x)).unzip();
        Self { data, spec, shared: SharedWeights::new(&others.unwrap_or(start)), ids, scale }
    }

    /// Trains once on the students in `data`, and returns the state that is reached.
    pub fn pass(self, stream: &mut Stream, monitor: &Monitor) -> Result<(LossSum, OptimizerState)> {
        let batch_size = (self.data.own_students / MIN_STEPS).clamp(BATCH_SIZES.0, BATCH_SIZES.1);
        let between_shrinks = self.data.own_students.div_ceil(SHRINKS * batch_size);
        let between_shrinks = if self.ids.is_some() { between_shrinks } else { usize::MAX };
        let workers = if self.spec.deterministic { ROUND } else { rayon::current_num_threads() };
        let mut workers = Vec::from_iter((0..workers).map(|_| Worker::default()));
        let mut order: Vec<_> = (0..self.data.len()).collect();
        order.shuffle(stream);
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
            let mut batches: Vec<_> = by_period.iter().flat_map(|x| x.chunks(batch_size)).collect();
            batches.shuffle(stream);
            let first: u64 = stream.clone().random();
            let job = |(at, students)| BatchJob { students, seed: first ^ at as u64 };
            let batches: Vec<_> = batches.into_iter().enumerate().map(job).collect();
            for batches in batches.chunks(between_shrinks) {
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
        let state = self.shared.state();
        Ok((sum, self.ids.map(|ids| ids.join(&state)).unwrap_or(state)))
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
        let read_row = |row, out: &mut [f32]| self.shared.read_row(row, None, out);
        if let Some(log) = &self.data.log {
            let penalty = TREND_PENALTY * PLACKETT_LUCE_SCALE / self.scale;
            return batch.compute_candidates(
                self.spec.loss,
                students,
                whole,
                log,
                penalty,
                read_row,
            );
        } else if let Some(ids) = &self.ids {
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

    /// A row's penalty is shared among the students who have its feature, so that an epoch applies
    /// it once and untouched rows cost nothing. A sampled column also carries the penalty of the
    /// columns that it stands for.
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
