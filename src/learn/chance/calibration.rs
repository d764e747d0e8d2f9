//! Weighs the parts of the chance on held-out pairs, and says how well the result does on others.

use ndarray::{Array1, Array2, aview1};

use crate::kernels::{cholesky, sigmoid};

const NEWTON_STEPS: usize = 12;
/// How far the intercept and the two sides' weights are expected to lie from what was fitted. A few
/// pairs then change little. A log's are fitted on its past, which its future may well differ from.
const PRIOR_DEVIATIONS: [f32; 2] = [0.04, 0.3];
/// How far the weight of one standard deviation of the score is expected to lie from 0.
const SCORE_DEVIATION: f32 = 0.15;
/// The least weight of a score. A college that ranks higher is never less likely for that.
const LEAST_WEIGHT: f32 = 1e-4;
/// Into how many parts the pairs are cut, by their chance, to compare that with the truth.
const PARTS: usize = 5;

/// A verdict that neither the ranking nor the additive fit has seen.
pub struct HeldOutPair {
    /// Tells one student from another.
    pub student: usize,
    /// The student's term, the college's, and the score less the student's mean score.
    pub parts: [f32; 3],
    /// What the pair's features add, which is not weighed again.
    pub of_pair: f32,
    pub is_yes: bool,
}

impl HeldOutPair {
    fn chance(&self, [intercept, weights @ ..]: [f32; 4]) -> f32 {
        sigmoid(intercept + self.of_pair + aview1(&weights).dot(&aview1(&self.parts)))
    }
}

/// The change of the `intercept`, and the weights of the three parts.
pub fn calibrate(pairs: &[HeldOutPair], intercept: f32, is_log: bool) -> [f32; 4] {
    let part = |at: usize| Array1::from_iter(pairs.iter().map(|pair| pair.parts[at]));
    // A score holds the college's appeal too, so only what it says beyond that is weighed.
    let overlap = part(2).dot(&part(1)) / part(1).pow2().sum().max(1e-6);
    let scores = part(2) - part(1) * overlap;
    let mean = scores.mean().unwrap_or(0.0);
    let spread = (&scores - mean).pow2().mean().unwrap_or(0.0).sqrt().max(1e-6);
    let mut deviations = [PRIOR_DEVIATIONS[usize::from(is_log)]; 4];
    deviations[3] = SCORE_DEVIATION;
    let start = Array1::from(vec![intercept, 1.0, 1.0, 0.0]);
    let fit = |uses_score: bool| {
        let (mut weights, precisions) = (start.clone(), aview1(&deviations).powi(-2));
        for _ in 0..NEWTON_STEPS {
            let mut slope = (&start - &weights) * &precisions;
            let mut curvature = Array2::from_diag(&precisions);
            for (&HeldOutPair { parts: [student, college, _], of_pair, is_yes, .. }, score) in
                pairs.iter().zip(&scores)
            {
                let x = [1.0, student, college, f32::from(uses_score) * (score - mean) / spread];
                let chance = sigmoid(of_pair + weights.dot(&aview1(&x)));
                slope.scaled_add(f32::from(is_yes) - chance, &aview1(&x));
                for ((a, b), sum) in curvature.indexed_iter_mut() {
                    *sum += chance * (1.0 - chance) * x[a] * x[b];
                }
            }
            let [_, inverse] = cholesky(curvature.view(), 0.0);
            weights += &inverse.t().dot(&inverse.dot(&slope)).clamp(-1.0, 1.0);
        }
        weights
    };
    let weights = Some(fit(true)).filter(|weights| weights[3] > 0.0).unwrap_or_else(|| fit(false));
    let of_score = (weights[3] / spread).max(LEAST_WEIGHT);
    [
        weights[0] - intercept - of_score * mean,
        weights[1],
        weights[2] - of_score * overlap,
        of_score,
    ]
}

/// The AUC, and the largest gap between the mean chance and the share of yeses in a fifth of the
/// pairs. `None` unless the pairs hold both verdicts.
pub fn measure(pairs: &[HeldOutPair], calibration: [f32; 4]) -> Option<[f64; 2]> {
    let each = pairs.iter().map(|x| (f64::from(x.chance(calibration)), f64::from(x.is_yes)));
    let mut sorted = Vec::from_iter(each);
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut noes, mut wins) = (0.0, 0.0);
    for tie in sorted.chunk_by(|a, b| a.0 == b.0) {
        let yeses: f64 = tie.iter().map(|pair| pair.1).sum();
        wins += yeses * (noes + (tie.len() as f64 - yeses) / 2.0);
        noes += tie.len() as f64 - yeses;
    }
    let comparisons = noes * (sorted.len() as f64 - noes);
    let parts =
        (0..PARTS).map(|x| &sorted[x * sorted.len() / PARTS..(x + 1) * sorted.len() / PARTS]);
    let gaps =
        parts.map(|x| x.iter().map(|x| x.0 - x.1).sum::<f64>().abs() / x.len().max(1) as f64);
    (comparisons > 0.0).then(|| [wins / comparisons, gaps.fold(0.0, f64::max)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_measures_match_a_hand_calculation() {
        let all = [(0.1, false), (0.3, true), (0.5, false), (0.5, true), (0.9, true)];
        let pairs = all.map(|(chance, is_yes): (f32, _)| HeldOutPair {
            student: 0,
            of_pair: 0.0,
            parts: [(chance / (1.0 - chance)).ln(), 0.0, 0.0],
            is_yes,
        });
        let [auc, gap] = measure(&pairs, [0.0, 1.0, 1.0, 1.0]).unwrap();
        assert!(auc == 4.5 / 6.0 && (gap - 0.7).abs() < 1e-6);
        assert_eq!(measure(&pairs[..1], [0.0; 4]), None);
    }
}
