//! An epoch of AdaGrad on many threads, Hogwild-style or in a fixed order.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ndarray::Array2;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::batch::{Batch, Student, Touched};
use super::knob;
use super::shards::{Shards, WINDOW};
use super::shared::SharedWeights;
use crate::error::Result;
use crate::kernels::{AdaGrad, Buffer};
use crate::random::Stream;

/// Batches that deterministic mode computes from the same weights; the most threads it can use.
const ROUND: usize = 8;

/// Minimises Σ L / (pairs a student) + l2 · ‖W‖² / 2.
pub struct Parallel<'a> {
    shards: &'a Shards<'a>,
    shared: SharedWeights,
    /// With the whole of `l2` as its decay.
    step: AdaGrad,
    batch_size: usize,
    deterministic: bool,
    workers: Vec<Batch>,
    average: Array2<f32>,
    epochs: u32,
}

impl<'a> Parallel<'a> {
    pub fn new(shards: &'a Shards, rate: f32, l2: f32, deterministic: bool) -> Self {
        let census = &shards.census;
        let workers = if deterministic { ROUND } else { rayon::current_num_threads() };
        Self {
            shards,
            shared: SharedWeights::new(shards.shape(), knob("EPS", 0.1)),
            step: AdaGrad { rate, scale: census.students as f32 / census.pairs as f32, decay: l2 },
            batch_size: (census.students / knob("STEPS", 100.0) as usize)
                .clamp(8, knob("BATCH", 128.0) as usize),
            deterministic,
            workers: (0..workers).map(|_| Batch::default()).collect(),
            average: Array2::zeros(shards.shape()),
            epochs: 0,
        }
    }

    /// Returns the summed loss.
    pub fn epoch(&mut self, stream: &mut Stream) -> Result<f64> {
        let mut order: Vec<_> = (0..self.shards.len()).collect();
        order.shuffle(stream);
        let mut workers = std::mem::take(&mut self.workers);
        let mut loss = 0.0;
        for window in order.chunks(WINDOW) {
            let shards = self.shards.get(window)?;
            let mut students: Vec<Student> = Vec::new();
            for shard in &shards {
                let contests = shard.contests.iter().enumerate();
                let with_pairs = contests.filter(|(_, contest)| !contest.entries.is_empty());
                students.extend(with_pairs.map(|(student, _)| (&**shard, student)));
            }
            students.shuffle(stream);
            let batches: Vec<_> = students.chunks(self.batch_size).collect();
            loss += if self.deterministic {
                self.in_rounds(&mut workers, &batches)
            } else {
                self.hogwild(&mut workers, &batches)
            };
        }
        self.workers = workers;
        self.epochs += 1;
        let share = (1.0 + knob("AVG", 1.0)) / (self.epochs as f32 + knob("AVG", 1.0));
        let blend = |average: &mut f32, &latest: &f32| *average += share * (latest - *average);
        self.average.zip_mut_with(&self.shared.snapshot(), blend);
        Ok(loss)
    }

    /// The mean of the epochs' weights, the later ones counting more: it evens out SGD's noise.
    pub fn weights(&self) -> Array2<f32> {
        self.average.clone()
    }

    fn hogwild(&self, workers: &mut [Batch], batches: &[&[Student]]) -> f64 {
        let next = AtomicUsize::new(0);
        let work = |batch: &mut Batch| {
            let (mut loss, mut scratch) = (0.0, Buffer::default());
            while let Some(students) = batches.get(next.fetch_add(1, Relaxed)) {
                loss += self.compute(batch, students);
                batch.gradient().for_each(|row| self.apply(row, &mut scratch));
            }
            loss
        };
        workers.par_iter_mut().with_max_len(1).map(work).sum()
    }

    /// Each round computes its batches side by side, then updates each row in their order.
    fn in_rounds(&self, workers: &mut [Batch], batches: &[&[Student]]) -> f64 {
        let stripes = rayon::current_num_threads();
        let mut loss = 0.0;
        for round in batches.chunks(ROUND) {
            let computing = workers.par_iter_mut().zip(round).with_max_len(1);
            let losses = computing.map(|(batch, students)| self.compute(batch, students));
            loss += losses.collect::<Vec<_>>().iter().sum::<f64>();
            (0..stripes).into_par_iter().for_each(|stripe| {
                let mut scratch = Buffer::default();
                let rows = workers[..round.len()].iter().flat_map(Batch::gradient);
                rows.filter(|(touched, _)| touched.row % stripes == stripe)
                    .for_each(|row| self.apply(row, &mut scratch));
            });
        }
        loss
    }

    fn compute(&self, batch: &mut Batch, students: &[Student]) -> f64 {
        let read_row = |row, out: &mut [f32]| self.shared.read_row(row, out);
        batch.compute(students, self.shards.colleges, read_row)
    }

    /// A row's penalty is shared among the students who have its feature, so that an epoch
    /// applies it once and untouched rows cost nothing.
    fn apply(&self, (touched, gradient): (Touched, &[f32]), scratch: &mut Buffer) {
        let share = touched.holders as f32 / self.shards.census.holders[touched.row] as f32;
        let step = AdaGrad { decay: self.step.decay * share, ..self.step };
        self.shared.step_row(touched.row, step, gradient, scratch);
    }
}
