//! Products with a sparse matrix, given as the positions of each row's ones, or of its values.
//! Their plain twin is the dense product, in the tests of `features::Rows`.

use ndarray::{ArrayView2, ArrayViewMut2};
use pulp::{Arch, Simd, WithSimd};

use super::lanes::vectorized;
use crate::ragged::Ragged;

/// Stands in a slot that sets no feature.
pub const NO_FEATURE: u32 = u32::MAX;

/// outᵢ += Σ source_f over the features f of row i
pub fn gather_rows(hot: ArrayView2<u32>, source: ArrayView2<f32>, out: ArrayViewMut2<f32>) {
    Arch::new().dispatch(AddRows::<true>(hot.view(), source.view(), out.reborrow()));
}

/// out_f += sourceᵢ for the features f of row i
pub fn scatter_rows(hot: ArrayView2<u32>, source: ArrayView2<f32>, out: ArrayViewMut2<f32>) {
    Arch::new().dispatch(AddRows::<false>(hot.view(), source.view(), out.reborrow()));
}

struct AddRows<'a, const GATHER: bool>(
    ArrayView2<'a, u32>,
    ArrayView2<'a, f32>,
    ArrayViewMut2<'a, f32>,
);

impl<const GATHER: bool> WithSimd for AddRows<'_, GATHER> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(hot, source, out) = self;
        let width = source.ncols();
        let source = source.to_slice().expect("row-major");
        let out = out.into_slice().expect("row-major");
        let slots = hot.to_slice().expect("row-major").chunks_exact(hot.ncols().max(1));
        for (row, features) in slots.enumerate() {
            for &feature in features.iter().filter(|&&feature| feature != NO_FEATURE) {
                let feature = feature as usize;
                let (from, to) = if GATHER { (feature, row) } else { (row, feature) };
                let (terms, terms_tail) = S::as_simd_f32s(&source[from * width..][..width]);
                let (sums, sums_tail) = S::as_mut_simd_f32s(&mut out[to * width..][..width]);
                for (sum, &term) in sums.iter_mut().zip(terms) {
                    *sum = simd.add_f32s(*sum, term);
                }
                for (sum, term) in sums_tail.iter_mut().zip(terms_tail) {
                    *sum += term;
                }
            }
        }
    }
}

/// outᵢ += Σ x · source_f over the features f of row i, and their values x
pub fn gather_terms(terms: &Ragged<(u32, f32)>, source: ArrayView2<f32>, out: ArrayViewMut2<f32>) {
    add_scaled_rows::<true>(terms, source, out);
}

/// out_f += x · sourceᵢ for the features f of row i, and their values x
pub fn scatter_terms(terms: &Ragged<(u32, f32)>, source: ArrayView2<f32>, out: ArrayViewMut2<f32>) {
    add_scaled_rows::<false>(terms, source, out);
}

fn add_scaled_rows<const GATHER: bool>(
    terms: &Ragged<(u32, f32)>,
    source: ArrayView2<f32>,
    out: ArrayViewMut2<f32>,
) {
    let width = source.ncols();
    let source = source.to_slice().expect("row-major");
    let out = out.into_slice().expect("row-major");
    let rows = terms.iter().enumerate();
    vectorized(
        #[inline(always)]
        || {
            for (row, entries) in rows {
                for &(feature, value) in entries {
                    let feature = feature as usize;
                    let (from, to) = if GATHER { (feature, row) } else { (row, feature) };
                    let sums = out[to * width..][..width].iter_mut();
                    for (sum, term) in sums.zip(&source[from * width..][..width]) {
                        *sum += value * term;
                    }
                }
            }
        },
    );
}
