//! A finished model beside popularity, on the validation students.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::holdout::{Holdout, ndcg};
use crate::error::Result;
use crate::kernels::ABSENT;
use crate::model::{Similarity, embed};
use crate::score::Scorer;

/// By NDCG@10.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Rating {
    pub ndcg: f64,
    pub popularity: f64,
    /// Of the difference between the two.
    pub standard_error: f64,
}

/// `maps` are the students', the colleges' and the pair weights. `None` without students.
pub fn rate(
    holdout: &Holdout,
    maps: [&Array2<f32>; 3],
    similarity: Similarity,
    popularity: &[f32],
) -> Result<Option<Rating>> {
    let ([student_map, college_map, pair_weights], market) = (maps, holdout.market);
    let college_embeddings = &embed(&market.colleges.rows, college_map, similarity)?;
    let scorer = Scorer { market, college_embeddings, student_map, pair_weights, similarity };
    let means = holdout.means(|students, lists, judge, _| {
        let mut sums = vec![0.0; 3];
        // A student who is too large to score counts as ranked badly.
        let Ok(mut scores) = scorer.scores(students) else { return sums };
        for (row, list) in scores.outer_iter_mut().zip(lists.iter()) {
            let row = row.into_slice().expect("row-major");
            let ours = ndcg(judge, row, list);
            row.iter_mut()
                .zip(popularity)
                .filter(|x| *x.0 != ABSENT)
                .for_each(|(score, &total)| *score = total);
            let theirs = ndcg(judge, row, list);
            sums.iter_mut()
                .zip([ours, theirs, (ours - theirs).powi(2)])
                .for_each(|(sum, x)| *sum += x);
        }
        sums
    });
    let [ndcg, popularity, square] = means[..] else { return Ok(None) };
    let variance = (square - (ndcg - popularity).powi(2)).max(0.0);
    Ok(Some(Rating { ndcg, popularity, standard_error: (variance / holdout.len() as f64).sqrt() }))
}
