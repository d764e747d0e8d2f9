//! Dense matrix products. ndarray holds the data; faer multiplies, since it uses AVX-512.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use ndarray::{ArrayView2, ArrayViewMut2};

#[inline]
pub fn view(matrix: ArrayView2<'_, f32>) -> MatRef<'_, f32> {
    let (rows, columns) = matrix.dim();
    MatRef::from_row_major_slice(matrix.to_slice().expect("row-major"), rows, columns)
}

#[inline]
pub fn view_mut(matrix: ArrayViewMut2<'_, f32>) -> MatMut<'_, f32> {
    let (rows, columns) = matrix.dim();
    MatMut::from_row_major_slice_mut(matrix.into_slice().expect("row-major"), rows, columns)
}

/// out = a·b, or out += a·b. It runs on one thread, since callers share out whole blocks.
pub fn multiply(out: MatMut<'_, f32>, accum: Accum, a: MatRef<'_, f32>, b: MatRef<'_, f32>) {
    matmul(out, accum, a, b, 1.0, Par::Seq);
}
