//! Puts popularity in the place of a model that shows no sign of being better.

use std::ops::ControlFlow;

use super::epochs::{Trained, Trainer};
use super::popularity::{POPULARITY_L2, popularity_weights};
use super::race::lead;
use super::{checkpoint::Epoch, loss::Loss, training::Training, training_set::TrainingSet};
use crate::cohort::{Fold, Members};
use crate::evaluate::{Holdout, Mean, profile_effect};
use crate::{error::Result, index::PeriodIndex};

/// In standard errors: what counts as evidence, and how far a model may trail popularity and stay.
const EVIDENCE: f64 = 2.5;
const MAX_LAG: f64 = 1.0;
/// Popularity knows nothing of a new college, so it is no candidate where more of them are new.
const MAX_NEW_COLLEGES: f64 = 0.1;
/// Fewer held-out students could show no lead, however good the model.
const MIN_STUDENTS: u64 = 30;
/// The most epochs of the model that is trained on half of the sample.
const CHECK_EPOCHS: u32 = 5;

impl Training<'_> {
    /// A model stays if it clearly leads popularity, or if the profiles clearly matter and it does
    /// not trail.
    pub(super) fn or_popularity(
        &self,
        mut trained: Trained,
        data: &TrainingSet,
        holdout: &Holdout,
    ) -> Result<Trained> {
        let weights =
            self.may_fall_back(holdout).then(|| popularity_weights(self.cohort, &data.stats));
        let Some(weights) = weights.flatten() else { return Ok(trained) };
        let mut lead = lead(&holdout.ndcgs(&trained.weights), &holdout.ndcgs(&weights));
        if lead.count >= MIN_STUDENTS && lead.less(EVIDENCE) > 0.0 {
            return Ok(trained);
        }
        let mut effect = profile_effect(holdout, &trained.weights, &weights);
        if let Some((more_lead, more_effect)) = self.on_training_students(&trained, data)? {
            lead += more_lead;
            effect += more_effect;
        }
        let profiles_help = effect.less(EVIDENCE) > 0.0 && lead.less(-MAX_LAG) >= 0.0;
        if lead.count < MIN_STUDENTS || lead.less(EVIDENCE) > 0.0 || profiles_help {
            return Ok(trained);
        }
        self.monitor.warn(
            "held-out students give no sign that a trained model beats popularity, so everyone gets \
             that order; to publish a trained model all the same, name a `train.loss`",
        );
        trained
            .history
            .insert(0, Epoch { validation_ndcg: holdout.ndcg(&weights), ..Epoch::default() });
        (trained.summary.loss, trained.summary.l2) = (Loss::PlackettLuce, POPULARITY_L2);
        trained.summary.best_epoch = 0;
        Ok(Trained { weights, ..trained })
    }

    fn may_fall_back(&self, holdout: &Holdout) -> bool {
        let latest = &self.cohort.colleges[PeriodIndex::LATEST].ids;
        let known = holdout.colleges.ids.positions_of::<u32>(&latest.array);
        let new = known.iter().filter(|known| known.is_none()).count() as f64 / known.len() as f64;
        self.spec.options.l2.is_none() && !holdout.is_empty() && new <= MAX_NEW_COLLEGES
    }

    /// More evidence, where the validation students leave it open: the lead and the profiles' effect
    /// on half of a sample of the training students, under a model of the other half.
    fn on_training_students(
        &self,
        like: &Trained,
        all: &TrainingSet,
    ) -> Result<Option<(Mean, Mean)>> {
        let sample = self.sample(all)?;
        let [first, second] =
            [0, 1].map(|index| sample.with(Members::Only(Fold { index, count: 2 })));
        let data = TrainingSet::of_lists(first, self.spec.pairs, self.spec.seed)?;
        let others = Holdout::of_training(&second, self.spec.gain_levels)?;
        if data.stats.pairs == 0 || others.is_empty() {
            return Ok(None);
        }
        let trainer = Trainer { checkpoints: None, ..self.trainer("", &data, &|_| None) };
        let options = like.summary.settled(&self.spec.options);
        let fit = trainer.fit(&options, |epoch| match epoch.number < CHECK_EPOCHS {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        })?;
        let both = fit.ok().zip(popularity_weights(self.cohort, &data.stats));
        Ok(both.map(|(Trained { weights, .. }, popularity)| {
            let lead = lead(&others.ndcgs(&weights), &others.ndcgs(&popularity));
            (lead, profile_effect(&others, &weights, &popularity))
        }))
    }
}
