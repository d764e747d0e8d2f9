//! The two halves of a step on a single pair. `x` is sparse: (row of W, value).

use pulp::{Arch, Simd, WithSimd};

/// xᵀ W d, where W has rows as long as `d`.
pub fn bilinear(x: &[(usize, f32)], weights: &[f32], d: &[f32]) -> f32 {
    Arch::new().dispatch(Form(x, weights, d))
}

/// W ← W + factor · x dᵀ
pub fn add_outer(factor: f32, x: &[(usize, f32)], weights: &mut [f32], d: &[f32]) {
    Arch::new().dispatch(Outer(factor, x, weights, d));
}

/// Vectors of `d` that stay in registers while the rows of W go by.
const STRIP: usize = 4;

struct Form<'a>(&'a [(usize, f32)], &'a [f32], &'a [f32]);

impl WithSimd for Form<'_> {
    type Output = f32;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f32 {
        let Self(x, weights, d) = self;
        let strips = d.chunks_exact(STRIP * S::F32_LANES);
        let tail = strips.remainder();
        let mut total = simd.splat_f32s(0.0);
        for (strip, start) in strips.zip((0..).step_by(STRIP * S::F32_LANES)) {
            let mut sums = [simd.splat_f32s(0.0); STRIP];
            for &(row, value) in x {
                let row = &weights[row * d.len() + start..][..STRIP * S::F32_LANES];
                for (sum, &weight) in sums.iter_mut().zip(S::as_simd_f32s(row).0) {
                    *sum = simd.mul_add_e_f32s(simd.splat_f32s(value), weight, *sum);
                }
            }
            for (sum, &difference) in sums.into_iter().zip(S::as_simd_f32s(strip).0) {
                total = simd.mul_add_e_f32s(sum, difference, total);
            }
        }
        let mut total = simd.reduce_sum_f32s(total);
        for (&difference, column) in tail.iter().zip(d.len() - tail.len()..) {
            let terms = x.iter().map(|&(row, value)| value * weights[row * d.len() + column]);
            total += difference * terms.sum::<f32>();
        }
        total
    }
}

struct Outer<'a>(f32, &'a [(usize, f32)], &'a mut [f32], &'a [f32]);

impl WithSimd for Outer<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(factor, x, weights, d) = self;
        let strips = d.chunks_exact(STRIP * S::F32_LANES);
        let tail = strips.remainder();
        for (strip, start) in strips.zip((0..).step_by(STRIP * S::F32_LANES)) {
            let mut steps = [simd.splat_f32s(factor); STRIP];
            for (step, &difference) in steps.iter_mut().zip(S::as_simd_f32s(strip).0) {
                *step = simd.mul_f32s(*step, difference);
            }
            for &(row, value) in x {
                let row = &mut weights[row * d.len() + start..][..STRIP * S::F32_LANES];
                for (weight, step) in S::as_mut_simd_f32s(row).0.iter_mut().zip(steps) {
                    *weight = simd.mul_add_e_f32s(simd.splat_f32s(value), step, *weight);
                }
            }
        }
        for (&difference, column) in tail.iter().zip(d.len() - tail.len()..) {
            for &(row, value) in x {
                weights[row * d.len() + column] += factor * value * difference;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Axis;

    use super::*;
    use crate::kernels::lanes::instruction_sets;
    use crate::testing::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn both_halves_equal_the_dense_products(rows in 1usize..9, columns in 1usize..150, seed: u64) {
            let weights = random_matrix(rows, columns, seed);
            let (x, d) = (random_matrix(1, rows, seed ^ 1), random_matrix(1, columns, seed ^ 2));
            let sparse: Vec<_> = x.iter().copied().enumerate().collect();
            let flat = d.as_slice().unwrap();
            for arch in instruction_sets() {
                let form = arch.dispatch(Form(&sparse, weights.as_slice().unwrap(), flat));
                let expected = x.dot(&weights).dot(&d.index_axis(Axis(0), 0))[0];
                prop_assert!(close(form, expected, 1e-4));
                let mut stepped = weights.clone();
                arch.dispatch(Outer(0.5, &sparse, stepped.as_slice_mut().unwrap(), flat));
                prop_assert!(all_close(&stepped, &(&weights + 0.5 * x.t().dot(&d)), 1e-5));
            }
        }
    }
}
