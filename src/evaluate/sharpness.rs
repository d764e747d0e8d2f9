//! The factor that makes a softmax of the scores a choice probability.

use super::holdout::Holdout;
use crate::kernels::softmax;
use crate::score::Scorer;

/// The τ under which softmax(τ r) gives the validation students' first choices the most chance.
pub fn choose_sharpness(scorer: &Scorer, holdout: &Holdout) -> Option<f32> {
    let grid: Vec<_> = (-24..=40).map(|step| (step as f32 / 8.0).exp2()).collect();
    let fits = holdout.head().means(|students, lists, _, buffer| {
        let mut sums = vec![0.0; grid.len()];
        let Ok(scores) = scorer.scores(students) else { return sums };
        for (row, list) in scores.outer_iter().zip(lists.iter()) {
            let firsts = &list[..list.partition_point(|choice| choice.place == 0)];
            let chosen =
                firsts.iter().map(|x| row[x.college as usize]).sum::<f32>() / firsts.len() as f32;
            for (sum, factor) in sums.iter_mut().zip(&grid) {
                let scaled = buffer.slice(row.len());
                scaled
                    .iter_mut()
                    .zip(row.to_slice().expect("row-major"))
                    .for_each(|(out, score)| *out = factor * score);
                *sum += f64::from(factor * chosen - softmax(scaled));
            }
        }
        sums
    });
    fits.into_iter().zip(grid).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}
