//! The measures of what one student's terms share with each college's, from sums over those terms.
//!
//! No product is fused with a sum, so a college gets the same bits in a vector as alone.

use pulp::{Arch, Scalar, Simd, WithSimd};

/// Shared terms are counted in this many bands of commonness.
pub const BANDS: usize = 4;
pub const MEASURES: usize = 8;

/// One column's numbers for each college.
#[derive(Clone, Copy)]
pub struct SharedSums<'a> {
    /// How many shared terms are in each band, the dot product of the two TF-IDF vectors, the
    /// college's number of terms, and 1 over that number and over its vector's length.
    pub of_colleges: [&'a [f32]; BANDS + 4],
    /// The student's number of terms, which is at least 1, and 1 over their vector's length.
    pub of_student: [f32; 2],
}

/// The count, three bands of it, its root, its share of the college's, Jaccard and the cosine.
#[inline(always)]
fn measures<S: Simd>(simd: S, sums: [S::f32s; BANDS + 4], ours: [f32; 2]) -> [S::f32s; MEASURES] {
    let [first, second, third, rest, dot, terms, per_term, per_length] = sums;
    let count = simd.add_f32s(simd.add_f32s(first, second), simd.add_f32s(third, rest));
    let either = simd.sub_f32s(simd.add_f32s(simd.splat_f32s(ours[0]), terms), count);
    let (share, jaccard) = (simd.mul_f32s(count, per_term), simd.div_f32s(count, either));
    let cosine = simd.mul_f32s(simd.mul_f32s(dot, per_length), simd.splat_f32s(ours[1]));
    [count, first, second, third, simd.sqrt_f32s(count), share, jaccard, cosine]
}

#[inline(always)]
fn weighted<S: Simd>(simd: S, measures: [S::f32s; MEASURES], weights: [f32; MEASURES]) -> S::f32s {
    let mut sum = simd.splat_f32s(0.0);
    for (measure, weight) in measures.into_iter().zip(weights) {
        sum = simd.add_f32s(sum, simd.mul_f32s(measure, simd.splat_f32s(weight)));
    }
    sum
}

/// The measures of one pair, from its sums in the order of [`SharedSums`].
#[inline]
pub fn overlap_measures(sums: [f32; BANDS + 4], of_student: [f32; 2]) -> [f32; MEASURES] {
    measures(Scalar, sums, of_student)
}

impl SharedSums<'_> {
    #[inline]
    pub fn measures(&self, college: usize) -> [f32; MEASURES] {
        overlap_measures(self.of_colleges.map(|all| all[college]), self.of_student)
    }

    /// weights · the measures of one college
    #[inline]
    pub fn score(&self, college: usize, weights: [f32; MEASURES]) -> f32 {
        weighted(Scalar, self.measures(college), weights)
    }

    /// Adds every college's [`score`](Self::score) to `scores`.
    pub fn add_scores(self, weights: [f32; MEASURES], scores: &mut [f32]) {
        Arch::new().dispatch(AddScores(self, weights, scores));
    }

    /// Σⱼ gradientsⱼ · the measures of college j
    pub fn gradient(self, gradients: &[f32]) -> [f32; MEASURES] {
        Arch::new().dispatch(Gradient(self, gradients))
    }

    /// The measures of the colleges in one vector.
    #[inline(always)]
    fn lanes<S: Simd>(&self, simd: S, vector: usize) -> [S::f32s; MEASURES] {
        let mut sums = [simd.splat_f32s(0.0); BANDS + 4];
        for (sum, all) in sums.iter_mut().zip(self.of_colleges) {
            *sum = S::as_simd_f32s(all).0[vector];
        }
        measures(simd, sums, self.of_student)
    }
}

struct AddScores<'a>(SharedSums<'a>, [f32; MEASURES], &'a mut [f32]);

impl WithSimd for AddScores<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(sums, weights, scores) = self;
        let (body, tail) = S::as_mut_simd_f32s(scores);
        for (vector, score) in body.iter_mut().enumerate() {
            *score = simd.add_f32s(*score, weighted(simd, sums.lanes(simd, vector), weights));
        }
        for (college, score) in (body.len() * S::F32_LANES..).zip(tail) {
            *score += sums.score(college, weights);
        }
    }
}

struct Gradient<'a>(SharedSums<'a>, &'a [f32]);

impl WithSimd for Gradient<'_> {
    type Output = [f32; MEASURES];

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let (sums, (body, tail)) = (self.0, S::as_simd_f32s(self.1));
        let (mut lanes, mut totals) = ([simd.splat_f32s(0.0); MEASURES], [0.0; MEASURES]);
        for (vector, &gradient) in body.iter().enumerate() {
            for (sum, measure) in lanes.iter_mut().zip(sums.lanes(simd, vector)) {
                *sum = simd.mul_add_e_f32s(gradient, measure, *sum);
            }
        }
        for (total, lanes) in totals.iter_mut().zip(lanes) {
            *total = simd.reduce_sum_f32s(lanes);
        }
        for (college, gradient) in (body.len() * S::F32_LANES..).zip(tail) {
            totals.iter_mut().zip(sums.measures(college)).for_each(|(sum, x)| *sum += gradient * x);
        }
        totals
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
        fn whole_rows_of_overlaps_equal_those_of_each_college(count in 1usize..50, seed: u64) {
            let (cells, weights) = (random_matrix(9, count, seed).abs(), [0.5, -1.0, 2.0, 0.1, 3.0, -2.0, 1.0, 0.7]);
            let row = |at| cells.row(at).to_slice().unwrap();
            let sums = SharedSums { of_colleges: std::array::from_fn(row), of_student: [5.0, 0.3] };
            for arch in instruction_sets() {
                let mut scores = row(8).to_vec();
                arch.dispatch(AddScores(sums, weights, &mut scores));
                prop_assert_eq!(scores, Vec::from_iter((0..count).map(|j| row(8)[j] + sums.score(j, weights))));
                for (at, total) in arch.dispatch(Gradient(sums, row(8))).into_iter().enumerate() {
                    prop_assert!(close(total, (0..count).map(|j| row(8)[j] * sums.measures(j)[at]).sum(), 1e-5));
                }
            }
        }
    }
}
