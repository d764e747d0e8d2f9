//! The epoch loop: defaults, early stopping, and the watch for divergence.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::checkpoint::{Checkpoint, Checkpoints, Epoch};
use super::epoch_spec::OptimizerSpec;
use super::optimizer::{AveragedSgd, Optimizer};
use super::options::{Mode, Shortcuts, TrainOptions};
use super::popularity::{Method, popularity_weights};
use super::{reference::ReferenceSgd, training_set::TrainingSet, warm_start::WarmStart};
use super::{shortcuts::ID_DIMENSIONS, state::first_weights, stopping::GainChecks};
use crate::error::{Error, Result, bail};
use crate::model::{Weights, has_many_id_weights};
use crate::monitor::{Event, Monitor};
use crate::{cohort::MAX_WEIGHTS, evaluate::Holdout, random::stream};

/// Epochs without a better validation NDCG before training stops.
const PATIENCE: u32 = 3;
/// A model that loses this many times as much as one that knows nothing has diverged.
const DIVERGED: f64 = 3.0;
/// The default rates and penalty. A rate is divided by the features' scale.
const RATE: f64 = 0.6;
const REFERENCE_RATE: f64 = 0.01;
/// The features that matter most in a log are whitened, and so always on one scale.
const LOG_RATE: f64 = 0.3;
const L2: f64 = 1.0;
/// The standard deviation with which each dimension of a student's side of the ids' maps begins.
const FIRST_SPREAD: f64 = 0.1;
/// Fewer validation students cannot tell a small gain from none.
const JUDGING_STUDENTS: usize = 2000;

/// An epoch reports its progress in this many steps.
const STEPS: usize = 8;

/// How training went, with the settings that were left to it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TrainingSummary {
    pub epochs: u32,
    pub best_epoch: u32,
    pub method: Method,
    pub learning_rate: f64,
    pub shortcuts: Shortcuts,
}

impl TrainingSummary {
    /// `options`, with what this training chose.
    pub fn settled(&self, options: &TrainOptions) -> TrainOptions {
        let (loss, l2) = self.method.settings();
        let learning_rate = Some(self.learning_rate);
        TrainOptions { loss: Some(loss.into()), learning_rate, l2: Some(l2), ..options.clone() }
            .with_shortcuts(self.shortcuts)
    }
}

#[derive(Clone)]
pub struct Trained {
    pub weights: Weights,
    pub history: Vec<Epoch>,
    pub summary: TrainingSummary,
}

impl Checkpoint {
    fn finish(self, method: Method, learning_rate: f64, shortcuts: Shortcuts) -> Trained {
        let best_epoch = self.best().map_or(0, |best| best.number);
        let summary =
            TrainingSummary { epochs: self.epochs(), best_epoch, method, learning_rate, shortcuts };
        Trained { weights: self.best_weights, history: self.history, summary }
    }
}

/// The error of a loss that has grown instead of falling. A search goes on past it, and anything
/// else stops.
type Diverged = Error;

/// All that stays the same from one training to the next.
#[derive(Clone, Copy)]
pub struct Trainer<'a> {
    pub data: &'a TrainingSet<'a>,
    pub seed: u64,
    /// Rates weights, if there are validation students.
    pub validate: &'a dyn Fn(&Weights) -> Option<f64>,
    /// Whether `validate` is exact enough to tell when training has stopped paying.
    pub can_judge_gains: bool,
    pub start: Option<&'a WarmStart>,
    /// Where checkpoints are kept, and a name that tells this trainer's checkpoints from others'.
    pub checkpoints: Option<(&'a dyn Checkpoints, &'a str)>,
    pub monitor: &'a Monitor,
}

impl Trainer<'_> {
    /// This trainer, whose `validate` rates weights on `holdout`.
    pub(super) fn judged_by(self, holdout: &Holdout) -> Self {
        Self { can_judge_gains: holdout.len() >= JUDGING_STUDENTS, ..self }
    }

    /// The width of the ids' maps that `options` set or imply; none if each id has a column of W.
    pub(super) fn id_dimensions(&self, options: &TrainOptions) -> Option<usize> {
        let encoders = &self.data.view.cohort.encoders;
        let asked = options.id_dimensions.map(|asked| asked.get() as usize);
        let has_ids = !encoders.colleges.ids().is_empty() && options.mode != Mode::Reference;
        let dimensions = asked.or(has_many_id_weights(encoders).then_some(ID_DIMENSIONS));
        dimensions.filter(|&dimensions| has_ids && dimensions < encoders.students.width())
    }

    /// The row of W that every student has. Raw features have none, and no scale on which to
    /// base a default penalty.
    fn constant(&self) -> Option<usize> {
        self.data.view.cohort.encoders.students.constant()
    }

    /// The learning rate and the L2 penalty that `options` set or imply.
    pub(super) fn rate_and_l2(&self, options: &TrainOptions) -> (f64, f64) {
        let feature_scale = self.data.feature_scale();
        let (rate, l2) = match options.mode {
            _ if self.data.log.is_some() => (LOG_RATE, L2),
            Mode::Reference => (REFERENCE_RATE / feature_scale.powi(2), 0.0),
            _ => (RATE / feature_scale, self.constant().map_or(0.0, |_| L2)),
        };
        (options.learning_rate.unwrap_or(rounded(rate)), options.l2.unwrap_or(l2))
    }

    fn optimizer(&self, options: &TrainOptions) -> Result<Box<dyn Optimizer + '_>> {
        let (rate, l2) = self.rate_and_l2(options);
        let (dimensions, stats) = (self.id_dimensions(options), &self.data.stats);
        let (rows, columns) = self.data.shape();
        if dimensions.is_none() && rows * columns > MAX_WEIGHTS {
            bail!(
                "the model would have {rows} × {columns} weights, past the limit of {MAX_WEIGHTS}; lower \
                 `train.id_dimensions`, use another `train.mode` than \"reference\", or put columns with many \
                 categories in `students.ignore`"
            );
        }
        let spread = FIRST_SPREAD * (3.0 * stats.students as f64 / stats.squares).sqrt();
        let (earlier, encoders) = (self.start.map(|x| &x.weights), &self.data.view.cohort.encoders);
        let first = &first_weights(earlier, encoders, dimensions, spread as f32)?;
        if options.mode == Mode::Reference {
            return Ok(Box::new(ReferenceSgd::new(self.data, rate as f32, first)?));
        }
        let mut penalties = vec![l2 as f32; rows];
        // However strong the penalty, the model falls back on popularity and not on nothing.
        self.constant().into_iter().for_each(|row| penalties[row] = l2.min(L2) as f32);
        let id_penalties =
            (0..dimensions.unwrap_or(0)).map(|at| if at == 0 { l2.min(L2) } else { l2 } as f32);
        let spec = OptimizerSpec {
            loss: options.loss(),
            rate: rate as f32,
            penalties,
            id_penalties: id_penalties.collect(),
            deterministic: options.mode == Mode::Deterministic,
            sample_size: options.sampled_colleges.unwrap_or(TrainOptions::SAMPLED_COLLEGES).get()
                as usize,
        };
        Ok(Box::new(AveragedSgd::new(self.data, spec, first, self.start)))
    }

    /// A training that has run no epoch, and has `weights` as its best so far.
    fn beginning_at(&self, weights: Weights) -> Checkpoint {
        let epoch = Epoch { validation_ndcg: (self.validate)(&weights), ..Epoch::default() };
        Checkpoint { history: vec![epoch], best_weights: weights, state: Vec::new() }
    }

    /// Trains, and keeps the epoch that validates best, or the last if none validates.
    pub fn fit(&self, options: &TrainOptions) -> Result<Result<Trained, Diverged>> {
        self.fit_watched(options, |_| true)
    }

    /// Trains as [`fit`](Self::fit) does, and tells `goes_on` of each epoch, even one that a
    /// checkpoint holds. Training ends early when that returns false.
    pub fn fit_watched(
        &self,
        options: &TrainOptions,
        mut goes_on: impl FnMut(&Epoch) -> bool,
    ) -> Result<Result<Trained, Diverged>> {
        if self.data.stats.pairs == 0 {
            bail!(
                "the training lists make no pair: each holds every open college at one level; \
                 check `preferences.rank`, `pairs.levels` and [eligibility]"
            );
        }
        let (rate, l2) = self.rate_and_l2(options);
        let loss = options.loss();
        if let method @ Method::Popularity { .. } = Method::of_settings(loss, l2)
            && let Some(weights) = popularity_weights(self.data.view.cohort, &self.data.stats)
        {
            return Ok(Ok(self.beginning_at(weights).finish(method, rate, options.shortcuts())));
        }
        let diverged = |Epoch { number, relative_loss, .. }: &Epoch| {
            Error::input(format!(
                "training diverged: in epoch {number} the loss is {relative_loss:.1e} times an \
                 untrained model's; lower `train.learning_rate` from {rate:.3e}"
            ))
        };
        let Shortcuts { id_dimensions, sampled_colleges } = options.shortcuts();
        let [ids, sample] = [id_dimensions, sampled_colleges].map(|x| x.map_or(0, u32::from));
        let key = format!("{}-{rate:e}-{l2:e}-{ids}-{sample}", loss.name());
        let files = self.checkpoints.map(|(all, name)| (all, format!("{name}-{key}")));
        let saved = files.as_ref().and_then(|(all, name)| all.load(name));
        if let Some(saved) = &saved {
            self.monitor.emit(Event::Note(&format!("resuming after epoch {}", saved.epochs())));
        }
        // A warm start's model counts as a candidate: more epochs on the same students overfit.
        let warm = || self.start.map(|start| self.beginning_at(start.weights.clone()));
        let mut checkpoint = saved.or_else(warm).unwrap_or_default();
        checkpoint.history.iter().for_each(|epoch| _ = goes_on(epoch));
        if checkpoint.epochs() == 0 || !checkpoint.state.is_empty() {
            let (mut optimizer, mut stops) = (self.optimizer(options)?, false);
            optimizer.resume(&checkpoint, self.seed);
            let (judges, students) =
                (self.can_judge_gains && options.epochs.is_none(), self.data.stats.students);
            while !stops {
                // Only what a checkpoint holds counts, so that a resumed training stops alike.
                let mut gains = GainChecks::new(&self.data.stats);
                checkpoint
                    .history
                    .iter()
                    .for_each(|x| gains.add(x.number as usize * students, x.validation_ndcg));
                let number = checkpoint.epochs() + 1;
                // A warm start is there to learn from the new students, so it must see them all.
                let within = (judges && checkpoint.history.is_empty()).then_some(&mut gains);
                let (mut epoch, weights) =
                    self.epoch(&mut *optimizer, (number, options), within)?;
                let is_finite = weights.matrices().flatten().all(|x| x.is_finite());
                if !is_finite || !epoch.loss.is_some_and(f64::is_finite) {
                    return Ok(Err(diverged(&epoch)));
                }
                if epoch.validation_ndcg.is_none() {
                    epoch.validation_ndcg = (self.validate)(&weights);
                    gains.add(number as usize * students, epoch.validation_ndcg);
                }
                checkpoint.history.push(epoch);
                let best = checkpoint.best().map_or(number, |best| best.number);
                if best == number {
                    checkpoint.best_weights = weights;
                }
                let is_last = number - best >= PATIENCE
                    || number >= options.most_epochs().get()
                    || judges && gains.have_ended();
                stops = !goes_on(&epoch) || is_last;
                if let Some((all, name)) = &files {
                    checkpoint.state = if stops { Vec::new() } else { optimizer.state() };
                    all.save(name, &checkpoint)?;
                }
            }
        }
        // A warm start that diverges would otherwise pass, on the model that it began from.
        let best_epoch = checkpoint.best().expect("one has run").number;
        let checked = checkpoint.history.iter().find(|epoch| epoch.number == best_epoch.max(1));
        if let Some(epoch) = checked.filter(|epoch| epoch.relative_loss > DIVERGED) {
            return Ok(Err(diverged(epoch)));
        }
        Ok(Ok(checkpoint.finish(Method::Descent { loss, l2 }, rate, options.shortcuts())))
    }

    /// Runs one epoch, and returns its record and its weights. With `gains`, it validates on the way,
    /// and ends once they have ended. Only then does the record have a validation NDCG.
    fn epoch(
        &self,
        optimizer: &mut dyn Optimizer,
        (number, options): (u32, &TrainOptions),
        mut gains: Option<&mut GainChecks>,
    ) -> Result<(Epoch, Weights)> {
        self.monitor.check_cancelled()?;
        let (mut started, stream) =
            (Instant::now(), &mut stream(self.seed, "epoch", number as usize));
        let (all, mut seen, mut validation_ndcg) = (self.data.stats.students, 0, None);
        let sum = optimizer.epoch(stream, self.monitor, &mut |students, weights| {
            let steps = STEPS * (seen + students) / all - STEPS * seen / all;
            (0..steps)
                .for_each(|_| self.monitor.advance(STEPS * options.most_epochs().get() as usize));
            seen += students;
            let Some(gains) = gains.as_mut().filter(|gains| gains.is_due(seen, all)) else {
                return true;
            };
            let (paused, ndcg) = (Instant::now(), (self.validate)(&weights()));
            let note = format!(
                "after {seen} students: validation ndcg@10 {:.4}",
                ndcg.unwrap_or(f64::NAN)
            );
            self.monitor.emit(Event::Note(&note));
            gains.add(seen, ndcg);
            started += paused.elapsed();
            validation_ndcg = ndcg.filter(|_| gains.have_ended());
            validation_ndcg.is_none()
        })?;
        let pairs = (u128::from(self.data.stats.pairs) * seen as u128 / all as u128) as u64;
        let (loss, relative_loss) = (Some(sum.loss / sum.weight), sum.loss / sum.untrained);
        let seconds = started.elapsed().as_secs_f64();
        Ok((
            Epoch { number, loss, relative_loss, validation_ndcg, pairs, seconds },
            optimizer.weights(),
        ))
    }
}

/// Rounds to two digits, which are enough and read well in a pipeline file.
pub(super) fn rounded(value: f64) -> f64 {
    format!("{value:.1e}").parse().expect("a number was written")
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::testing::*;
    use crate::{cohort::View, pairs::PairOptions};

    #[test]
    fn the_best_epoch_is_kept_not_the_last() {
        let (cohort, seen) = (small_cohort(|_| true), RefCell::new(Vec::new()));
        let trainer = Trainer {
            data: &TrainingSet::of_lists(View::all(&cohort), PairOptions::default(), 0).unwrap(),
            seed: 0,
            validate: &|weights| {
                seen.borrow_mut().push(weights.clone());
                Some(if seen.borrow().len() == 2 { 0.9 } else { 0.1 })
            },
            can_judge_gains: false,
            start: None,
            checkpoints: None,
            monitor: &Monitor::new(),
        };
        let fit = trainer.fit(&TrainOptions::default());
        let Trained { weights, summary, .. } = fit.unwrap().unwrap();
        assert_eq!((summary.best_epoch, summary.epochs), (2, 2 + PATIENCE));
        assert_eq!(weights, seen.borrow()[1]);
        assert_ne!(Some(&weights), seen.borrow().last());
    }
}
