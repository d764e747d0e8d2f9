//! How few dimensions of the factors cost no validation quality.

use faer::Accum::Add;
use ndarray::s;

use super::holdout::Holdout;
use crate::features::Rows;
use crate::kernels::{multiply, view, view_mut};
use crate::model::{Factors, Similarity};

/// A loss in NDCG below this share is far inside the noise of any validation set.
const NEGLIGIBLE: f64 = 0.002;

/// The least width from which on every wider one keeps the quality of the full rank, so that one
/// lucky narrow width is not chosen. Without validation students, the full rank.
pub fn choose_dimensions(
    factors: &Factors,
    colleges: &Rows,
    similarity: Similarity,
    holdout: &Holdout,
) -> usize {
    let rank = factors.dimensions();
    let steps = (0..).flat_map(|power| [2 << power, 3 << power]);
    let mut widths: Vec<_> = [1].into_iter().chain(steps).take_while(|&d| d < rank).collect();
    widths.push(rank);

    let colleges = colleges.mapped(factors.college_map.view());
    // A student's own length changes no order, so only the colleges' lengths matter.
    let lengths_at = |&width: &usize| {
        let cut = colleges.slice(s![.., ..width]);
        cut.map_axis(ndarray::Axis(1), |row| row.dot(&row).sqrt().max(f32::MIN_POSITIVE))
    };
    let lengths: Option<Vec<_>> =
        (similarity == Similarity::Cosine).then(|| widths.iter().map(lengths_at).collect());
    let figures = holdout.ndcg_of_each(|students, buffer, judge| {
        let students = students.mapped(factors.student_map.view());
        let mut scores = buffer.matrix(students.nrows(), colleges.nrows());
        scores.fill(0.0);
        let mut done = 0;
        for (step, &width) in widths.iter().enumerate() {
            let [left, right] =
                [&students, &colleges].map(|x| view(x.view()).subcols(done, width - done));
            multiply(view_mut(scores.view_mut()), Add, left, right.transpose());
            done = width;
            match &lengths {
                Some(lengths) => judge((&scores / &lengths[step]).view()),
                None => judge(scores.view()),
            }
        }
    });
    let Some(full) = figures.last() else {
        return rank;
    };
    let too_narrow = figures.iter().rposition(|ndcg| *ndcg < full * (1.0 - NEGLIGIBLE));
    widths[too_narrow.map_or(0, |step| step + 1)]
}
