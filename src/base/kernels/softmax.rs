//! Scores as probabilities.

use pulp::{Arch, Simd, WithSimd};

use super::{lanes::exp, order::ABSENT};

/// Turns each score r into eʳ / Σ eʳ and returns log Σ eʳ. [`ABSENT`] scores become 0, and a row
/// of nothing else returns [`ABSENT`].
pub fn softmax(row: &mut [f32]) -> f32 {
    Arch::new().dispatch(Softmax(row))
}

struct Softmax<'a>(&'a mut [f32]);

impl WithSimd for Softmax<'_> {
    type Output = f32;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f32 {
        let (body, tail) = S::as_mut_simd_f32s(self.0);
        let mut top = simd.splat_f32s(tail.iter().copied().fold(ABSENT, f32::max));
        for &score in body.iter() {
            top = simd.max_f32s(top, score);
        }
        let top = simd.reduce_max_f32s(top);
        if top == ABSENT {
            self.0.fill(0.0);
            return ABSENT;
        }
        let mut sum = simd.splat_f32s(0.0);
        for score in body.iter_mut() {
            *score = exp(simd, simd.sub_f32s(*score, simd.splat_f32s(top)));
            sum = simd.add_f32s(sum, *score);
        }
        tail.iter_mut().for_each(|score| *score = (*score - top).exp());
        let sum = simd.reduce_sum_f32s(sum) + tail.iter().sum::<f32>();
        for odds in body {
            *odds = simd.mul_f32s(*odds, simd.splat_f32s(sum.recip()));
        }
        tail.iter_mut().for_each(|odds| *odds /= sum);
        top + sum.ln()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::lanes::instruction_sets;
    use crate::testing::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_vector_softmax_equals_the_definition(
            scores in vec(prop_oneof![-9f32..9.0, -200f32..200.0, Just(ABSENT)], 0..70),
        ) {
            let sum: f64 = scores.iter().map(|&score| f64::from(score).exp()).sum();
            for arch in instruction_sets() {
                let mut row = scores.clone();
                let log_sum = arch.dispatch(Softmax(&mut row));
                prop_assert!(log_sum == sum.ln() as f32 || close(log_sum, sum.ln() as f32, 1e-5));
                for (&found, &score) in row.iter().zip(&scores) {
                    let expected = if sum > 0.0 { f64::from(score).exp() / sum } else { 0.0 };
                    prop_assert!(close(found, expected as f32, 1e-5));
                }
            }
        }
    }
}
