//! What is chosen on the validation students once training is over: the width of the factors, the
//! personal model's parameters, and the scale of choice probabilities.

use super::holdout::{Holdout, row_ndcg, summed_ndcg};
use crate::model::{Model, PersonalParams};
use crate::{cohort::split_first_place, kernels::softmax};

/// A loss in NDCG below this share is far inside the noise of any validation set.
const NEGLIGIBLE: f64 = 0.002;

/// The least width from which on every wider one keeps the quality of the full rank, so that one
/// lucky narrow width is not chosen.
pub fn narrowest(rated: &[(usize, f64)]) -> Option<usize> {
    let full = rated.last()?.1;
    let too_narrow = rated.iter().rposition(|&(_, ndcg)| ndcg < full * (1.0 - NEGLIGIBLE));
    Some(rated[too_narrow.map_or(0, |step| step + 1)].0)
}

/// The least width that is about as good as any. By cosine, a wider model is not always better.
pub fn narrowest_of_best(rated: &[(usize, f64)]) -> Option<usize> {
    let best = rated.iter().map(|width| width.1).reduce(f64::max)?;
    rated.iter().find(|width| width.1 >= best * (1.0 - NEGLIGIBLE)).map(|width| width.0)
}

/// The widths that are tried, up to the full `rank`.
pub fn widths(rank: usize) -> Vec<usize> {
    let steps = (0..).flat_map(|power| [2 << power, 3 << power]);
    [1].into_iter().chain(steps).take_while(|&width| width < rank).chain([rank]).collect()
}

/// A model's NDCG@10; none without validation students.
pub fn rate_model(model: &Model, holdout: &Holdout) -> Option<f64> {
    let means = holdout.means(|students, lists, metrics, _| {
        vec![model.score_all(students).map_or(0.0, |x| summed_ndcg(metrics, x.view(), lists))]
    });
    means.first().copied()
}

/// Each of the [`widths`], with its NDCG@10 by dot product; none without validation students.
pub fn rate_widths(model: &Model, holdout: &Holdout) -> Vec<(usize, f64)> {
    let widths = widths(model.parameters.factors.dimensions());
    let means = holdout.means(|students, lists, metrics, buffer| {
        let mut sums = Vec::new();
        model.for_each_width(students, &widths, buffer, |x| {
            sums.push(summed_ndcg(metrics, x, lists))
        });
        sums
    });
    widths.into_iter().zip(means).collect()
}

/// The values of γ and κ that are tried.
const PROFILE_WEIGHTS: [f32; 6] = [0.0, 0.2, 0.4, 0.6, 0.8, 1.0];
const PRIOR_LISTS: [f32; 5] = [1.0, 4.0, 16.0, 100.0, 10_000.0];

/// The parameters that complete the validation students' lists best, given their first choices.
pub fn choose_personal_params(model: &Model, holdout: &Holdout) -> Option<PersonalParams> {
    let grid =
        PROFILE_WEIGHTS.map(|profile| PRIOR_LISTS.map(|prior| PersonalParams { profile, prior }));
    let grid = grid.as_flattened();
    let means = holdout.head().means(|students, lists, metrics, _| {
        let mut sums = vec![0.0; grid.len()];
        let Ok(scores) = model.score_all(students) else { return sums };
        let lists = scores.outer_iter().zip(lists.iter().map(split_first_place));
        for (row, (first, rest)) in lists.filter(|(_, (_, rest))| !rest.is_empty()) {
            let mut completion = model.personal.begin(row.to_slice().expect("row-major"), first);
            for (sum, &params) in sums.iter_mut().zip(grid) {
                *sum += row_ndcg(metrics, completion.chances(params), rest);
            }
        }
        sums
    });
    let rated = means.into_iter().zip(grid).filter(|&(ndcg, _)| ndcg > 0.0);
    rated.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, &params)| params)
}

/// The τ under which softmax(τ r) gives the validation students' first choices the most chance.
pub fn choose_inverse_temperature(model: &Model, holdout: &Holdout) -> Option<f32> {
    let grid: Vec<_> = (-24..=40).map(|step| (step as f32 / 8.0).exp2()).collect();
    let fits = holdout.head().means(|students, lists, _, buffer| {
        let mut sums = vec![0.0; grid.len()];
        let Ok(scores) = model.score_all(students) else { return sums };
        for (row, list) in scores.outer_iter().zip(lists.iter()) {
            let (row, firsts) = (row.to_slice().expect("row-major"), split_first_place(list).0);
            let chosen = firsts.iter().map(|x| row[x.college]).sum::<f32>() / firsts.len() as f32;
            for (sum, factor) in sums.iter_mut().zip(&grid) {
                let scaled = buffer.slice(row.len());
                scaled.iter_mut().zip(row).for_each(|(out, score)| *out = factor * score);
                *sum += f64::from(factor * chosen - softmax(scaled));
            }
        }
        sums
    });
    fits.into_iter().zip(grid).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}
