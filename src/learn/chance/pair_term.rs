//! What the features of a pair, such as its distance, add to the logit of a yes.

use ndarray::{Array1, Array2};

use crate::cohort::Verdict;
use crate::features::{CollegeSet, Encoded};
use crate::kernels::{cholesky, sigmoid};

const NEWTON_STEPS: usize = 5;
/// The weights' variance before the verdicts say more, and how many well-known weights that counts for.
const PRIOR_VARIANCE: f32 = 0.04;
const PRIOR_EVIDENCE: f32 = 1.0;
/// So many pairs settle these few weights.
const ENOUGH_PAIRS: usize = 50_000;

/// The features of the first students' verdicts, each less that student's mean. What a student's pairs
/// have in common is part of their own choosiness.
#[derive(Default)]
pub struct PairSample(Vec<Array1<f32>>);

impl PairSample {
    pub fn add(
        &mut self,
        colleges: &CollegeSet,
        students: &Encoded,
        row: usize,
        verdicts: &[Verdict],
    ) {
        if self.0.len() < ENOUGH_PAIRS && colleges.pair_width() > 0 {
            let start = self.0.len();
            self.0.extend(
                verdicts.iter().map(|x| Array1::from(colleges.pair_features(students, row, x.0))),
            );
            let sum =
                self.0[start..].iter().fold(Array1::zeros(colleges.pair_width()), |sum, x| sum + x);
            let mean: Array1<f32> = sum / verdicts.len() as f32;
            self.0[start..].iter_mut().for_each(|features| *features -= &mean);
        }
    }

    /// A logistic regression. `rest` has each pair's logit without this term, and its verdict.
    pub fn fit(&self, rest: impl Iterator<Item = (f32, bool)>) -> Vec<f32> {
        let Some(width) = self.0.first().map(Array1::len) else { return Vec::new() };
        let (pairs, mut precision) =
            (Vec::from_iter(self.0.iter().zip(rest)), PRIOR_VARIANCE.recip());
        let mut weights = Array1::<f32>::zeros(width);
        for _ in 0..NEWTON_STEPS {
            let (mut slope, mut curvature) =
                (&weights * -precision, Array2::eye(width) * precision);
            for &(features, (logit, is_yes)) in &pairs {
                let chance = sigmoid(logit + weights.dot(features));
                slope.scaled_add(f32::from(is_yes) - chance, features);
                for (mut row, &x) in
                    curvature.outer_iter_mut().zip(features).filter(|x| *x.1 != 0.0)
                {
                    row.scaled_add(chance * (1.0 - chance) * x, features);
                }
            }
            let [_, inverse] = cholesky(curvature.view(), 0.0);
            weights += &inverse.t().dot(&inverse.dot(&slope)).clamp(-1.0, 1.0);
            // The variance is the weights' squares over how many of them are settled (MacKay 1992).
            let settled = width as f32 - precision * inverse.pow2().sum();
            precision = (settled + PRIOR_EVIDENCE)
                / (weights.dot(&weights) + PRIOR_EVIDENCE * PRIOR_VARIANCE);
        }
        weights.to_vec()
    }
}
