//! A matrix transposed in registers, eight rows by eight columns at a time.

use ndarray::{ArrayView2, ArrayViewMut2};

/// out = sourceᵀ
pub fn transpose(source: ArrayView2<f32>, out: ArrayViewMut2<f32>) {
    let (rows, columns) = source.dim();
    let source = source.to_slice().expect("row-major");
    let out = out.into_slice().expect("row-major");
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V3::try_new().filter(|_| rows.min(columns) >= tiles::SIDE) {
        return simd.vectorize(tiles::Tiles { simd, source, out, rows, columns });
    }
    transpose::transpose(source, out, columns, rows);
}

#[cfg(target_arch = "x86_64")]
mod tiles {
    use std::arch::x86_64::__m256;

    use pulp::{NullaryFnOnce, x86::V3};

    pub const SIDE: usize = 8;

    /// Both sides have at least [`SIDE`] cells.
    pub struct Tiles<'a> {
        pub simd: V3,
        pub source: &'a [f32],
        pub out: &'a mut [f32],
        pub rows: usize,
        pub columns: usize,
    }

    impl NullaryFnOnce for Tiles<'_> {
        type Output = ();

        /// The last tile of a side overlaps the one before, so that no edge is left over.
        #[inline(always)]
        fn call(self) {
            let Self { simd, source, out, rows, columns } = self;
            // Two tiles in a row fill a line of the cache.
            for band in (0..rows).step_by(2 * SIDE) {
                for left in (0..columns).step_by(SIDE) {
                    for top in [band, band + SIDE] {
                        let (top, left) = (top.min(rows - SIDE), left.min(columns - SIDE));
                        let mut tile = [simd.avx._mm256_setzero_ps(); SIDE];
                        for (at, line) in tile.iter_mut().enumerate() {
                            let cells = source[(top + at) * columns + left..].first_chunk::<SIDE>();
                            *line = pulp::cast(*cells.expect("within the row"));
                        }
                        for (at, line) in turned(simd, tile).into_iter().enumerate() {
                            let cells = out[(left + at) * rows + top..].first_chunk_mut::<SIDE>();
                            *cells.expect("within the row") = pulp::cast(line);
                        }
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn turned(V3 { avx, .. }: V3, tile: [__m256; SIDE]) -> [__m256; SIDE] {
        let (mut pairs, mut fours, mut whole) = (tile, tile, tile);
        for at in [0, 2, 4, 6] {
            pairs[at] = avx._mm256_unpacklo_ps(tile[at], tile[at + 1]);
            pairs[at + 1] = avx._mm256_unpackhi_ps(tile[at], tile[at + 1]);
        }
        for (from, to) in [(0, 0), (1, 2), (4, 4), (5, 6)] {
            fours[to] = avx._mm256_shuffle_ps::<0x44>(pairs[from], pairs[from + 2]);
            fours[to + 1] = avx._mm256_shuffle_ps::<0xee>(pairs[from], pairs[from + 2]);
        }
        for at in 0..4 {
            whole[at] = avx._mm256_permute2f128_ps::<0x20>(fours[at], fours[at + 4]);
            whole[at + 4] = avx._mm256_permute2f128_ps::<0x31>(fours[at], fours[at + 4]);
        }
        whole
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::testing::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_transpose_by_tiles_equals_the_plain_one(rows in 0usize..40, columns in 0usize..40, seed: u64) {
            let (source, mut out) = (random_matrix(rows, columns, seed), Array2::zeros((columns, rows)));
            transpose(source.view(), out.view_mut());
            prop_assert_eq!(out, source.t());
        }
    }
}
