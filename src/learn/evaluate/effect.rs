//! Whether the profiles tell anything of the validation students' lists.

use ndarray::ArrayViewMut2;

use super::{holdout::Holdout, mean::Mean};
use crate::{cohort::Choice, features::Encoded, kernels::ABSENT, model::Weights, pairs::level};

/// The mean over students of how much more their own choices gain from their profile than popular
/// colleges do, where a gain is a score less that college's mean score. Its true mean is 0 if lists
/// ignore profiles, and it shows an effect with far fewer students than NDCG does.
pub fn profile_effect(holdout: &Holdout, weights: &Weights, popularity: &Weights) -> Mean {
    let set = &holdout.colleges.set;
    effect_of_scores(holdout, weights.scorer(set), popularity.scorer(set))
}

/// The [`profile_effect`] of any way to score a block of students. `score_popularity` gives the log
/// of each college's share of the choices.
pub(super) fn effect_of_scores(
    holdout: &Holdout,
    score: impl Fn(&Encoded, ArrayViewMut2<f32>) + Sync,
    score_popularity: impl Fn(&Encoded, ArrayViewMut2<f32>) + Sync,
) -> Mean {
    let count = holdout.colleges.set.len();
    let sums = holdout.means(|students, _, _, buffer| {
        let (mut scores, mut sums) = (buffer.matrix(students.len(), count), vec![0.0; 2 * count]);
        score(students, scores.view_mut());
        for ((_, college), &score) in scores.indexed_iter().filter(|x| *x.1 != ABSENT) {
            sums[2 * college] += f64::from(score);
            sums[2 * college + 1] += 1.0;
        }
        sums
    });
    let effects = holdout.by_block(|students, lists, _, buffer| {
        let both = buffer.matrix(2 * students.len(), count);
        let (mut scores, mut popular) = both.split_at(ndarray::Axis(0), students.len());
        score(students, scores.view_mut());
        score_popularity(students, popular.view_mut());
        let effect = |student: usize| {
            let personal =
                |j: usize| f64::from(scores[[student, j]]) - sums[2 * j] / sums[2 * j + 1];
            let mean = |weighted: &mut dyn Iterator<Item = (usize, f64)>| {
                let (sum, total) =
                    weighted.fold((0.0, 0.0), |x, (j, w)| (x.0 + w * personal(j), x.1 + w));
                sum / total
            };
            let gain = |x: &Choice| (x.college.into(), level(x.place, holdout.levels).into());
            let mut own = lists[student].iter().map(gain);
            let all = popular.row(student).into_iter().enumerate();
            let open = all.filter(|x| scores[[student, x.0]] != ABSENT);
            mean(&mut own) - mean(&mut open.map(|(j, score)| (j, score.exp().into())))
        };
        (0..students.len()).map(effect).collect()
    });
    effects.into_iter().flatten().collect()
}
