//! How far the personal model should trust the profile and the choices.

use super::holdout::{Holdout, row_ndcg};
use crate::cohort::split_first_place;
use crate::model::{Model, PersonalParams};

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
