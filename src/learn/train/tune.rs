//! Searches the training settings on the validation students.

use super::epochs::{Trained, Trainer, rounded};
use super::{checkpoint::Epoch, options::TrainOptions};
use crate::{error::Result, train::loss::Loss};

/// The factor between neighbouring values of the penalty, or of the rate.
const STEP: f64 = 3.0;
const MAX_STEPS: usize = 6;
/// Where profiles say little, noise can end a walk long before it reaches these penalties. The
/// stronger one leaves little but popularity.
const STRONG_PENALTIES: [f64; 2] = [100.0, 10_000.0];
/// From this epoch on, a trial is dropped if it trails the leader's same epoch by `DROP_SHARE`.
const GRACE_EPOCHS: u32 = 2;
const DROP_SHARE: f64 = 0.01;

#[derive(Debug, Clone, Default)]
pub struct Trial {
    pub loss: Loss,
    pub learning_rate: f64,
    pub l2: f64,
    /// The NDCG of its best epoch; `None` if it diverged.
    pub validation_ndcg: Option<f64>,
    pub epochs: u32,
    pub seconds: f64,
    pub dropped: bool,
    pub chosen: bool,
}

struct Search<'a> {
    trainer: &'a Trainer<'a>,
    on_trial: &'a dyn Fn(&Trial),
    trials: Vec<Trial>,
    /// The best trial so far, by its position in `trials`.
    leader: Option<(usize, TrainOptions, Trained)>,
}

/// Starts from `start` and changes one setting at a time, for as long as that pays.
/// Returns every trial, and the winner's fit.
pub fn search(
    trainer: &Trainer,
    start: &TrainOptions,
    on_trial: &dyn Fn(&Trial),
) -> Result<(Vec<Trial>, Trained)> {
    let mut search = Search { trainer, on_trial, trials: Vec::new(), leader: None };
    let (rate, l2) = trainer.rate_and_l2(start);
    let start = TrainOptions { learning_rate: Some(rate), l2: Some(l2), ..start.clone() };
    for loss in Loss::ALL {
        search.attempt(TrainOptions { loss: Some(loss.into()), ..start.clone() })?;
    }
    if let Some(leader) = search.leader.as_ref().map(|leader| leader.1.clone()) {
        for l2 in STRONG_PENALTIES {
            search.attempt(TrainOptions { l2: Some(l2), ..leader.clone() })?;
        }
    }
    search.walk(|options, factor| {
        options.l2 = options.l2.map(|l2| if l2 > 0.0 { rounded(l2 * factor) } else { 0.1 });
    })?;
    search.walk(|options, factor| {
        options.learning_rate = options.learning_rate.map(|rate| rounded(rate * factor));
    })?;
    let Some((winner, _, fit)) = search.leader else {
        // Every loss diverged; a plain training says so, and what to change.
        return Ok((search.trials, trainer.fit(&start)??));
    };
    search.trials[winner].chosen = true;
    Ok((search.trials, fit))
}

impl Search<'_> {
    /// Moves one of the leader's settings up while that pays, or else down.
    fn walk(&mut self, change: impl Fn(&mut TrainOptions, f64)) -> Result<()> {
        for factor in [STEP, STEP.recip()] {
            let mut steps = 0;
            while let Some((_, leader, _)) = self.leader.as_ref().filter(|_| steps < MAX_STEPS) {
                let mut options = leader.clone();
                change(&mut options, factor);
                if !self.attempt(options)? {
                    break;
                }
                steps += 1;
            }
            if steps > 0 {
                break;
            }
        }
        Ok(())
    }

    /// Trains with these settings, if they are new, and returns whether they are the best so far.
    fn attempt(&mut self, options: TrainOptions) -> Result<bool> {
        let (learning_rate, l2) = self.trainer.rate_and_l2(&options);
        let settings = (options.loss(), learning_rate, l2);
        if self.trials.iter().any(|x| (x.loss, x.learning_rate, x.l2) == settings) {
            return Ok(false);
        }
        let mut trial = Trial { loss: options.loss(), learning_rate, l2, ..Trial::default() };
        let pace = self.leader.as_ref().map_or(&[][..], |leader| &leader.2.history);
        let outcome = self.trainer.fit_watched(&options, |epoch| {
            trial.epochs = epoch.number;
            trial.seconds += epoch.seconds;
            trial.validation_ndcg =
                epoch.validation_ndcg.into_iter().chain(trial.validation_ndcg).reduce(f64::max);
            let bar = best(&pace[..pace.len().min(epoch.number as usize)]);
            let trails = trial.validation_ndcg < bar.map(|bar| bar * (1.0 - DROP_SHARE));
            trial.dropped = trails && epoch.number >= GRACE_EPOCHS;
            !trial.dropped
        })?;
        let is_best = outcome.is_ok() && trial.validation_ndcg > best(pace);
        match outcome {
            Ok(fit) if is_best => self.leader = Some((self.trials.len(), options, fit)),
            Ok(_) => {}
            Err(_diverged) => trial.validation_ndcg = None,
        }
        (self.on_trial)(&trial);
        self.trials.push(trial);
        Ok(is_best)
    }
}

fn best(epochs: &[Epoch]) -> Option<f64> {
    epochs.iter().filter_map(|epoch| epoch.validation_ndcg).reduce(f64::max)
}
