//! How few dimensions of the factors cost no validation quality.

use super::holdout::{Holdout, summed_ndcg};
use crate::model::Model;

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
pub fn rate_widths(model: &Model, holdout: &Holdout) -> Vec<(usize, f64)> {
    let rank = model.parameters.factors.dimensions();
    let steps = (0..).flat_map(|power| [2 << power, 3 << power]);
    let mut widths: Vec<_> = [1].into_iter().chain(steps).take_while(|&d| d < rank).collect();
    widths.push(rank);
    let means = holdout.means(|students, lists, metrics, buffer| {
        let mut sums = Vec::new();
        model.for_each_width(students, &widths, buffer, |x| {
            sums.push(summed_ndcg(metrics, x, lists))
        });
        sums
    });
    widths.into_iter().zip(means).collect()
}
