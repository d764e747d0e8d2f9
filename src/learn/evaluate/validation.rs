//! A finished model beside popularity, on the validation students.

use serde::{Deserialize, Serialize};

use super::holdout::{Holdout, row_ndcg};
use super::rating::score_each;
use crate::{error::Result, kernels::ABSENT, model::Parameters};

/// The NDCG@10 of a model, and of the popularity baseline.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ValidationScore {
    pub ndcg: f64,
    pub popularity: f64,
    /// The standard error of the difference between the two.
    pub standard_error: f64,
}

/// `popularity` has a score for each of the holdout's colleges. A student whose numbers are too
/// large to score is left out, and an empty holdout gives `None`.
pub fn validate(
    parameters: &Parameters,
    holdout: &Holdout,
    popularity: &[f32],
) -> Result<Option<ValidationScore>> {
    let model = parameters.for_colleges(&holdout.colleges)?;
    let means = holdout.means(|students, lists, metrics, buffer| {
        let mut sums = vec![0.0; 4];
        let mut scores = buffer.matrix(students.len(), holdout.colleges.set.len());
        score_each(&model, students, scores.view_mut());
        for (row, list) in scores.outer_iter_mut().zip(lists.iter()) {
            let row = row.into_slice().expect("row-major");
            if row.iter().all(|&score| score == ABSENT) {
                continue;
            }
            let ours = row_ndcg(metrics, row, list);
            let open = row.iter_mut().zip(popularity).filter(|x| *x.0 != ABSENT);
            open.for_each(|(score, &total)| *score = total);
            let theirs = row_ndcg(metrics, row, list);
            let values = [ours, theirs, (ours - theirs).powi(2), 1.0];
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
        }
        sums
    });
    let [ndcg, popularity, square, scored] = means[..] else { return Ok(None) };
    let scored = scored.max(1.0 / holdout.len() as f64);
    let [ndcg, popularity, square] = [ndcg, popularity, square].map(|mean| mean / scored);
    let variance =
        (square - (ndcg - popularity).powi(2)).max(0.0) / (scored * holdout.len() as f64);
    Ok(Some(ValidationScore { ndcg, popularity, standard_error: variance.sqrt() }))
}
