//! Puts popularity in the place of a model that shows no sign of being better.

use std::num::NonZeroU32;

use super::epochs::Trained;
use super::popularity::{Method, popularity_weights};
use super::{checkpoint::Epoch, training::Training, training_set::TrainingSet};
use crate::cohort::{Fold, Members};
use crate::evaluate::{Holdout, Mean, profile_effect};
use crate::{error::Result, index::PeriodIndex};

/// How many standard errors count as evidence, and by how many a kept model may trail popularity.
const EVIDENCE: f64 = 2.5;
const MAX_LAG: f64 = 1.0;
/// Popularity knows nothing of a new college, so it is no candidate above this share of new ones.
const MAX_NEW_COLLEGES: f64 = 0.1;
/// Fewer held-out students could show no lead, however good the model.
const MIN_STUDENTS: u64 = 30;
/// The most epochs of the model that is trained on half of the sample.
const CHECK_EPOCHS: NonZeroU32 = NonZeroU32::new(5).expect("above 0");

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
        let mut lead = Mean::lead(&holdout.ndcgs(&trained.weights), &holdout.ndcgs(&weights));
        if lead.count >= MIN_STUDENTS && lead.lower_bound(EVIDENCE) > 0.0 {
            return Ok(trained);
        }
        let mut effect = profile_effect(holdout, &trained.weights, &weights);
        if let Some((more_lead, more_effect)) = self.on_training_students(&trained, data)? {
            lead += more_lead;
            effect += more_effect;
        }
        let profiles_help = effect.lower_bound(EVIDENCE) > 0.0 && lead.lower_bound(-MAX_LAG) >= 0.0;
        if lead.count < MIN_STUDENTS || lead.lower_bound(EVIDENCE) > 0.0 || profiles_help {
            return Ok(trained);
        }
        self.monitor.warn(
            "held-out students give no sign that a trained model beats popularity, so everyone gets \
             that order; to publish a trained model all the same, name a `train.loss`",
        );
        let epoch = Epoch { validation_ndcg: holdout.ndcg(&weights), ..Epoch::default() };
        trained.history.insert(0, epoch);
        trained.summary.method = Method::Popularity { named_l2: None };
        trained.summary.best_epoch = 0;
        Ok(Trained { weights, ..trained })
    }

    fn may_fall_back(&self, holdout: &Holdout) -> bool {
        let latest = &self.cohort.colleges[PeriodIndex::LATEST].ids;
        let known = holdout.colleges.ids.positions_of::<u32>(&latest.array);
        let new = known.iter().filter(|known| known.is_none()).count() as f64 / known.len() as f64;
        self.spec.options.l2.is_none() && !holdout.is_empty() && new <= MAX_NEW_COLLEGES
    }

    /// More evidence, where the validation students leave it open: the lead and the profiles'
    /// effect on half of a sample of the training students, under a model of the other half.
    fn on_training_students(
        &self,
        like: &Trained,
        all: &TrainingSet,
    ) -> Result<Option<(Mean, Mean)>> {
        let sample = self.sample(all)?;
        let [first, second] =
            [0, 1].map(|index| sample.with(Members::Only(Fold { index, count: 2 })));
        let data = TrainingSet::of_lists(first, self.spec.pairs, self.spec.seed)?;
        let others = Holdout::of_any(&second, self.spec.gain_levels)?;
        if data.stats.pairs == 0 || others.is_empty() {
            return Ok(None);
        }
        let options = like.summary.settled(&self.spec.options).within(CHECK_EPOCHS);
        let fit = self.trial_trainer(&data).fit(&options)?;
        let both = fit.ok().zip(popularity_weights(self.cohort, &data.stats));
        Ok(both.map(|(Trained { weights, .. }, popularity)| {
            let lead = Mean::lead(&others.ndcgs(&weights), &others.ndcgs(&popularity));
            (lead, profile_effect(&others, &weights, &popularity))
        }))
    }
}
