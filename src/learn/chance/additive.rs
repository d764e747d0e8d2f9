//! A logistic regression with a term for each student and each college. A member's term is drawn
//! towards what their profile predicts, by as much as the verdicts themselves suggest.

use ndarray::Array1;

use crate::model::{Chance, LONGEST_STEP, ProfileTerm};
use crate::{cohort::Verdict, features::Rows, kernels::sigmoid, ragged::Ragged};

/// How often each side is fitted to the other, and the steps that its weights take each time.
const SWEEPS: usize = 16;
const WEIGHT_STEPS: usize = 4;
/// The variances of the members' own terms and of the weights, before the verdicts say more. They
/// count for as much as `PRIOR_EVIDENCE` well-known terms or weights. The first counts for little, or
/// else members who do not differ would seem to.
const PRIOR_VARIANCES: [f64; 2] = [1.0, 0.01];
const PRIOR_EVIDENCE: [f64; 2] = [0.25, 2.0];

struct SideFit<'a> {
    rows: &'a Rows,
    /// Each member's whole term, and the part of it that is their own.
    terms: Array1<f64>,
    own: Array1<f64>,
    /// The variance that each term still has, given the verdicts.
    doubts: Array1<f64>,
    weights: Array1<f64>,
    offset: f64,
    variances: [f64; 2],
}

impl<'a> SideFit<'a> {
    fn new(rows: &'a Rows) -> Self {
        let [terms, own, weights] = [rows.len(), rows.len(), rows.width()].map(Array1::zeros);
        Self {
            rows,
            doubts: own.clone(),
            terms,
            own,
            weights,
            offset: 0.0,
            variances: PRIOR_VARIANCES,
        }
    }

    /// X w
    fn times(&self, weights: &Array1<f64>) -> Array1<f64> {
        let weights = Vec::from_iter(weights.iter().map(|&x| x as f32));
        (0..self.rows.len()).map(|row| f64::from(self.rows.dot(row, &weights))).collect()
    }

    /// Σᵢ valuesᵢ f(xᵢ), for each feature.
    fn summed(&self, values: &Array1<f64>, of_feature: fn(f64) -> f64) -> Array1<f64> {
        let mut sums = vec![0.0; self.rows.width()];
        for (row, value) in values.iter().enumerate().filter(|row| *row.1 != 0.0) {
            self.rows.entries(row).for_each(|(at, x)| sums[at] += value * of_feature(x.into()));
        }
        sums.into()
    }

    /// One step of Newton's method, from the slope and the curvature of each member's likelihood.
    /// Near its peak that is a normal observation of the term, so the step is a ridge regression.
    fn step(&mut self, sums: &[[f64; 2]]) {
        let ([own_variance, variance], longest) = (self.variances, f64::from(LONGEST_STEP));
        let step = |x: &[f64; 2]| x[0] / x[1].max(1e-9);
        let observed = &self.terms + &Array1::from_iter(sums.iter().map(step));
        let trust = Array1::from_iter(sums.iter().map(|x| x[1] / (1.0 + x[1] * own_variance)));
        let total = trust.sum().max(1e-9);
        // The offset is free, so the regression sees only how members differ from their mean.
        let weighted = |values: Array1<f64>| (&values - trust.dot(&values) / total) * &trust;
        let means = self.summed(&trust, |x| x) / total;
        let evidence = (self.summed(&trust, |x| x * x) - means.pow2() * total).mapv(|x| x.max(0.0));
        let curvatures = &evidence + variance.recip();
        let errors = weighted(&observed - &self.times(&self.weights));
        let mut slope = self.summed(&errors, |x| x) - &self.weights / variance;
        let mut direction = &slope / &curvatures;
        for _ in 0..WEIGHT_STEPS {
            let size = slope.dot(&(&slope / &curvatures));
            if size < 1e-12 {
                break;
            }
            let bend =
                self.summed(&weighted(self.times(&direction)), |x| x) + &direction / variance;
            let length = size / direction.dot(&bend);
            self.weights.scaled_add(length, &direction);
            slope.scaled_add(-length, &bend);
            let next = &slope / &curvatures;
            direction = &direction * (slope.dot(&next) / size) + next;
        }
        let predicted = self.times(&self.weights);
        self.offset = trust.dot(&(&observed - &predicted)) / total;
        self.own = (observed - &predicted - self.offset) * &trust * own_variance;
        let moves = predicted + &self.own + self.offset - &self.terms;
        self.terms += &moves.clamp(-longest, longest);

        // Each variance is its squares over how many of them the verdicts have settled (MacKay 1992).
        let squares = [self.own.dot(&self.own), self.weights.dot(&self.weights)];
        // What the weights have settled is lost to the own terms.
        let of_weights = (evidence / curvatures).sum();
        let of_own = (total - of_weights * trust.dot(&trust) / total).max(total / 2.0);
        let settled = [of_own * own_variance, of_weights];
        self.doubts = sums.iter().map(|sum| (sum[1] + own_variance.recip()).recip()).collect();
        self.variances = [0, 1].map(|at| {
            let evidence = PRIOR_EVIDENCE[at];
            (squares[at] + evidence * PRIOR_VARIANCES[at]) / (settled[at] + evidence)
        });
    }

    /// The profiles' term, less the `mean` term of a pair, and then times `scale`.
    fn profile_term(&self, mean: f64, scale: f64) -> ProfileTerm {
        let weights = self.weights.iter().map(|weight| (scale * weight) as f32).collect();
        ProfileTerm { weights, offset: (scale * (self.offset - mean)) as f32 }
    }
}

/// Over a logit that is in doubt, the mean chance is that of the logit times this. Without it, the
/// members would seem more alike than they are.
fn damping(sides: &[SideFit; 2], pair: [usize; 2]) -> f64 {
    let doubt = sides[0].doubts[pair[0]] + sides[1].doubts[pair[1]];
    (1.0 + std::f64::consts::FRAC_PI_8 * doubt).sqrt().recip()
}

/// Fits the `verdicts` of `students` on `colleges`. The result is not calibrated, and the score has no
/// part in it yet.
pub fn fit_additive(students: &Rows, colleges: &Rows, verdicts: &Ragged<Verdict>) -> Chance {
    let mut sides = [SideFit::new(students), SideFit::new(colleges)];
    let each_pair = |visit: &mut dyn FnMut([usize; 2], bool)| {
        for (student, own) in verdicts.iter().enumerate() {
            own.iter().for_each(|&(college, is_yes)| visit([student, college.into()], is_yes));
        }
    };
    for side in [0, 1].repeat(SWEEPS) {
        let mut sums = vec![[0.0; 2]; sides[side].rows.len()];
        each_pair(&mut |pair, is_yes| {
            let damping = damping(&sides, pair);
            let chance =
                sigmoid((damping * (sides[0].terms[pair[0]] + sides[1].terms[pair[1]])) as f32);
            // The floor keeps a step finite for a member whose every verdict is certain.
            let (sum, spread) = (&mut sums[pair[side]], (chance * (1.0 - chance)).max(1e-4));
            *sum = [
                sum[0] + f64::from(f32::from(is_yes) - chance),
                sum[1] + damping * f64::from(spread),
            ];
        });
        sides[side].step(&sums);
    }
    let (mut means, mut scale, count) = ([0.0; 2], 0.0, verdicts.items().len() as f64);
    each_pair(&mut |pair, _| {
        means = [0, 1].map(|side| means[side] + sides[side].terms[pair[side]] / count);
        scale += damping(&sides, pair) / count;
    });
    let scale = if count > 0.0 { scale } else { 1.0 };
    let intercept = (scale * (means[0] + means[1])) as f32;
    let chance = Chance {
        intercept,
        students: sides[0].profile_term(means[0], scale),
        colleges: sides[1].profile_term(means[1], scale),
        variance: (scale * sides[0].variances[0]) as f32,
        own_appeals: sides[1].own.iter().map(|own| (scale * own) as f32).collect(),
        calibration: [intercept, 1.0, 1.0, 0.0],
        ..Chance::default()
    };
    chance.for_rows(colleges)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::{index::indexes, random::stream, testing::*};

    #[test]
    fn planted_weights_and_choosiness_are_found() {
        let (students, colleges) = (random_matrix(600, 2, 1), random_matrix(40, 1, 2));
        let (own, draws) = (random_matrix(600, 1, 3) * 2.0, &mut stream(0, "verdicts", 0));
        let verdicts = Ragged::from_iter((0..600).map(|i| {
            let logit =
                |j| 0.8 * students[[i, 0]] - own[[i, 0]] + colleges[[usize::from(j), 0]] - 1.0;
            Vec::from_iter(indexes(40).map(|j| (j, draws.random::<f32>() < sigmoid(logit(j)))))
        }));
        let students = Rows::from(students);
        let chance = fit_additive(&students, &colleges.into(), &verdicts);
        let found =
            [&chance.students.weights[..], &chance.colleges.weights, &[chance.variance]].concat();
        let is_found =
            found.iter().zip([0.8, 0.0, 1.0, 4.0 / 3.0]).all(|(x, y)| (x - y).abs() < 0.2);
        assert!(is_found, "{found:?}");
        let errors =
            (0..600).map(|i| (chance.choosiness(&students, i, &verdicts[i]) - own[[i, 0]]).powi(2));
        assert!(errors.sum::<f32>() / 600.0 < 0.25);
    }
}
