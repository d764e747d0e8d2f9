//! How few dimensions of the factors cost no validation quality.

use faer::Accum::Add;
use ndarray::Array2;

use super::holdout::{Holdout, summed_ndcg};
use crate::kernels::{multiply, view, view_mut};
use crate::model::Factors;

/// A loss in NDCG below this share is far inside the noise of any validation set.
const NEGLIGIBLE: f64 = 0.002;

/// The least width from which on every wider one keeps the quality of the full rank, so that one
/// lucky narrow width is not chosen.
pub fn narrowest(rated: &[(usize, f64)]) -> Option<usize> {
    let full = rated.last()?.1;
    let too_narrow = rated.iter().rposition(|&(_, ndcg)| ndcg < full * (1.0 - NEGLIGIBLE));
    Some(rated[too_narrow.map_or(0, |step| step + 1)].0)
}

/// Some widths up to the full rank, each with its NDCG@10; none without validation students.
pub fn rate_widths(
    factors: &Factors,
    pair_weights: &Array2<f32>,
    holdout: &Holdout,
) -> Vec<(usize, f64)> {
    let rank = factors.dimensions();
    let steps = (0..).flat_map(|power| [2 << power, 3 << power]);
    let mut widths: Vec<_> = [1].into_iter().chain(steps).take_while(|&d| d < rank).collect();
    widths.push(rank);

    let colleges = holdout.market.colleges.rows.mapped(factors.college_map.view());
    let figures = holdout.means(|students, lists, judge, buffer| {
        let embeddings = students.rows.mapped(factors.student_map.view());
        let mut scores = buffer.matrix(students.len(), colleges.nrows());
        scores.fill(0.0);
        holdout.market.meet_block((students, 0), pair_weights.view(), scores.view_mut());
        let mut done = 0;
        let each = widths.iter().map(|&width| {
            let [left, right] =
                [&embeddings, &colleges].map(|x| view(x.view()).subcols(done, width - done));
            multiply(view_mut(scores.view_mut()), Add, left, right.transpose());
            done = width;
            summed_ndcg(judge, scores.view(), lists)
        });
        each.collect()
    });
    widths.into_iter().zip(figures).collect()
}
