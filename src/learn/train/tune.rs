//! Searches the training settings on the validation students.

use super::epochs::{Trained, Trainer, rounded};
use super::{checkpoint::Epoch, options::TrainOptions, race::RaceTrial, race::sure_lead};
use crate::{error::Result, model::Weights, train::loss::Loss};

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

pub struct Tuned {
    pub trials: Vec<Trial>,
    pub winner: Trained,
    /// The trials of the race whose winner the search began at.
    pub race: Vec<RaceTrial>,
}

struct Search<'a> {
    trainer: &'a Trainer<'a>,
    on_trial: &'a dyn Fn(&Trial),
    trials: Vec<Trial>,
    /// The best trial so far, by its position in `trials`.
    leader: (usize, TrainOptions, Trained),
}

/// Starts from the settings `start` and changes one at a time, for as long as that pays. The model
/// `first` is the first trial, and gives way only to a lead that is beyond the noise of the validation
/// students' `ndcgs`. Returns every trial, and the winner's fit.
pub fn search(
    trainer: &Trainer,
    start: TrainOptions,
    first: Trained,
    ndcgs: &dyn Fn(&Weights) -> Vec<f64>,
    on_trial: &dyn Fn(&Trial),
) -> Result<(Vec<Trial>, Trained)> {
    let ((loss, l2), history) = (first.summary.method.settings(), &first.history);
    let (learning_rate, epochs) = (first.summary.learning_rate, first.summary.epochs);
    let validation_ndcg = history
        .iter()
        .find(|x| x.number == first.summary.best_epoch)
        .and_then(|x| x.validation_ndcg);
    let seconds = history.iter().map(|epoch| epoch.seconds).sum();
    let trial =
        Trial { loss, learning_rate, l2, validation_ndcg, epochs, seconds, ..Trial::default() };
    on_trial(&trial);
    let mut search = Search {
        trainer,
        on_trial,
        trials: vec![trial],
        leader: (0, start.clone(), first.clone()),
    };
    for loss in Loss::ALL {
        search.attempt(TrainOptions { loss: Some(loss.into()), ..start.clone() })?;
    }
    let leader = search.leader.1.clone();
    for l2 in STRONG_PENALTIES {
        search.attempt(TrainOptions { l2: Some(l2), ..leader.clone() })?;
    }
    search.walk(|options, factor| {
        options.l2 = options.l2.map(|l2| if l2 > 0.0 { rounded(l2 * factor) } else { 0.1 });
    })?;
    search.walk(|options, factor| {
        options.learning_rate = options.learning_rate.map(|rate| rounded(rate * factor));
    })?;
    let (best, _, fit) = search.leader;
    let lead =
        sure_lead((search.trials[best].l2, &ndcgs(&fit.weights)), (l2, &ndcgs(&first.weights)));
    let (winner, fit) = if lead > 0.0 { (best, fit) } else { (0, first) };
    search.trials[winner].chosen = true;
    Ok((search.trials, fit))
}

impl Search<'_> {
    /// Moves one of the leader's settings up while that pays, or else down.
    fn walk(&mut self, change: impl Fn(&mut TrainOptions, f64)) -> Result<()> {
        for factor in [STEP, STEP.recip()] {
            let mut steps = 0;
            while steps < MAX_STEPS {
                let mut options = self.leader.1.clone();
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
        let pace = &self.leader.2.history;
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
            Ok(fit) if is_best => self.leader = (self.trials.len(), options, fit),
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
