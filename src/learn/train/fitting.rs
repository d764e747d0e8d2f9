//! Trains on a cohort: with the given settings, or with the best that a race or a search finds.

use super::epochs::{Trained, Trainer};
use super::tune::{Trial, search};
use super::{options::Mode, options::TrainOptions, popularity::Method, race::RaceTrial};
use super::{training::Training, training_set::TrainingSet, warm_start::WarmStart};
use crate::error::{Result, bail};
use crate::{cohort::View, evaluate::Holdout, model::Weights, monitor::Event};

impl Training<'_> {
    fn report(&self, what: String, ndcg: Option<f64>) {
        let ndcg = ndcg.map(|ndcg| format!(", validation ndcg@10 {ndcg:.4}"));
        self.monitor.emit(Event::Note(&(what + &ndcg.unwrap_or_default())));
        self.monitor.advance(self.spec.options.epochs.get() as usize);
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
        let (trained, trials) =
            self.fit_with(data, start, &|x| holdout.ndcg(x), || self.race(data, &holdout))?;
        let has_raced = self.spec.options.is_auto() && start.is_none();
        Ok((if has_raced { self.or_popularity(trained, data, &holdout)? } else { trained }, trials))
    }

    /// Trains once. `validate` rates each epoch, and `race` is run if the loss is left open.
    pub(super) fn fit_with(
        &self,
        data: &TrainingSet,
        start: Option<(&str, &WarmStart)>,
        validate: &dyn Fn(&Weights) -> Option<f64>,
        race: impl FnOnce() -> Result<(TrainOptions, Vec<RaceTrial>)>,
    ) -> Result<(Trained, Vec<RaceTrial>)> {
        let given = &self.spec.options;
        let (options, trials) = match start.and_then(|start| start.1.method) {
            Some(Method::Descent { loss, l2 }) => (given.with_choice(loss, l2), Vec::new()),
            _ if given.is_auto() && start.is_none() => race()?,
            _ => (given.clone(), Vec::new()),
        };
        let name = start.map_or("cold".into(), |x| format!("from-{}", x.0));

        let trainer = Trainer { start: start.map(|x| x.1), ..self.trainer(&name, data, validate) };
        let trained = trainer.fit_watched(&options, |epoch| {
            let loss = epoch.loss.map_or("the published model".into(), |x| format!("loss {x:.4}"));
            self.report(format!("epoch {}: {loss}", epoch.number), epoch.validation_ndcg);
            true
        })??;
        Ok((trained, trials))
    }

    /// Every trial, and the winner. Each starts cold, since a common start would hide their
    /// differences.
    pub fn tune(&self, data: &TrainingSet) -> Result<(Vec<Trial>, Trained)> {
        let holdout = Holdout::of(&View::all(self.cohort), self.spec.gain_levels)?;
        if holdout.is_empty() || self.spec.options.mode == Mode::Reference {
            bail!(
                "--tune needs validation students with lists, and a `train.mode` other than \
                 \"reference\"; check [split] and [train]"
            );
        }
        self.tune_with(data, &|weights| holdout.ndcg(weights))
    }

    pub(super) fn tune_with(
        &self,
        data: &TrainingSet,
        validate: &dyn Fn(&Weights) -> Option<f64>,
    ) -> Result<(Vec<Trial>, Trained)> {
        search(&self.trainer("cold", data, validate), &self.spec.options, &|trial| {
            let Trial { loss, learning_rate: rate, l2, epochs, .. } = trial;
            let what = format!("tried {}, rate {rate}, l2 {l2} for {epochs} epochs", loss.name());
            self.report(what, trial.validation_ndcg);
        })
    }
}
