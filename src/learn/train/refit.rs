//! Trains again on every student, with all that was chosen on the validation students.

use std::num::NonZeroU32;

use super::factorize::factorize_like;
use super::personalize::personal_model;
use super::training_set::TrainingSet;
use super::{epochs::Trainer, options::TrainOptions, training::Training, warm_start::WarmStart};
use crate::model::{Personal, RankingModel};
use crate::{error::Result, evaluate::ListStats};

impl Training<'_> {
    /// A model like `evaluated`, which took `epochs` from a cold start, or began warm if that is
    /// `None`. `data` and `lists` cover every student.
    pub fn refit(
        &self,
        data: &TrainingSet,
        lists: ListStats,
        evaluated: &RankingModel,
        epochs: Option<NonZeroU32>,
    ) -> Result<RankingModel> {
        // A warm start's epochs count from a trained model, so its refit is one more, on everyone.
        let start =
            epochs.is_none().then(|| WarmStart::from_model(evaluated, &self.cohort.encoders));
        let (start, epochs) = (start.transpose()?, epochs.unwrap_or(NonZeroU32::MIN));
        let trainer = Trainer { start: start.as_ref(), ..self.trainer("refit", data, &|_| None) };
        let options = TrainOptions { epochs: Some(epochs), ..self.spec.options.clone() };
        let trained = trainer.fit(&options)??;
        let mut model = factorize_like(self.cohort, trained.weights, evaluated)?;
        let personal = personal_model(self.cohort, &model, lists.co_listing)?;
        model.personal = Personal { params: evaluated.personal.params, ..personal };
        Ok(model)
    }
}
