//! Products with a matrix of ones and zeros, given as the positions of each row's ones.
//! Their plain twin is the dense product, in the tests of `features::Rows`.

use ndarray::{ArrayView2, ArrayViewMut2};
use pulp::Arch;

/// Stands in a slot that sets no feature.
pub const NO_FEATURE: u32 = u32::MAX;

/// out[i] += Σ source[f] over the features f in hot[i]
pub fn gather_rows(hot: ArrayView2<u32>, source: ArrayView2<f32>, out: ArrayViewMut2<f32>) {
    add_rows(hot, source, out, |row, feature| (feature, row));
}

/// out[f] += source[i] for the features f in hot[i]
pub fn scatter_rows(hot: ArrayView2<u32>, source: ArrayView2<f32>, out: ArrayViewMut2<f32>) {
    add_rows(hot, source, out, |row, feature| (row, feature));
}

#[inline(always)]
fn add_rows(
    hot: ArrayView2<u32>,
    source: ArrayView2<f32>,
    out: ArrayViewMut2<f32>,
    from_and_to: impl Fn(usize, usize) -> (usize, usize),
) {
    let width = source.ncols();
    let source = source.to_slice().expect("row-major");
    let out = out.into_slice().expect("row-major");
    Arch::new().dispatch(
        #[inline(always)]
        || {
            for (row, features) in hot.outer_iter().enumerate() {
                for &feature in features {
                    if feature != NO_FEATURE {
                        let (from, to) = from_and_to(row, feature as usize);
                        let sums = &mut out[to * width..][..width];
                        for (sum, term) in sums.iter_mut().zip(&source[from * width..][..width]) {
                            *sum += term;
                        }
                    }
                }
            }
        },
    );
}

/// out = sourceᵀ
pub fn transpose(source: ArrayView2<f32>, out: ArrayViewMut2<f32>) {
    let (rows, columns) = source.dim();
    let source = source.to_slice().expect("row-major");
    transpose::transpose(source, out.into_slice().expect("row-major"), columns, rows);
}
