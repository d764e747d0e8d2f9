//! The epoch loop: defaults, early stopping, and the watch for divergence.

use std::f64::consts::LN_2;
use std::time::Instant;

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::knob;
use super::options::{Mode, Options};
use super::parallel::Parallel;
use super::reference::Reference;
use super::shards::Shards;
use crate::error::{Error, Result};
use crate::random::stream;

/// Epochs without a better validation figure before training stops.
const PATIENCE: u32 = 3;
/// W = 0 loses ln 2 a pair. A model that does far worse than knowing nothing has diverged.
const DIVERGED_LOSS: f64 = 3.0 * LN_2;

/// One row of the training history.
#[derive(Debug, Clone, Copy)]
pub struct Epoch {
    pub number: u32,
    /// The mean over the pairs, each as it was met.
    pub loss: f64,
    pub validation_ndcg: Option<f64>,
    pub pairs: u64,
    /// The pass over the pairs, without validation.
    pub seconds: f64,
}

/// How training went, with the settings that were left to it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub epochs: u32,
    pub best_epoch: u32,
    pub learning_rate: f64,
    pub l2: f64,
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

/// Trains from W = 0 and keeps the epoch that `validate` rates highest, or the last if it rates
/// none. `default_l2` says whether the features have a known scale, which a default penalty needs.
pub fn fit(
    shards: &Shards,
    options: &Options,
    (seed, default_l2): (u64, bool),
    validate: impl Fn(ArrayView2<f32>) -> Option<f64>,
    on_epoch: impl Fn(&Epoch),
) -> Result<Fit> {
    let pairs = shards.census.pairs;
    if pairs == 0 {
        return Err(Error::input(
            "the training lists make no pair: each holds every college at one level; \
             check `preferences.rank` and `pairs.levels`",
        ));
    }
    let (rate, l2, mut optimizer);
    if options.mode == Mode::Reference {
        rate = options.learning_rate.unwrap_or(knob("REF", 0.01) as f64 / shards.reach().powi(2));
        l2 = 0.0;
        optimizer = Optimizer::Reference(Reference::new(shards, rate as f32)?);
    } else {
        rate = options.learning_rate.unwrap_or(knob("RATE", 1.0) as f64 / shards.reach());
        l2 = options.l2.unwrap_or(if default_l2 { knob("L2", 1.0) as f64 } else { 0.0 });
        let deterministic = options.mode == Mode::Deterministic;
        optimizer =
            Optimizer::Parallel(Parallel::new(shards, rate as f32, l2 as f32, deterministic));
    }

    let mut history = Vec::new();
    let mut best: Option<(Epoch, Array2<f32>)> = None;
    for number in 1..=options.epochs.get() {
        let started = Instant::now();
        let stream = &mut stream(seed, "epoch", number as usize);
        let (loss, weights) = match &mut optimizer {
            Optimizer::Parallel(parallel) => (parallel.epoch(stream)?, parallel.weights()),
            Optimizer::Reference(reference) => (reference.epoch(stream), reference.weights()),
        };
        let seconds = started.elapsed().as_secs_f64();
        let loss = loss / pairs as f64;
        if !loss.is_finite() || !weights.iter().all(|weight| weight.is_finite()) {
            return Err(diverged(number, loss, rate));
        }
        let epoch =
            Epoch { number, loss, validation_ndcg: validate(weights.view()), pairs, seconds };
        on_epoch(&epoch);
        history.push(epoch);
        match &best {
            Some((best, _))
                if epoch.validation_ndcg.is_some_and(|x| Some(x) <= best.validation_ndcg) =>
            {
                if number - best.number >= knob("PATIENCE", PATIENCE as f32) as u32 {
                    break;
                }
            }
            _ => best = Some((epoch, weights)),
        }
    }
    let (best, weights) = best.expect("there is at least one epoch");
    if best.loss > DIVERGED_LOSS {
        return Err(diverged(best.number, best.loss, rate));
    }
    let summary =
        Summary { epochs: history.len() as u32, best_epoch: best.number, learning_rate: rate, l2 };
    Ok(Fit { weights, history, summary })
}

fn diverged(epoch: u32, loss: f64, rate: f64) -> Error {
    Error::input(format!(
        "training diverged: the loss is {loss:.3e} a pair in epoch {epoch}, and was {LN_2:.2} \
         untrained; lower `train.learning_rate` from {rate:.3e}"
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
            students: Rows::random(30, 2, 2, index as u64),
            contests: Contests::random(30, 9, Unlisted::Implied, index as u64),
        })
    }

    fn deterministic() -> Options {
        let mode = Mode::Deterministic;
        Options { mode, ..Options::default() }
    }

    #[test]
    fn the_best_epoch_is_kept_not_the_last() {
        let colleges = Rows::random(9, 2, 1, 0);
        let shards = Shards::open(2, &load, &colleges).unwrap();
        let seen = RefCell::new(Vec::new());
        let validate = |weights: ArrayView2<f32>| {
            seen.borrow_mut().push(weights.to_owned());
            Some(if seen.borrow().len() == 2 { 0.9 } else { 0.1 })
        };
        let fit = fit(&shards, &deterministic(), (0, true), validate, |_| {}).unwrap();
        assert_eq!((fit.summary.best_epoch, fit.summary.epochs), (2, 2 + PATIENCE));
        assert_eq!(fit.weights, seen.borrow()[1]);
        assert_ne!(Some(&fit.weights), seen.borrow().last());
    }

    #[test]
    fn shards_read_again_each_epoch_train_like_shards_kept_in_memory() {
        let colleges = Rows::random(9, 2, 1, 0);
        let [streamed, kept] = [3000, usize::MAX].map(|room| {
            let shards = Shards::open_keeping(room, 11, &load, &colleges).unwrap();
            fit(&shards, &deterministic(), (0, true), |_| None, |_| {}).unwrap()
        });
        assert_eq!(streamed.weights, kept.weights);
    }
}
