//! Factors in the order of their effect on the scores.
//!
//! W's own SVD counts a rare category's weight like a common one's, so cutting it spends
//! dimensions on few students. Whitening both sides first weighs each feature by its use.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{Mat, Par};
use ndarray::{Array2, ArrayView2};

use super::factors::{Factors, NOISE, narrow, product, spectrum, wide};
use crate::{error::Result, features::Rows};

/// Every feature counts as if this share of the rows had it, so one that the sample lacks is kept.
pub(super) const RIDGE: f64 = 1e-4;

/// (XᵀX / rows + RIDGE · I) · m
fn covariance_times(rows: &Rows, m: ArrayView2<f32>) -> Mat<f64> {
    let mut sums = Array2::zeros(m.dim());
    rows.transposed_times(rows.mapped(m).view(), sums.view_mut());
    let mean = |at| f64::from(sums[at]) / rows.len() as f64;
    Mat::from_fn(m.nrows(), m.ncols(), |i, j| mean([i, j]) + RIDGE * f64::from(m[[i, j]]))
}

/// L, where L Lᵀ = XᵀX / rows + RIDGE · I.
fn covariance_root(rows: &Rows) -> Mat<f64> {
    let size = rows.width();
    let mut root = Mat::from_fn(size, size, |i, j| if i == j { RIDGE } else { 0.0 });
    for row in 0..rows.len() {
        let mut entries: Vec<_> = rows.entries(row).map(|(f, x)| (f, f64::from(x))).collect();
        entries.sort_by_key(|entry| entry.0);
        for (at, &(j, y)) in entries.iter().enumerate() {
            entries[at..].iter().for_each(|&(i, x)| root[(i, j)] += x * y / rows.len() as f64);
        }
    }
    let tuning = Default::default();
    let mut memory = MemBuffer::new(cholesky_in_place_scratch::<f64>(size, Par::Seq, tuning));
    let stack = MemStack::new(&mut memory);
    cholesky_in_place(root.as_mut(), Default::default(), Par::Seq, stack, tuning)
        .expect("the ridge makes it positive definite");
    Mat::from_fn(size, size, |i, j| if i >= j { root[(i, j)] } else { 0.0 })
}

impl Factors {
    /// Maps whose first d dimensions give the W_d of rank d with the least ‖X (W − W_d) Cᵀ‖.
    /// With XᵀX = L Lᵀ, and U the left singular vectors of Lᵀ W Cᵀ, they are L⁻ᵀ U and Wᵀ L U.
    pub fn whitened(weights: ArrayView2<f32>, students: &Rows, colleges: &Rows) -> Result<Self> {
        if weights.nrows() > weights.ncols() {
            let turned = Self::whitened(weights.t(), colleges, students)?;
            let (student_map, college_map) = (turned.college_map, turned.student_map);
            return Ok(Self { student_map, college_map, singular_values: turned.singular_values });
        }
        let root = covariance_root(students);
        let whitened = product(wide(weights).transpose(), root.as_ref());
        let weighted = covariance_times(colleges, narrow(whitened.as_ref()).view());
        let (singular_values, mut left) =
            spectrum(&product(whitened.transpose(), weighted.as_ref()), NOISE)?;
        let college_map = narrow(product(whitened.as_ref(), left.as_ref()).as_ref());
        solve_upper_triangular_in_place(root.transpose(), left.as_mut(), Par::Seq);
        Ok(Self { student_map: narrow(left.as_ref()), college_map, singular_values })
    }

    /// The SVD of the maps' product, as wide as they are.
    pub fn balanced(self) -> Result<Self> {
        // With student map = Q R, the product is Q (R · college mapᵀ), which is small.
        let students = wide(self.student_map.view());
        let (lengths, basis) = spectrum(&product(students.transpose(), students.as_ref()), NOISE)?;
        let (rows, rank) = basis.shape();
        let scaled =
            |power| Mat::from_fn(rows, rank, |i, j| basis[(i, j)] * lengths[j].powi(power));
        let core = product(scaled(1).transpose(), wide(self.college_map.view()).transpose());
        let small = Self::of(narrow(core.as_ref()).view())?;
        let turn = product(scaled(-1).as_ref(), wide(small.student_map.view()).as_ref());
        let student_map = narrow(product(students.as_ref(), turn.as_ref()).as_ref());
        let mut factors = Self { student_map, ..small };
        factors.resize(self.dimensions());
        Ok(factors)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_whitened_cut_is_an_svd_that_keeps_the_scores_best(
            ours in 1usize..4, theirs in 1usize..4, cut in 1usize..4, seed: u64,
        ) {
            let (x, c) = (random_rows(60, 2, ours, seed), random_rows(40, 2, theirs, !seed));
            let weights = random_matrix(x.width(), c.width(), seed ^ 5);
            let product = |factors: &Factors| factors.student_map.dot(&factors.college_map.t());
            let scores = |w: &Array2<f32>| to_dense(&x).dot(w).dot(&to_dense(&c).t());
            let mut factors = Factors::whitened(weights.view(), &x, &c).unwrap();
            prop_assert!(all_close(&product(&factors), &weights, 1e-3));

            factors.resize(cut);
            let factors = factors.balanced().unwrap();
            let mut best = Factors::of(scores(&weights).view()).unwrap();
            best.resize(cut);
            let error = |found: Array2<f32>| (found - scores(&weights)).mapv(|x| x * x).sum();
            prop_assert!(error(scores(&product(&factors))) < 1.001 * error(product(&best)));
            let plain = Factors::of(product(&factors).view()).unwrap();
            let (u, v) = (&factors.student_map, &factors.college_map);
            let sigma = plain.student_map.t().dot(&plain.student_map);
            prop_assert!(all_close(&u.t().dot(u), &sigma, 1e-3) && all_close(&v.t().dot(v), &sigma, 1e-3));
        }
    }
}
