//! What is chosen on the validation students once training is over: the width of the factors, the
//! personal model's parameters, and the scale of choice probabilities.

use super::holdout::{Holdout, row_ndcg, row_ndcgs, with_lists};
use super::mean::Mean;
use crate::cohort::{Choice, split_first_place};
use crate::kernels::{ABSENT, softmax};
use crate::model::{PersonalParams, RankingModel};

/// A loss in NDCG below this share is far inside the noise of any validation set.
pub const NEGLIGIBLE: f64 = 0.002;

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

/// A model's NDCG@10; `None` without validation students.
pub fn rate_model(model: &RankingModel, holdout: &Holdout) -> Option<f64> {
    holdout.mean_of(&block_ndcgs(model, holdout))
}

/// Each student's NDCG@10, by block. A block that cannot be scored has 0 for everyone.
fn block_ndcgs(model: &RankingModel, holdout: &Holdout) -> Vec<Vec<f64>> {
    holdout.by_block(|students, lists, metrics, _| match model.score_all(students) {
        Ok(scores) => row_ndcgs(metrics, scores.view(), lists),
        Err(_) => vec![0.0; lists.len()],
    })
}

/// Whether a cut model [`trails`] its whole weights, which gave the students these `ndcgs`.
pub fn loses_quality(cut: &RankingModel, ndcgs: &[f64], holdout: &Holdout) -> bool {
    trails(&block_ndcgs(cut, holdout).concat(), ndcgs, NEGLIGIBLE)
}

/// Whether the students' NDCGs under a `cheaper` model are lower than `ndcgs`, by more than this
/// `share` and than a standard error.
pub fn trails(cheaper: &[f64], ndcgs: &[f64], share: f64) -> bool {
    let loss = Mean::lead(ndcgs, cheaper);
    loss.lower_bound(1.0) > 0.0
        && loss.lower_bound(0.0) > share * ndcgs.iter().sum::<f64>() / ndcgs.len() as f64
}

/// Each of the [`widths`], with its NDCG@10 by dot product; none without validation students.
pub fn rate_widths(model: &RankingModel, holdout: &Holdout) -> Vec<(usize, f64)> {
    let widths = widths(model.parameters.factors.dimensions());
    let means = holdout.means(|students, lists, metrics, buffer| {
        let mut sums = vec![0.0; widths.len()];
        holdout.each_group(students, lists, |group, students, lists| {
            let mut sums = sums.iter_mut();
            model.for_each_width((students, &group.colleges), &widths, buffer, |scores| {
                *sums.next().expect("one for each width") +=
                    row_ndcgs(metrics, scores, lists).iter().sum::<f64>();
            });
        });
        sums
    });
    widths.into_iter().zip(means).collect()
}

/// The values of γ and κ that are tried.
const PROFILE_WEIGHTS: [f32; 6] = [0.0, 0.2, 0.4, 0.6, 0.8, 1.0];
const PRIOR_LISTS: [f32; 5] = [1.0, 4.0, 16.0, 100.0, 10_000.0];

/// The parameters that complete the validation students' lists best, given their first choices.
pub fn choose_personal_params(model: &RankingModel, holdout: &Holdout) -> Option<PersonalParams> {
    let grid =
        PROFILE_WEIGHTS.map(|profile| PRIOR_LISTS.map(|prior| PersonalParams { profile, prior }));
    let grid = grid.as_flattened();
    let means = holdout.head().means(|students, lists, metrics, _| {
        let mut sums = vec![0.0; grid.len()];
        let Ok(scores) = model.score_all(students) else { return sums };
        let lists = with_lists(scores.view(), lists).map(|x| (x.0, split_first_place(x.1)));
        for (row, (first, rest)) in lists.filter(|(_, (_, rest))| !rest.is_empty()) {
            let mut completion = model.personal.begin(row, first);
            for (sum, &params) in sums.iter_mut().zip(grid) {
                *sum += row_ndcg(metrics, completion.chances(params), rest);
            }
        }
        sums
    });
    let rated = means.into_iter().zip(grid).filter(|&(ndcg, _)| ndcg > 0.0);
    rated.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, &params)| params)
}

/// The log of the chance of a list under `logits`, which are used up, for each of its choices. Each
/// is made among the colleges that are not listed before it.
fn list_likelihood(logits: &mut [f32], list: &[Choice]) -> f64 {
    let take = |x: &Choice| (x.place, f64::from(std::mem::replace(&mut logits[x.college], ABSENT)));
    let listed = Vec::from_iter(list.iter().map(take));
    let (mut rivals, mut sum) = (f64::from(softmax(logits)), 0.0);
    for tie in listed.chunk_by(|a, b| a.0 == b.0).rev() {
        for &(_, logit) in tie {
            rivals = rivals.max(logit) + (-(rivals - logit).abs()).exp().ln_1p();
        }
        sum += tie.iter().map(|choice| choice.1 - rivals).sum::<f64>();
    }
    sum / list.len() as f64
}

/// The τ under which softmax(τ r) gives the validation students' lists the most chance. Very few
/// lists move it only a little from 1.
pub fn choose_scale(model: &RankingModel, holdout: &Holdout) -> Option<f32> {
    let holdout = holdout.head();
    let best = |powers: Vec<f32>| {
        let fits = holdout.means(|students, lists, _, buffer| {
            let mut sums = vec![0.0; powers.len()];
            let Ok(scores) = model.score_all(students) else { return sums };
            for (row, list) in with_lists(scores.view(), lists) {
                for (sum, factor) in sums.iter_mut().zip(powers.iter().map(|x| x.exp2())) {
                    let scaled = buffer.slice(row.len());
                    scaled.iter_mut().zip(row).for_each(|(out, score)| *out = factor * score);
                    *sum += list_likelihood(scaled, list);
                }
            }
            sums
        });
        let with_prior = |x: &(f64, f32)| x.0 - 0.1 * f64::from(x.1).powi(2) / holdout.len() as f64;
        let rated = fits.into_iter().zip(powers);
        rated.max_by(|a, b| with_prior(a).total_cmp(&with_prior(b))).map(|x| x.1)
    };
    // The fit has one peak, so a coarse search finds its neighbourhood.
    let coarse = best((-2..=5).map(|power| power as f32).collect())?;
    best((-5..=5).map(|step| coarse + step as f32 / 8.0).collect()).map(f32::exp2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::list_of;

    #[test]
    fn the_chance_of_a_list_matches_a_hand_calculation() {
        let mut logits = [4f32, 3.0, 2.0, 1.0, 0.0].map(f32::ln);
        let found = list_likelihood(&mut logits, &list_of([(1, 0), (0, 1), (3, 1)]));
        assert!((3.0 * found - (0.3f64 * (4.0 / 7.0) * (1.0 / 7.0)).ln()).abs() < 1e-6);
    }
}
