//! A finished model beside popularity, on the validation students.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::holdout::{Holdout, row_ndcg};
use super::rating::score_each;
use crate::{error::Result, features::Scratch, kernels::ABSENT, model::Parameters};

/// The NDCG@10 of a model, and of the popularity baseline.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ValidationScore {
    pub ndcg: f64,
    pub popularity: f64,
    /// The standard error of the difference between the two.
    pub standard_error: f64,
    /// The NDCG@10 of the embeddings' dot products alone, if the score has pair features too.
    pub embeddings_alone: Option<f64>,
}

/// `popularity` has a score for each of the holdout's colleges. A student whose numbers are too
/// large to score is left out, and an empty holdout gives `None`.
pub fn validate(
    parameters: &Parameters,
    holdout: &Holdout,
    popularity: &[f32],
) -> Result<Option<ValidationScore>> {
    let model = parameters.for_colleges(&holdout.colleges)?;
    let has_pair_features = holdout.colleges.set.pair_width() > 0;
    let means = holdout.means(|students, lists, metrics, buffer| {
        let mut sums = vec![0.0; 5];
        let mut scores = buffer.matrix(students.len(), holdout.colleges.set.len());
        score_each(&model, students, scores.view_mut());
        let embeddings = model.embed(students).ok().filter(|_| has_pair_features);
        let alone = embeddings.map(|embeddings| {
            let mut alone = Array2::zeros(scores.dim());
            model.college_embeddings.project(
                embeddings.view(),
                alone.view_mut(),
                &mut Scratch::default(),
            );
            alone
        });
        for (at, (row, list)) in scores.outer_iter_mut().zip(lists.iter()).enumerate() {
            let row = row.into_slice().expect("row-major");
            if row.iter().all(|&score| score == ABSENT) {
                continue;
            }
            let ours = row_ndcg(metrics, row, list);
            let mut rate = |others: &[f32]| {
                let open = row.iter_mut().zip(others).filter(|x| *x.0 != ABSENT);
                open.for_each(|(score, &other)| *score = other);
                row_ndcg(metrics, row, list)
            };
            let theirs = rate(popularity);
            let alone = alone.as_ref().map(|x| rate(x.row(at).to_slice().expect("row-major")));
            let values = [ours, theirs, (ours - theirs).powi(2), alone.unwrap_or(0.0), 1.0];
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
        }
        sums
    });
    let [ndcg, popularity, square, alone, scored] = means[..] else { return Ok(None) };
    let scored = scored.max(1.0 / holdout.len() as f64);
    let [ndcg, popularity, square, alone] =
        [ndcg, popularity, square, alone].map(|mean| mean / scored);
    let variance =
        (square - (ndcg - popularity).powi(2)).max(0.0) / (scored * holdout.len() as f64);
    let (standard_error, embeddings_alone) = (variance.sqrt(), has_pair_features.then_some(alone));
    Ok(Some(ValidationScore { ndcg, popularity, standard_error, embeddings_alone }))
}
