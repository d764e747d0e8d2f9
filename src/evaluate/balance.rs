//! How far the personal model should trust the profile and the choices.

use super::holdout::{Holdout, ndcg};
use crate::model::{Balance, Personal, first_and_rest};
use crate::score::Scorer;

const PROFILE_WEIGHTS: [f32; 6] = [0.0, 0.2, 0.4, 0.6, 0.8, 1.0];
const PRIOR_LISTS: [f32; 5] = [1.0, 4.0, 16.0, 100.0, 10_000.0];

/// The balance that completes the validation students' lists best, given their first choices.
pub fn choose_balance(personal: &Personal, scorer: &Scorer, holdout: &Holdout) -> Option<Balance> {
    let grid = PROFILE_WEIGHTS.map(|profile| PRIOR_LISTS.map(|prior| Balance { profile, prior }));
    let grid = grid.as_flattened();
    let figures = holdout.head().means(|students, lists, judge, _| {
        let mut sums = vec![0.0; grid.len()];
        let scores = scorer.scores(students).expect("the same students were embedded before");
        for (row, list) in scores.outer_iter().zip(lists.iter()) {
            let Some((first, rest)) = first_and_rest(list) else {
                continue;
            };
            let mut completion = personal.begin(row.to_slice().expect("row-major"), &first);
            for (sum, &balance) in sums.iter_mut().zip(grid) {
                *sum += ndcg(judge, completion.chances(balance), rest);
            }
        }
        sums
    });
    let rated = figures.into_iter().zip(grid).filter(|&(ndcg, _)| ndcg > 0.0);
    rated.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, &balance)| balance)
}
