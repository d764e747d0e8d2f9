//! The dense algebra under the factors, on one thread so that threads change no bit.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par, diag::Diag};

use crate::error::{Error, Result};

/// Singular values below this share of the largest are rounding error in a float32 W.
const NOISE: f64 = 1e-6;

pub fn product(a: MatRef<f64>, b: MatRef<f64>) -> Mat<f64> {
    let mut out = Mat::zeros(a.nrows(), b.ncols());
    matmul(&mut out, Accum::Replace, a, b, 1.0, Par::Seq);
    out
}

/// From A Aᵀ, the singular values of A, largest first, and its left singular vectors.
/// There are as many as its rank, and at least one.
pub fn spectrum(gram: &Mat<f64>) -> Result<(Vec<f64>, Mat<f64>)> {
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
    let floor = NOISE * values[0];
    values.truncate(values.partition_point(|&value| value > floor).max(1));
    let vectors = vectors.reverse_cols().subcols(0, values.len()).to_owned();
    Ok((values, vectors))
}
