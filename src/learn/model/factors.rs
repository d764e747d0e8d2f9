//! W = U Σ Vᵀ, as a map from each side's features to embeddings. The algebra runs on one thread,
//! so that threads change no bit.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par, diag::Diag};
use ndarray::{Array2, ArrayView2};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, bail};
use crate::features::Rows;

/// How a student's and a college's embeddings make a score.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Similarity {
    /// Their dot product.
    #[default]
    Dot,
    /// The cosine of their angle.
    Cosine,
}

#[derive(Clone)]
pub struct Factors {
    /// U Σ^½, a row for each student feature.
    pub student_map: Array2<f32>,
    /// V Σ^½, a row for each college feature.
    pub college_map: Array2<f32>,
    /// The singular values, largest first: as many as the rank of W, however the maps are cut.
    pub singular_values: Vec<f64>,
}

impl Factors {
    /// The SVD at the rank of W, from the eigenvectors of its smaller Gram matrix. Squaring loses
    /// half the digits, which double precision has to spare, and is several times as fast.
    pub fn of(weights: ArrayView2<f32>) -> Result<Self> {
        let tall = weights.nrows() > weights.ncols();
        let w = wide(if tall { weights.t() } else { weights.view() });
        let (short, long) = w.shape();
        let (singular_values, left) = spectrum(&product(w.as_ref(), w.transpose()), NOISE)?;
        let right = product(w.transpose(), left.as_ref());
        let mut short_map = Array2::zeros((short, singular_values.len()));
        let mut long_map = Array2::zeros((long, singular_values.len()));
        for (d, value) in singular_values.iter().enumerate().filter(|x| *x.1 > 0.0) {
            let (u, scaled_v) = (left.col_as_slice(d), right.col_as_slice(d));
            // A pair of singular vectors has no sign of its own: make the largest entry positive.
            let largest = u.iter().fold(0f64, |a, &b| if b.abs() > a.abs() { b } else { a });
            let root = value.sqrt().copysign(largest);
            short_map.column_mut(d).iter_mut().zip(u).for_each(|(out, u)| *out = (u * root) as f32);
            let cells = long_map.column_mut(d).into_iter().zip(scaled_v);
            cells.for_each(|(out, v)| *out = (v / root) as f32);
        }
        let (student_map, college_map) =
            if tall { (long_map, short_map) } else { (short_map, long_map) };
        Ok(Self { student_map, college_map, singular_values })
    }

    pub fn dimensions(&self) -> usize {
        self.student_map.ncols()
    }

    /// Keeps the first `dimensions`, or adds zeros up to them.
    pub fn resize(&mut self, dimensions: usize) {
        for map in [&mut self.student_map, &mut self.college_map] {
            let cell = |at| map.get(at).copied().unwrap_or(0.0);
            *map = Array2::from_shape_fn((map.nrows(), dimensions), cell);
        }
    }
}

/// Each row's embedding under `map`. For cosine the embeddings have length 1, so that a score is
/// always their dot product.
pub fn embed(rows: &Rows, map: &Array2<f32>, similarity: Similarity) -> Result<Array2<f32>> {
    let mut embeddings = rows.mapped(map.view());
    for mut embedding in embeddings.rows_mut() {
        // A finite square on both sides bounds every score.
        let length = embedding.dot(&embedding).sqrt();
        if !length.is_finite() {
            let advice = "rescale them or turn `features.raw` off";
            bail!("a profile's numbers are too large to score; {advice}");
        }
        if similarity == Similarity::Cosine && length > 0.0 {
            embedding /= length;
        }
    }
    Ok(embeddings)
}

/// Singular values below this share of the largest are rounding error in a float32 W.
pub(super) const NOISE: f64 = 1e-6;

pub fn wide(matrix: ArrayView2<f32>) -> Mat<f64> {
    Mat::from_fn(matrix.nrows(), matrix.ncols(), |i, j| f64::from(matrix[[i, j]]))
}

pub fn narrow(matrix: MatRef<f64>) -> Array2<f32> {
    Array2::from_shape_fn(matrix.shape(), |(i, j)| matrix[(i, j)] as f32)
}

pub fn product(a: MatRef<f64>, b: MatRef<f64>) -> Mat<f64> {
    let mut out = Mat::zeros(a.nrows(), b.ncols());
    matmul(&mut out, Accum::Replace, a, b, 1.0, Par::Seq);
    out
}

/// From A Aᵀ, the singular values of A, largest first, and its left singular vectors. Values up to
/// `cutoff` times the largest are left out, but one is always kept.
pub fn spectrum(gram: &Mat<f64>, cutoff: f64) -> Result<(Vec<f64>, Mat<f64>)> {
    let size = gram.nrows();
    let (mut squares, mut vectors) = (Diag::<f64>::zeros(size), Mat::zeros(size, size));
    let (wanted, tuning) = (ComputeEigenvectors::Yes, Default::default());
    let mut memory =
        MemBuffer::new(self_adjoint_evd_scratch::<f64>(size, wanted, Par::Seq, tuning));
    let stack = MemStack::new(&mut memory);
    let (values, left) = (squares.as_mut(), Some(vectors.as_mut()));
    self_adjoint_evd(gram.as_ref(), values, left, Par::Seq, stack, tuning)
        .map_err(|_| Error::input("the SVD did not converge; lower `train.learning_rate`"))?;
    // Eigenvalues come smallest first.
    let mut values: Vec<_> = (0..size).rev().map(|i| squares[i].max(0.0).sqrt()).collect();
    let floor = cutoff * values[0];
    values.truncate(values.partition_point(|&value| value > floor).max(1));
    let vectors = vectors.reverse_cols().subcols(0, values.len()).to_owned();
    Ok((values, vectors))
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::testing::*;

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
        factors.resize(1);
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
