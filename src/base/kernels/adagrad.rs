//! The AdaGrad update of one row of weights.

use pulp::{Arch, Simd, WithSimd};

/// The constants of one step.
#[derive(Debug, Clone, Copy)]
pub struct AdaGrad {
    pub rate: f32,
    /// Turns the raw gradient into that of the objective.
    pub scale: f32,
    /// The share of the L2 penalty that this step carries.
    pub decay: f32,
}

/// g = scale·gradient + decay·w;  G ← G + g²;  w ← w − rate·g / √G
pub fn adagrad_step(step: AdaGrad, gradient: &[f32], weights: &mut [f32], squares: &mut [f32]) {
    Arch::new().dispatch(Update(step, gradient, weights, squares));
}

fn adagrad_step_plain(step: AdaGrad, gradient: &[f32], weights: &mut [f32], squares: &mut [f32]) {
    for ((raw, weight), square) in gradient.iter().zip(weights).zip(squares) {
        let g = step.scale * raw + step.decay * *weight;
        *square += g * g;
        *weight -= step.rate * g / square.sqrt();
    }
}

struct Update<'a>(AdaGrad, &'a [f32], &'a mut [f32], &'a mut [f32]);

impl WithSimd for Update<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let step = self.0;
        let (gradient, gradient_tail) = S::as_simd_f32s(self.1);
        let (weights, weights_tail) = S::as_mut_simd_f32s(self.2);
        let (squares, squares_tail) = S::as_mut_simd_f32s(self.3);
        for ((&raw, weight), square) in gradient.iter().zip(weights).zip(squares) {
            let penalty = simd.mul_f32s(simd.splat_f32s(step.decay), *weight);
            let g = simd.mul_add_e_f32s(simd.splat_f32s(step.scale), raw, penalty);
            *square = simd.mul_add_e_f32s(g, g, *square);
            let direction = simd.div_f32s(g, simd.sqrt_f32s(*square));
            *weight = simd.mul_add_e_f32s(simd.splat_f32s(-step.rate), direction, *weight);
        }
        adagrad_step_plain(step, gradient_tail, weights_tail, squares_tail);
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
        fn the_vector_step_equals_the_plain_one(
            cells in vec((-9f32..9.0, -1f32..1.0, 0.01f32..9.0), 0..70),
        ) {
            let step = AdaGrad { rate: 0.1, scale: 0.5, decay: 0.3 };
            let (gradient, weights, squares): (Vec<_>, Vec<_>, Vec<_>) = cells.into_iter().collect();
            let mut plain = (weights.clone(), squares.clone());
            adagrad_step_plain(step, &gradient, &mut plain.0, &mut plain.1);
            for arch in instruction_sets() {
                let mut fast = (weights.clone(), squares.clone());
                arch.dispatch(Update(step, &gradient, &mut fast.0, &mut fast.1));
                let mut both = fast.0.iter().zip(&plain.0).chain(fast.1.iter().zip(&plain.1));
                prop_assert!(both.all(|(&a, &b)| close(a, b, 1e-5)));
            }
        }
    }
}
