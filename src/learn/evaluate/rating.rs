//! A finished model on some validation students, who need not be those of its own run.

use std::num::NonZeroU32;

use arrow::array::ArrayRef;
use ndarray::{ArrayViewMut2, aview1};

use super::holdout::{Holdout, row_ndcg, with_lists};
use super::{effect::effect_of_scores, mean::Mean};
use crate::cohort::{Choice, Cohort, Lists};
use crate::features::{Encoded, FeatureMapping};
use crate::model::{Parameters, RankingModel, remapped};
use crate::{error::Result, kernels::ABSENT, pairs::level};

pub struct Rating {
    /// The model, put to the holdout's colleges.
    model: RankingModel,
    pub(super) holdout: Holdout,
}

impl Rating {
    /// Rates a model on a cohort's validation students, whose columns it encodes in its own way.
    pub fn on_cohort(model: &RankingModel, cohort: &Cohort, levels: NonZeroU32) -> Result<Self> {
        let holdout = Holdout::under(cohort, levels, model.encoders())?;
        // The pair features are this cohort's, so the model's weights are put in their order.
        let columns = FeatureMapping::between(model.encoders(), &cohort.encoders).pairs;
        let rows = Vec::from_iter((0..model.encoders().students.width()).map(Some));
        let pair_weights = remapped(&model.parameters.pair_weights, [&rows, &columns]);
        let parameters = Parameters { pair_weights, ..model.parameters.clone() };
        Ok(Self { model: parameters.for_colleges(&holdout.colleges)?, holdout })
    }

    /// Rates a model on the ids, the students and the lists of some shards of the model's own run.
    pub fn on_shards(
        model: RankingModel,
        shards: &[(ArrayRef, Encoded, Lists)],
        levels: NonZeroU32,
    ) -> Self {
        let mut holdout = Holdout::empty(model.colleges.clone(), levels);
        shards.iter().for_each(|(ids, students, lists)| holdout.add(ids, students, lists));
        Self { model, holdout }
    }

    /// Each student's NDCG@10; NaN for one who cannot be scored.
    pub fn ndcgs(&self) -> Vec<f64> {
        let blocks = self.holdout.by_block(|students, lists, metrics, buffer| {
            let mut scores = buffer.matrix(students.len(), self.holdout.colleges.set.len());
            score_each(&self.model, students, scores.view_mut());
            let ndcg = |(row, list): (&[f32], &[Choice])| match row[list[0].college] == ABSENT {
                true => f64::NAN,
                false => row_ndcg(metrics, row, list),
            };
            with_lists(scores.view(), lists).map(ndcg).collect()
        });
        blocks.concat()
    }

    /// The NDCG@10 of one student, who need not be in the holdout.
    pub(super) fn ndcg_of(&self, student: &Encoded, list: &[Choice]) -> f64 {
        self.model.score_all(student).map_or(f64::NAN, |scores| {
            row_ndcg(&mut self.holdout.metrics.clone(), scores.as_slice().expect("row-major"), list)
        })
    }

    /// How much better each student's profile fits their own list than it fits the other students'
    /// lists. Its true mean is 0 if the lists were dealt out at random.
    pub fn profile_effect(&self) -> Mean {
        let mut shares = vec![0.0; self.holdout.colleges.set.len()];
        for student in self.holdout.students() {
            let gain = |choice: &Choice| level(choice.place, self.holdout.levels) as f32;
            let total: f32 = student.list.iter().map(gain).sum();
            student.list.iter().for_each(|choice| shares[choice.college] += gain(choice) / total);
        }
        let logs = Vec::from_iter(shares.into_iter().map(f32::ln));
        effect_of_scores(
            &self.holdout,
            |students, scores| score_each(&self.model, students, scores),
            |_, mut scores| scores.assign(&aview1(&logs)),
        )
    }
}

/// Fills `scores`. A student whose numbers are too large to score gets [`ABSENT`] throughout, and
/// the rest of the block is still scored.
pub(super) fn score_each(model: &RankingModel, students: &Encoded, mut scores: ArrayViewMut2<f32>) {
    if let Ok(all) = model.score_all(students) {
        return scores.assign(&all);
    }
    for (row, mut scores) in scores.outer_iter_mut().enumerate() {
        match model.score_all(&students.select(&[row])) {
            Ok(alone) => scores.assign(&alone.row(0)),
            Err(_) => scores.fill(ABSENT),
        }
    }
}
