//! The factor that makes a softmax of the scores a choice probability.

use super::holdout::Holdout;
use crate::cohort::split_first_place;
use crate::kernels::softmax;
use crate::model::Model;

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
