//! The epoch loop: defaults, early stopping, and the watch for divergence.

use std::ops::ControlFlow;
use std::time::Instant;

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::loss::Loss;
use super::options::{Mode, Options};
use super::parallel::{Parallel, Plan};
use super::progress::{Checkpoints, Epoch, Progress};
use super::reference::Reference;
use super::shards::Shards;
use crate::error::{Error, Result};
use crate::random::stream;

/// Epochs without a better validation figure before training stops.
const PATIENCE: u32 = 3;
/// A model that loses this many times as much as one that knows nothing has diverged.
const DIVERGED: f64 = 3.0;
/// The defaults; a rate is divided by the features' reach.
const RATE: f64 = 0.7;
const REFERENCE_RATE: f64 = 0.01;
const L2: f64 = 1.0;

/// How training went, with the settings that were left to it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub epochs: u32,
    pub best_epoch: u32,
    pub loss: Loss,
    pub learning_rate: f64,
    pub l2: f64,
    /// The run whose model a warm start began from.
    pub started_from: Option<String>,
}

impl Summary {
    /// `options`, with what this training chose.
    pub fn settled(&self, options: &Options) -> Options {
        let (learning_rate, l2) = (Some(self.learning_rate), Some(self.l2));
        Options { loss: self.loss, learning_rate, l2, ..options.clone() }
    }
}

pub struct Fit {
    pub weights: Array2<f32>,
    pub history: Vec<Epoch>,
    pub summary: Summary,
}

enum Optimizer<'a> {
    Parallel(Parallel<'a>),
    Reference(Reference<'a>),
}

/// All that stays the same from one training to the next.
pub struct Task<'a> {
    pub shards: &'a Shards<'a>,
    pub seed: u64,
    /// The row of W that every student has. Raw features have none, and no scale on which to
    /// base a default penalty.
    pub constant: Option<usize>,
    /// Rates a W, if there are validation students.
    pub validate: &'a dyn Fn(ArrayView2<f32>) -> Option<f64>,
    /// The weights of a warm start, NaN where they are new.
    pub start: Option<&'a Array2<f32>>,
    pub checkpoints: Option<&'a dyn Checkpoints>,
}

impl Task<'_> {
    /// The learning rate and the L2 penalty that `options` set or imply.
    pub(super) fn rate_and_l2(&self, options: &Options) -> (f64, f64) {
        let reach = self.shards.reach();
        let (rate, l2) = match options.mode {
            Mode::Reference => (REFERENCE_RATE / reach.powi(2), 0.0),
            _ => (RATE / reach, self.constant.map_or(0.0, |_| L2)),
        };
        (options.learning_rate.unwrap_or(rounded(rate)), options.l2.unwrap_or(l2))
    }

    fn optimizer(&self, options: &Options) -> Result<Optimizer<'_>> {
        let (rate, l2) = self.rate_and_l2(options);
        if options.mode == Mode::Reference {
            let mut reference = Reference::new(self.shards, rate as f32)?;
            self.start.into_iter().for_each(|start| reference.set_weights(&known(start)));
            return Ok(Optimizer::Reference(reference));
        }
        let mut penalties = vec![l2 as f32; self.shards.shape().0];
        // However strong the penalty, the model falls back on popularity and not on nothing.
        self.constant.into_iter().for_each(|row| penalties[row] = l2.min(L2) as f32);
        let deterministic = options.mode == Mode::Deterministic;
        let plan = Plan {
            loss: options.loss,
            rate: rate as f32,
            penalties,
            deterministic,
            sample_size: options.sampled_colleges.get() as usize,
        };
        let mut parallel = Parallel::new(self.shards, plan);
        self.start.into_iter().for_each(|start| parallel.warm(start));
        Ok(Optimizer::Parallel(parallel))
    }

    /// A warm start's model counts as a candidate: more epochs on the same students overfit.
    fn beginning(&self) -> Progress {
        let Some(best_weights) = self.start.map(known) else {
            return Progress::default();
        };
        let validation_ndcg = (self.validate)(best_weights.view());
        Progress {
            history: vec![Epoch { validation_ndcg, ..Epoch::default() }],
            best_weights,
            state: Vec::new(),
        }
    }

    /// Trains, and keeps the epoch that validates best, or the last if none validates.
    /// `on_epoch` may end it early, and also hears of the epochs that a checkpoint holds.
    pub fn fit(
        &self,
        options: &Options,
        mut on_epoch: impl FnMut(&Epoch) -> ControlFlow<()>,
    ) -> Result<Fit> {
        self.shards.check_has_pairs()?;
        let (rate, l2) = self.rate_and_l2(options);
        let name = format!("{}-{rate:e}-{l2:e}", options.loss.name());
        let saved = self.checkpoints.and_then(|checkpoints| checkpoints.load(&name));
        let mut progress = saved.unwrap_or_else(|| self.beginning());
        progress.history.iter().for_each(|epoch| _ = on_epoch(epoch));
        if progress.epochs() == 0 || !progress.state.is_empty() {
            let mut optimizer = self.optimizer(options)?;
            optimizer.resume(&progress, self.seed);
            loop {
                let number = progress.epochs() + 1;
                let (epoch, weights) = self.epoch(&mut optimizer, number, rate)?;
                progress.history.push(epoch);
                let best = progress.best().map_or(number, |best| best.number);
                if best == number {
                    progress.best_weights = weights;
                }
                let stops = on_epoch(&epoch).is_break()
                    || number - best >= PATIENCE
                    || number >= options.epochs.get();
                if let Some(checkpoints) = self.checkpoints {
                    progress.state = if stops { Vec::new() } else { optimizer.state() };
                    checkpoints.save(&name, &progress)?;
                }
                if stops {
                    break;
                }
            }
        }
        // A warm start that diverges would otherwise pass, on the model that it began from.
        let (best, epochs) =
            (progress.best().expect("there is at least one epoch"), progress.epochs());
        let judged = progress.history.iter().find(|epoch| epoch.number == best.number.max(1));
        if let Some(epoch) = judged.filter(|epoch| epoch.relative_loss > DIVERGED) {
            return Err(diverged(epoch.number, epoch.relative_loss, rate));
        }
        let summary = Summary {
            epochs,
            best_epoch: best.number,
            loss: options.loss,
            learning_rate: rate,
            l2,
            started_from: None,
        };
        Ok(Fit { weights: progress.best_weights, history: progress.history, summary })
    }

    fn epoch(
        &self,
        optimizer: &mut Optimizer,
        number: u32,
        rate: f64,
    ) -> Result<(Epoch, Array2<f32>)> {
        let started = Instant::now();
        let stream = &mut stream(self.seed, "epoch", number as usize);
        let (tally, weights) = match optimizer {
            Optimizer::Parallel(parallel) => (parallel.epoch(stream)?, parallel.weights()),
            Optimizer::Reference(reference) => (reference.epoch(stream), reference.weights()),
        };
        let seconds = started.elapsed().as_secs_f64();
        let (loss, relative_loss) = (tally.loss / tally.weight, tally.loss / tally.untrained);
        if !loss.is_finite() || !weights.iter().all(|weight| weight.is_finite()) {
            return Err(diverged(number, relative_loss, rate));
        }
        let (validation_ndcg, pairs) = ((self.validate)(weights.view()), self.shards.census.pairs);
        Ok((
            Epoch { number, loss: Some(loss), relative_loss, validation_ndcg, pairs, seconds },
            weights,
        ))
    }
}

impl Optimizer<'_> {
    fn state(&self) -> Vec<Array2<f32>> {
        match self {
            Self::Parallel(parallel) => parallel.state().into(),
            Self::Reference(reference) => vec![reference.weights()],
        }
    }

    fn resume(&mut self, progress: &Progress, seed: u64) {
        match (self, &progress.state[..]) {
            (Self::Parallel(parallel), [weights, squares, average]) => {
                parallel.resume([weights, squares, average], progress.epochs());
            }
            (Self::Reference(reference), [weights]) => {
                reference.set_weights(weights);
                // Each epoch shuffles the order that the last one left.
                (1..=progress.epochs())
                    .for_each(|x| reference.shuffle(&mut stream(seed, "epoch", x as usize)));
            }
            _ => {}
        }
    }
}

fn known(start: &Array2<f32>) -> Array2<f32> {
    start.mapv(|weight| if weight.is_nan() { 0.0 } else { weight })
}

/// Two digits are enough, and read well in a pipeline file.
pub(super) fn rounded(value: f64) -> f64 {
    format!("{value:.1e}").parse().expect("a number was written")
}

fn diverged(epoch: u32, relative_loss: f64, rate: f64) -> Error {
    Error::input(format!(
        "training diverged: in epoch {epoch} the loss is {relative_loss:.1e} times an untrained \
         model's; lower `train.learning_rate` from {rate:.3e}"
    ))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::features::Rows;
    use crate::pairs::{Contests, Unlisted};
    use crate::train::Shard;

    fn load(index: usize) -> Result<Shard> {
        Ok(Shard {
            market: 0,
            students: Rows::random(30, 2, 2, index as u64).into(),
            contests: Contests::random(30, 9, Unlisted::Implied, index as u64),
        })
    }

    fn fit(room: usize, validate: &dyn Fn(ArrayView2<f32>) -> Option<f64>) -> Fit {
        let markets = [Rows::random(9, 2, 1, 0).into()];
        let shards = &Shards::open_keeping(room, 11, &load, &markets).unwrap();
        let options = Options { mode: Mode::Deterministic, ..Options::default() };
        let task =
            Task { shards, seed: 0, constant: None, validate, start: None, checkpoints: None };
        task.fit(&options, |_| ControlFlow::Continue(())).unwrap()
    }

    #[test]
    fn the_best_epoch_is_kept_not_the_last() {
        let seen = RefCell::new(Vec::new());
        let fit = fit(usize::MAX, &|weights| {
            seen.borrow_mut().push(weights.to_owned());
            Some(if seen.borrow().len() == 2 { 0.9 } else { 0.1 })
        });
        assert_eq!((fit.summary.best_epoch, fit.summary.epochs), (2, 2 + PATIENCE));
        assert_eq!(fit.weights, seen.borrow()[1]);
        assert_ne!(Some(&fit.weights), seen.borrow().last());
    }

    #[test]
    fn shards_read_again_each_epoch_train_like_shards_kept_in_memory() {
        assert_eq!(fit(3000, &|_| None).weights, fit(usize::MAX, &|_| None).weights);
    }
}
