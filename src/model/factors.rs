//! W = U Σ Vᵀ, as a map from each side's features to embeddings.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par, diag::Diag};
use ndarray::{Array2, ArrayView2, s};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::features::Rows;

/// Singular values below this share of the largest are rounding error in a float32 W.
const NOISE: f64 = 1e-6;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Similarity {
    #[default]
    Dot,
    Cosine,
}

pub struct Factors {
    /// U Σ^½, a row for each student feature.
    pub student_map: Array2<f32>,
    /// V Σ^½, a row for each college feature.
    pub college_map: Array2<f32>,
    /// Largest first; as many as the rank of W, however the maps are cut.
    pub singular_values: Vec<f64>,
}

impl Factors {
    /// The SVD at the rank of W, from the eigenvectors of its smaller Gram matrix. Squaring loses
    /// half the digits, which double precision has to spare, and is several times as fast.
    pub fn of(weights: ArrayView2<f32>) -> Result<Self> {
        let tall = weights.nrows() > weights.ncols();
        let wide = if tall { weights.t() } else { weights.view() };
        let (short, long) = wide.dim();
        let w = Mat::from_fn(short, long, |i, j| f64::from(wide[[i, j]]));
        let mut gram = Mat::zeros(short, short);
        matmul(&mut gram, Accum::Replace, &w, w.transpose(), 1.0, Par::Seq);

        let (mut values, mut left) = (Diag::<f64>::zeros(short), Mat::zeros(short, short));
        let (vectors, tuning) = (ComputeEigenvectors::Yes, Default::default());
        let mut memory =
            MemBuffer::new(self_adjoint_evd_scratch::<f64>(short, vectors, Par::Seq, tuning));
        let stack = MemStack::new(&mut memory);
        self_adjoint_evd(
            gram.as_ref(),
            values.as_mut(),
            Some(left.as_mut()),
            Par::Seq,
            stack,
            tuning,
        )
        .map_err(|_| Error::input("the SVD did not converge; lower `train.learning_rate`"))?;
        let mut right = Mat::zeros(long, short);
        matmul(&mut right, Accum::Replace, w.transpose(), &left, 1.0, Par::Seq);

        // Eigenvalues come smallest first. W = 0 keeps one dimension, of zeros.
        let mut singular_values: Vec<_> =
            (0..short).rev().map(|i| values[i].max(0.0).sqrt()).collect();
        let floor = NOISE * singular_values[0];
        singular_values.truncate(singular_values.partition_point(|&value| value > floor).max(1));
        let mut short_map = Array2::zeros((short, singular_values.len()));
        let mut long_map = Array2::zeros((long, singular_values.len()));
        for (d, value) in singular_values.iter().enumerate().filter(|x| *x.1 > 0.0) {
            let (u, scaled_v) =
                (left.col_as_slice(short - 1 - d), right.col_as_slice(short - 1 - d));
            // A pair of singular vectors has no sign of its own: make the largest entry positive.
            let largest = u.iter().fold(0f64, |a, &b| if b.abs() > a.abs() { b } else { a });
            let root = value.sqrt().copysign(largest);
            short_map.column_mut(d).iter_mut().zip(u).for_each(|(out, u)| *out = (u * root) as f32);
            long_map
                .column_mut(d)
                .iter_mut()
                .zip(scaled_v)
                .for_each(|(out, v)| *out = (v / root) as f32);
        }
        let (student_map, college_map) =
            if tall { (long_map, short_map) } else { (short_map, long_map) };
        Ok(Self { student_map, college_map, singular_values })
    }

    pub fn dimensions(&self) -> usize {
        self.student_map.ncols()
    }

    /// Keeps the first `dimensions`.
    pub fn cut(&mut self, dimensions: usize) {
        for map in [&mut self.student_map, &mut self.college_map] {
            *map = map.slice(s![.., ..dimensions]).as_standard_layout().into_owned();
        }
    }
}

/// For cosine the embeddings have length 1, so that a score is always their dot product.
pub fn embed(rows: &Rows, map: &Array2<f32>, similarity: Similarity) -> Result<Array2<f32>> {
    let mut embeddings = rows.mapped(map.view());
    for mut embedding in embeddings.rows_mut() {
        // A finite square on both sides bounds every score.
        let length = embedding.dot(&embedding).sqrt();
        if !length.is_finite() {
            return Err(Error::input(
                "a profile's numbers are too large to score; rescale them or turn `features.raw` off",
            ));
        }
        if similarity == Similarity::Cosine && length > 0.0 {
            embedding /= length;
        }
    }
    Ok(embeddings)
}

#[cfg(test)]
mod tests {
    use ndarray::array;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{all_close, random_matrix, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_factors_are_an_svd_that_reproduces_w(
            rows in 1usize..30, columns in 1usize..30, rank in 1usize..6, seed: u64,
        ) {
            let weights = random_matrix(rows, rank, seed).dot(&random_matrix(rank, columns, !seed));
            let factors = Factors::of(weights.view()).unwrap();
            let (u, v) = (&factors.student_map, &factors.college_map);
            prop_assert_eq!(factors.dimensions(), rank.min(rows).min(columns));
            prop_assert!(all_close(&u.dot(&v.t()), &weights, 1e-5));
            let values = factors.singular_values.iter().map(|&value| value as f32);
            let sigma = Array2::from_diag(&ndarray::Array1::from_iter(values));
            prop_assert!(all_close(&u.t().dot(u), &sigma, 1e-4));
            prop_assert!(all_close(&v.t().dot(v), &sigma, 1e-4));
        }
    }

    #[test]
    fn a_cut_keeps_the_largest_value_with_a_settled_sign() {
        let mut factors = Factors::of(array![[1.0, 0.0], [0.0, -9.0]].view()).unwrap();
        factors.cut(1);
        assert_eq!(factors.singular_values, [9.0, 1.0]);
        assert_eq!(factors.student_map, array![[0.0], [3.0]]);
        assert_eq!(factors.college_map, array![[0.0], [-3.0]]);
    }

    #[test]
    fn zero_weights_give_zero_embeddings() {
        let factors = Factors::of(Array2::zeros((2, 3)).view()).unwrap();
        assert_eq!(factors.college_map, Array2::<f32>::zeros((3, 1)));
    }
}
