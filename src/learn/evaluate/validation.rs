//! A finished model beside popularity, on the validation students.

use serde::{Deserialize, Serialize};

use super::holdout::{Holdout, row_ndcg};
use crate::{error::Result, kernels::ABSENT, model::Parameters};

/// By NDCG@10.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ValidationScore {
    pub ndcg: f64,
    pub popularity: f64,
    /// The standard error of the difference between the two.
    pub standard_error: f64,
}

/// `popularity` is that of the holdout's colleges. `None` without students.
pub fn validate(
    parameters: &Parameters,
    holdout: &Holdout,
    popularity: &[f32],
) -> Result<Option<ValidationScore>> {
    let model = parameters.for_colleges(&holdout.colleges)?;
    let means = holdout.means(|students, lists, metrics, _| {
        let mut sums = vec![0.0; 4];
        let mut add = |row: &mut [f32], list| {
            let ours = row_ndcg(metrics, row, list);
            let open = row.iter_mut().zip(popularity).filter(|x| *x.0 != ABSENT);
            open.for_each(|(score, &total)| *score = total);
            let theirs = row_ndcg(metrics, row, list);
            let values = [ours, theirs, (ours - theirs).powi(2), 1.0];
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
        };
        // A student who is too large to score is left out, and the rest of the block is not.
        let alone = |row| Some((row, model.score_all(&students.select(&[row])).ok()?));
        let blocks = model.score_all(students).map(|scores| vec![(0, scores)]);
        for (first, mut scores) in
            blocks.unwrap_or_else(|_| (0..lists.len()).filter_map(alone).collect())
        {
            for (at, row) in (first..).zip(scores.outer_iter_mut()) {
                add(row.into_slice().expect("row-major"), &lists[at]);
            }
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
