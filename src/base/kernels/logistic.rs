//! A row of scores as the logs of logistic chances.

use pulp::{Arch, Simd, WithSimd};

use super::lanes::exp;

/// log σ(x) = −log(1 + e⁻ˣ)
pub fn log_sigmoid(x: f32) -> f32 {
    x.min(0.0) - (-x.abs()).exp().ln_1p()
}

/// rⱼ ← log σ(level + termⱼ + weight · rⱼ). The weight must be above 0, so that a score of minus
/// infinity stays one.
pub fn log_chances(row: &mut [f32], weight: f32, level: f32, terms: &[f32]) {
    Arch::new().dispatch(LogChances { row, weight, level, terms });
}

struct LogChances<'a> {
    row: &'a mut [f32],
    weight: f32,
    level: f32,
    terms: &'a [f32],
}

impl WithSimd for LogChances<'_> {
    type Output = ();

    /// log(1 + t) = 2 artanh z, where z = t / (2 + t) is at most a third, so its series is short.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { row, weight, level, terms } = self;
        let ((body, tail), terms) = (S::as_mut_simd_f32s(row), S::as_simd_f32s(terms));
        for (score, &term) in body.iter_mut().zip(terms.0) {
            let rest = simd.add_f32s(term, simd.splat_f32s(level));
            let x = simd.mul_add_e_f32s(*score, simd.splat_f32s(weight), rest);
            let small = exp(simd, simd.neg_f32s(simd.abs_f32s(x)));
            let z = simd.div_f32s(small, simd.add_f32s(small, simd.splat_f32s(2.0)));
            let (square, mut series) = (simd.mul_f32s(z, z), simd.splat_f32s(2.0 / 13.0));
            for power in [11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
                series = simd.mul_add_e_f32s(series, square, simd.splat_f32s(2.0 / power));
            }
            let below = simd.min_f32s(x, simd.splat_f32s(0.0));
            *score = simd.sub_f32s(below, simd.mul_f32s(series, z));
        }
        for (score, term) in tail.iter_mut().zip(terms.1) {
            *score = log_sigmoid(level + term + weight * *score);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::{ABSENT, lanes::instruction_sets};
    use crate::testing::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_vector_chances_equal_the_definition(
            cells in vec((prop_oneof![-9f32..9.0, -200f32..200.0, Just(ABSENT)], -3f32..3.0), 0..70),
        ) {
            for arch in instruction_sets() {
                let (mut row, terms): (Vec<_>, Vec<_>) = cells.iter().copied().unzip();
                arch.dispatch(LogChances { row: &mut row, weight: 0.7, level: -1.0, terms: &terms });
                for (&found, &(score, term)) in row.iter().zip(&cells) {
                    let expected = -f64::from(1.0 - term - 0.7 * score).exp().ln_1p() as f32;
                    prop_assert!(found == expected || close(found, expected, 1e-5));
                }
            }
        }
    }
}
