//! An epoch of AdaGrad on many threads, Hogwild-style or in a fixed order.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::batch::{Batch, BatchStudent};
use super::id_weights::{IdBatch, IdWeights};
use super::sample::{CollegeSample, NEIGHBOURS, Sampler};
use super::state::{JoinedWeights, OptimizerState};
use super::training_set::{SHARDS_AT_ONCE, TrainingSet};
use super::{
    batches::batches, epoch_spec::OptimizerSpec, shared::SharedWeights, whitening::TREND_PENALTY,
};
use crate::kernels::{AdaGrad, Buffer};
use crate::train::loss::{Loss, LossSum};
use crate::{
    error::Result, features::CollegeSet, index::PeriodIndex, monitor::Monitor, random::Stream,
};

/// The number of batches that deterministic mode computes from the same weights, and so the most
/// threads it can use.
const ROUND: usize = 8;
/// A small cohort takes smaller batches, to keep this many steps an epoch.
const MIN_STEPS: usize = 100;
const BATCH_SIZES: (usize, usize) = (8, 128);
/// An epoch has at least about this many parts. After each, the weights are handed to the watcher.
const PARTS: usize = 8;
const PLACKETT_LUCE_SCALE: f32 = 0.2;

/// Is told how many students a part of an epoch had, and the weights after it. Training ends early
/// when it returns false.
pub type Watcher<'a> = &'a mut dyn FnMut(usize, &dyn Fn() -> JoinedWeights) -> bool;

#[derive(Default)]
struct Worker {
    ids: IdBatch,
    batch: Batch,
    sample: Option<CollegeSample>,
    /// If the ids have maps, the row of B of each of the batch's colleges that has one, and their vectors.
    id_rows: Vec<Option<usize>>,
    id_vectors: Buffer,
}

struct BatchJob<'a> {
    students: Vec<BatchStudent<'a>>,
    /// The seed of its sample of colleges.
    seed: u64,
}

/// Minimises the loss, scaled to about one term a student, plus Σ penalty · w² / 2.
pub struct ParallelSgd<'a> {
    data: &'a TrainingSet<'a>,
    spec: &'a OptimizerSpec,
    /// [W P A], and B.
    shared: SharedWeights,
    id_map: SharedWeights,
    /// If the ids have maps, each period's colleges without their ids, and each college's row of B.
    profiles: Vec<(CollegeSet, Vec<Option<usize>>)>,
    /// If few colleges are open, the columns of their ids, which `shared` then lacks.
    ids: Option<IdWeights>,
    /// If batches may leave colleges out, how they do that.
    sampler: Option<Sampler>,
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
        let ([weights, squares, vectors, id_squares], has_maps) =
            (start, !spec.id_penalties.is_empty());
        let periods = data.view.cohort.colleges.iter().filter(|_| has_maps);
        let profiles = periods.map(|colleges| {
            let (rows, ids) = colleges.set.rows().split_last_column(vectors.nrows());
            (colleges.set.with_rows(rows), ids)
        });
        let (profiles, start) = (profiles.collect(), [weights, squares]);
        let sparse_columns = data.sparse_columns().filter(|_| !has_maps);
        let (ids, others) = sparse_columns.map(|x| IdWeights::split(&start, x)).unzip();
        let run = if has_maps { 1 } else { NEIGHBOURS };
        let sampler =
            Sampler { size: spec.sample_size, run, leaves_closed_out: data.has_many_closed() };
        let any_samples = data.view.cohort.colleges.iter().any(|x| sampler.samples(x.set.len()));
        let is_used =
            ids.is_none() && data.log.is_none() && (sampler.leaves_closed_out || any_samples);
        let [shared, id_map] =
            [others.unwrap_or(start), [vectors, id_squares]].map(|x| SharedWeights::new(&x));
        Self {
            data,
            spec,
            shared,
            id_map,
            profiles,
            ids,
            sampler: is_used.then_some(sampler),
            scale,
        }
    }

    /// Trains once on the students in `data`, and returns the state that is reached.
    pub fn pass(
        self,
        stream: &mut Stream,
        monitor: &Monitor,
        watch: Watcher,
    ) -> Result<(LossSum, OptimizerState)> {
        let batch_size = (self.data.own_students / MIN_STEPS).clamp(BATCH_SIZES.0, BATCH_SIZES.1);
        // A log is near its best after one epoch, and has no penalty to apply on the way.
        let parts = if self.data.log.is_some() { 1 } else { PARTS };
        let part =
            self.data.own_students.div_ceil(parts * batch_size).max(1).next_multiple_of(ROUND);
        let workers = if self.spec.deterministic { ROUND } else { rayon::current_num_threads() };
        let mut workers = Vec::from_iter((0..workers).map(|_| Worker::default()));
        let mut order: Vec<_> = (0..self.data.len()).collect();
        order.shuffle(stream);
        let (mut sum, grouped) =
            (LossSum::default(), self.sampler.is_some_and(|x| x.leaves_closed_out));
        'epoch: for window in order.chunks(SHARDS_AT_ONCE) {
            let shards = self.data.get(window)?;
            let batches =
                batches(self.data, shards.iter().map(|x| &**x), batch_size, grouped, stream);
            let first: u64 = stream.clone().random();
            let job = |(at, students)| BatchJob { students, seed: first ^ at as u64 };
            let jobs: Vec<_> = batches.into_iter().enumerate().map(job).collect();
            for jobs in jobs.chunks(part) {
                let sums = match self.spec.deterministic {
                    true => self.in_rounds(&mut workers, jobs, monitor),
                    false => self.hogwild(&mut workers, jobs, monitor),
                };
                monitor.check_cancelled()?;
                sums.into_iter().for_each(|part| sum += part);
                let students = jobs.iter().map(|job| job.students.len()).sum();
                self.shrink(students);
                if !watch(students, &|| self.weights()) {
                    break 'epoch;
                }
            }
        }
        let ([weights, squares], [vectors, id_squares]) = (self.by_feature(), self.id_map.state());
        Ok((sum, [weights, squares, vectors, id_squares]))
    }

    fn by_feature(&self) -> [ndarray::Array2<f32>; 2] {
        let state = self.shared.state();
        self.ids.as_ref().map(|ids| ids.join(&state)).unwrap_or(state)
    }

    fn weights(&self) -> JoinedWeights {
        let joined = self.ids.as_ref().map(|_| self.by_feature()).map(|[weights, _]| weights);
        [joined.unwrap_or_else(|| self.shared.weights()), self.id_map.weights()]
    }

    /// Applies the share of the penalty that falls to so many `students`, to the weights that only some
    /// batches meet.
    fn shrink(&self, students: usize) {
        let step = self.spec.rate * students as f32 / self.data.stats.students as f32;
        let [of_features, of_ids] = [&self.spec.penalties, &self.spec.id_penalties]
            .map(|all| Vec::from_iter(all.iter().map(|x| step * x)));
        self.ids.iter().for_each(|ids| ids.shrink(&of_features));
        self.id_map.shrink(|_, strengths| strengths.copy_from_slice(&of_ids));
        if self.sampler.is_some() {
            self.shared.shrink(|row, strengths| strengths.fill(of_features[row]));
        }
    }

    fn hogwild(
        &self,
        workers: &mut [Worker],
        jobs: &[BatchJob],
        monitor: &Monitor,
    ) -> Vec<LossSum> {
        let next = AtomicUsize::new(0);
        let work = |worker: &mut Worker| {
            let (mut sum, mut scratch) = (LossSum::default(), Buffer::default());
            while let Some(job) =
                jobs.get(next.fetch_add(1, Relaxed)).filter(|_| monitor.check_cancelled().is_ok())
            {
                sum += self.compute(worker, job);
                self.apply(worker, |_| true, &mut scratch);
            }
            sum
        };
        workers.par_iter_mut().with_max_len(1).map(work).collect()
    }

    /// Each round computes its batches side by side, then updates each row in their order.
    fn in_rounds(
        &self,
        workers: &mut [Worker],
        jobs: &[BatchJob],
        monitor: &Monitor,
    ) -> Vec<LossSum> {
        let stripes = rayon::current_num_threads();
        let mut sums = Vec::new();
        for round in jobs.chunks(ROUND).take_while(|_| monitor.check_cancelled().is_ok()) {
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

    /// A period's colleges with the features that W has columns for, and their rows of B.
    fn colleges(&self, period: PeriodIndex) -> (&CollegeSet, &[Option<usize>]) {
        let profiles = self.profiles.get(usize::from(period));
        profiles.map_or((self.data.colleges(period), &[]), |(colleges, ids)| (colleges, ids))
    }

    fn compute(&self, worker: &mut Worker, job: &BatchJob) -> LossSum {
        let Worker { batch, sample, ids: own, id_rows, id_vectors } = worker;
        let (students, stream) = (&job.students[..], &mut Stream::seed_from_u64(job.seed));
        let ((whole, all_ids), loss) = (self.colleges(students[0].0.period), self.spec.loss);
        let read_row = |row, out: &mut [f32]| self.shared.read_row(row, None, out);
        if let Some(log) = &self.data.log {
            let penalty = TREND_PENALTY * PLACKETT_LUCE_SCALE / self.scale;
            return batch.compute_candidates(loss, students, whole, log, penalty, read_row);
        } else if let Some(ids) = &self.ids {
            return batch.compute_open(loss, students, whole, read_row, own, ids);
        }
        let (width, dimensions) = (whole.rows().width(), self.spec.id_penalties.len());
        *sample = self.sampler.and_then(|sampler| sampler.draw(students, whole, stream));
        id_rows.clear();
        match sample {
            Some(CollegeSample { columns, chosen, .. }) => {
                let last = width as u32..(width + whole.pair_width() + dimensions) as u32;
                columns.iter_mut().for_each(|columns| columns.extend(last.clone()));
                id_rows.extend(chosen.iter().filter_map(|&college| all_ids.get(college)));
            }
            None => id_rows.extend(all_ids),
        }
        let (colleges, tail, columns) = sample
            .as_ref()
            .map_or((whole, None, None), |x| (&x.colleges, x.tail, x.columns.as_deref()));
        let mut vectors = id_vectors.matrix(colleges.len(), dimensions);
        for (row, mut vector) in id_rows.iter().zip(vectors.outer_iter_mut()) {
            match *row {
                Some(row) => {
                    self.id_map.read_row(row, None, vector.into_slice().expect("row-major"))
                }
                None => vector.fill(0.0),
            }
        }
        batch.compute(loss, students, (colleges, vectors.view()), tail, |row, out| {
            self.shared.read_row(row, columns, out)
        })
    }

    /// Where every batch meets every column, a row's penalty is shared among the students who have its
    /// feature, so that an epoch applies it once and untouched rows cost nothing.
    fn apply(&self, worker: &Worker, is_ours: impl Fn(usize) -> bool, scratch: &mut Buffer) {
        let step = AdaGrad { rate: self.spec.rate, scale: self.scale, decay: 0.0 };
        self.ids.iter().for_each(|ids| ids.apply(&worker.ids, step, &is_ours, scratch));
        let columns = worker.sample.as_ref().and_then(|sample| sample.columns.as_deref());
        for (touched, gradient) in worker.batch.gradient().filter(|row| is_ours(row.0.row)) {
            let share = touched.holders as f32 / self.data.stats.holders[touched.row] as f32;
            let decay =
                if self.sampler.is_some() { 0.0 } else { self.spec.penalties[touched.row] * share };
            self.shared.step_row(
                touched.row,
                columns,
                AdaGrad { decay, ..step },
                gradient,
                scratch,
            );
        }
        for (row, gradient) in worker.id_rows.iter().zip(worker.batch.id_gradient().outer_iter()) {
            if let Some(row) = row.filter(|&row| is_ours(row)) {
                self.id_map.step_row(
                    row,
                    None,
                    step,
                    gradient.to_slice().expect("row-major"),
                    scratch,
                );
            }
        }
    }
}
