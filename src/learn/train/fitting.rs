//! Trains on a cohort: with the given settings, or with the best that a race or a search finds.

use super::epochs::{Trained, Trainer, TrainingSummary};
use super::tune::{Trial, Tuned, search};
use super::{options::Mode, options::TrainOptions, popularity::Method, race::RaceTrial};
use super::{training::Training, training_set::TrainingSet, warm_start::WarmStart};
use crate::error::{Result, bail};
use crate::{cohort::View, evaluate::Holdout, model::Weights, monitor::Event};

impl Training<'_> {
    fn report(&self, what: String, ndcg: Option<f64>) {
        let ndcg = ndcg.map(|ndcg| format!(", validation ndcg@10 {ndcg:.4}"));
        self.monitor.emit(Event::Note(&(what + &ndcg.unwrap_or_default())));
    }

    /// Trains once, and stops early on the validation students. A warm start comes with a name, and
    /// keeps its loss and penalty. Also returns the trials of the race, if one was run.
    pub fn fit(
        &self,
        data: &TrainingSet,
        start: Option<(&str, &WarmStart)>,
    ) -> Result<(Trained, Vec<RaceTrial>)> {
        let holdout = Holdout::of(&View::all(self.cohort), self.spec.gain_levels)?;
        if holdout.is_empty() {
            self.monitor.warn("no validation student has a list, so training cannot stop early");
        }
        let validate = &|weights: &_| holdout.ndcg(weights);
        let trainer = self.trainer("cold", data, validate).judged_by(&holdout);
        let (trained, trials) = self.fit_with(&trainer, start, || self.race(data, &holdout))?;
        let has_raced = self.spec.options.is_auto() && start.is_none();
        Ok((if has_raced { self.or_popularity(trained, data, &holdout)? } else { trained }, trials))
    }

    /// Trains once. `race` is run if the loss is left open.
    pub(super) fn fit_with(
        &self,
        trainer: &Trainer,
        start: Option<(&str, &WarmStart)>,
        race: impl FnOnce() -> Result<(TrainOptions, Vec<RaceTrial>)>,
    ) -> Result<(Trained, Vec<RaceTrial>)> {
        let given = &self.spec.options;
        let (options, trials) =
            match start.and_then(|(_, start)| Some((start.method?, start.shortcuts))) {
                Some((Method::Descent { loss, l2 }, shortcuts)) if given.is_auto() => {
                    (given.with_choice(loss, l2).with_shortcuts(shortcuts), Vec::new())
                }
                _ if given.is_auto() && start.is_none() => race()?,
                _ => (given.clone(), Vec::new()),
            };
        let name = start.map(|start| format!("from-{}", start.0));
        let checkpoints =
            trainer.checkpoints.map(|(all, cold)| (all, name.as_deref().unwrap_or(cold)));
        let trainer = Trainer { start: start.map(|x| x.1), checkpoints, ..*trainer };
        let trained = trainer.fit_watched(&options, |epoch| {
            let loss = epoch.loss.map_or("the published model".into(), |x| format!("loss {x:.4}"));
            self.report(format!("epoch {}: {loss}", epoch.number), epoch.validation_ndcg);
            true
        })??;
        Ok((trained, trials))
    }

    /// Trains as [`fit`](Self::fit) does, and then searches for better settings. Each trial starts
    /// cold, since a common start would hide their differences.
    pub fn tune(&self, data: &TrainingSet) -> Result<Tuned> {
        let holdout = Holdout::of(&View::all(self.cohort), self.spec.gain_levels)?;
        if holdout.is_empty() || self.spec.options.mode == Mode::Reference {
            bail!(
                "--tune needs validation students with lists, and a `train.mode` other than \
                 \"reference\"; check [split] and [train]"
            );
        }
        let validate = &|weights: &_| holdout.ndcg(weights);
        let trainer = self.trainer("cold", data, validate).judged_by(&holdout);
        let (mut first, race) = self.fit_with(&trainer, None, || self.race(data, &holdout))?;
        let start = first.summary.clone();
        if self.spec.options.is_auto() {
            first = self.or_popularity(first, data, &holdout)?;
        }
        let (trials, winner) = self.search(&trainer, &start, first, &|x| holdout.ndcgs(x))?;
        Ok(Tuned { trials, winner, race })
    }

    /// Searches from the settings of `start`, for a model that clearly beats `first`.
    pub(super) fn search(
        &self,
        trainer: &Trainer,
        start: &TrainingSummary,
        first: Trained,
        ndcgs: &dyn Fn(&Weights) -> Vec<f64>,
    ) -> Result<(Vec<Trial>, Trained)> {
        search(trainer, start.settled(&self.spec.options), first, ndcgs, &|trial| {
            let Trial { loss, learning_rate: rate, l2, epochs, .. } = trial;
            let what = format!("tried {}, rate {rate}, l2 {l2} for {epochs} epochs", loss.name());
            self.report(what, trial.validation_ndcg);
        })
    }
}
