//! The Cholesky factor of a small covariance, which turns correlated columns into independent ones.

use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Mat, Par, Side};
use ndarray::{Array2, ArrayView2};

/// L and its inverse, where L Lᵀ = `covariance` + `ridge` · I. The ridge grows until it outweighs
/// the rounding errors of the covariance, whose numbers must be finite.
pub fn cholesky(covariance: ArrayView2<f32>, ridge: f64) -> [Array2<f32>; 2] {
    let size = covariance.nrows();
    let factor = |ridge: f64| {
        let cell = |i, j| f64::from(covariance[[i, j]]) + if i == j { ridge } else { 0.0 };
        Some(Mat::from_fn(size, size, cell).llt(Side::Lower).ok()?.L().to_owned())
    };
    let mut ridges = (0..100).map(|step| ridge.max(1e-20) * 4f64.powi(step));
    let root = ridges.find_map(factor).expect("a large ridge makes any finite matrix positive");
    let mut inverse = Mat::identity(size, size);
    solve_lower_triangular_in_place(root.as_ref(), inverse.as_mut(), Par::Seq);
    [root, inverse].map(|x| Array2::from_shape_fn((size, size), |(i, j)| x[(i, j)] as f32))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_factor_gives_back_even_a_singular_covariance(rows in 1usize..20, size in 1usize..12, seed: u64) {
            let sample = random_matrix(rows, size, seed);
            let (covariance, identity) = (sample.t().dot(&sample), Array2::eye(size));
            let [root, inverse] = cholesky(covariance.view(), 0.01);
            prop_assert!(all_close(&root.dot(&root.t()), &(covariance + 0.01 * &identity), 1e-4));
            prop_assert!(all_close(&inverse.dot(&root), &identity, 1e-3));
        }
    }
}
