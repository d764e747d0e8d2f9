//! Dot products in 8 bits, with a bound on their error. They are four times as fast as exact ones,
//! and tell which few of those are worth working out.

use ndarray::{ArrayView1, ArrayView2, ArrayViewMut2};

/// How many vectors are multiplied at once on each side.
const ROWS: usize = 4;
const COLUMNS: usize = 32;
/// The product of two rounded vectors' lengths stays under this, so their dot product fits 16 bits.
const LARGEST_SUM: f32 = 32_700.0;
/// The processor adds two products of a byte and one of these entries with saturation. That cannot
/// happen while two neighbours together stay under this.
const LARGEST_PAIR: f32 = 127.0;
/// What is added to the other side's entries, which the processor takes without a sign.
const OFFSET: i16 = 128;
/// Covers the rounding of float32 sums, as a share of the two lengths' product for each term.
const ROUNDING: f32 = 2.0 * f32::EPSILON;

/// Two neighbouring entries of each of [`COLUMNS`] vectors.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line([i8; 2 * COLUMNS]);

/// Many vectors, rounded on one scale.
pub struct CoarseVectors {
    /// A line for each two dimensions, for one strip of [`COLUMNS`] vectors after another.
    lines: Vec<Line>,
    /// The sum with which each vector starts, which takes [`OFFSET`] out again.
    starts: Vec<[i16; COLUMNS]>,
    scale: f32,
    /// The greatest length of a rounded vector, and of what rounding has taken from one.
    longest: f32,
    largest_error: f32,
}

fn length(entries: impl Iterator<Item = f32>) -> f32 {
    entries.map(|x| x * x).sum::<f32>().sqrt()
}

impl CoarseVectors {
    /// Rounds the rows of `vectors`. `None` if this processor would gain nothing, or they have no scale.
    pub fn new(vectors: ArrayView2<f32>) -> Option<Self> {
        let rows = || vectors.outer_iter().map(|row| row.to_slice().expect("row-major"));
        let pairs = rows().flat_map(|row| row.chunks(2)).map(|x| x.iter().map(|x| x.abs()).sum());
        let longest = rows().map(|row| length(row.iter().copied())).fold(0.0, f32::max);
        let scale = (LARGEST_PAIR / pairs.fold(0.0, f32::max)).min(LARGEST_SUM.sqrt() / longest);
        if !strips::is_available() || !scale.is_normal() {
            return None;
        }
        let (depth, strips) = (vectors.ncols().div_ceil(2), vectors.nrows().div_ceil(COLUMNS));
        let (lines, starts) = (vec![Line([0; _]); strips * depth], vec![[0; _]; strips]);
        let mut all = Self { lines, starts, scale, longest: 0.0, largest_error: 0.0 };
        for (at, row) in rows().enumerate() {
            let (strip, column) = (at / COLUMNS, at % COLUMNS);
            let rounded = || row.iter().map(|x| (x * scale).round_ties_even());
            for (dimension, entry) in rounded().enumerate() {
                all.lines[strip * depth + dimension / 2].0[2 * column + dimension % 2] =
                    entry as i8;
                let start = &mut all.starts[strip][column];
                *start = start.wrapping_sub(OFFSET * entry as i16);
            }
            let errors = rounded().zip(row).map(|(entry, x)| entry - x * scale);
            all.largest_error = all.largest_error.max(length(errors));
            all.longest = all.longest.max(length(rounded()));
        }
        Some(all)
    }

    /// How many columns [`multiply`](Self::multiply) writes: one for each vector, and some of padding.
    pub fn width(&self) -> usize {
        COLUMNS * self.starts.len()
    }

    /// Sets `out` to about the dot products of the rows of `a` with these vectors. Returns for each
    /// row how far at most they lie from those in float32.
    pub fn multiply(&self, a: ArrayView2<f32>, out: ArrayViewMut2<f32>) -> Vec<f32> {
        let depth = a.ncols().div_ceil(2);
        let mut entries = vec![[0; ROWS]; a.nrows().div_ceil(ROWS) * depth];
        let (mut factors, mut errors) = (Vec::new(), Vec::new());
        for (at, row) in a.outer_iter().enumerate() {
            let pairs = entries[at / ROWS * depth..].iter_mut().map(|x| &mut x[at % ROWS]);
            let (factor, error) = self.round(row, pairs);
            factors.push(factor);
            errors.push(error);
        }
        strips::multiply(self, &entries, &factors, out.into_slice().expect("row-major"));
        errors
    }

    /// Writes each two entries of a rounded `row` twice into one of `pairs`. Returns the factor that
    /// turns its sums into dot products, and the bound on their error.
    fn round<'a>(
        &self,
        row: ArrayView1<f32>,
        pairs: impl Iterator<Item = &'a mut u32>,
    ) -> (f32, f32) {
        // Adding this leaves the nearest integer in a float's lowest bits.
        const SHIFTER: f32 = 12_582_912.0;
        let (size, entries) = (row.dot(&row).sqrt(), row.to_slice().expect("row-major"));
        // Rounding moves each entry by a half at most.
        let room = LARGEST_SUM / self.longest - (entries.len() as f32).sqrt() / 2.0;
        let largest = entries.iter().fold(0, |most, x| x.abs().to_bits().max(most));
        let scale = (room / size).min(f32::from(i8::MAX) / f32::from_bits(largest));
        if !(scale * self.scale).is_normal() || scale < 0.0 {
            return (0.0, 2.0 * size * self.longest / self.scale);
        }
        let mut squares = [0.0; 2];
        for (two, out) in entries.chunks(2).zip(pairs) {
            let mut bytes = [OFFSET as u8; 2];
            for ((byte, square), x) in bytes.iter_mut().zip(&mut squares).zip(two) {
                let shifted = x * scale + SHIFTER;
                *byte = byte.wrapping_add(shifted.to_bits() as u8);
                *square += (shifted - SHIFTER - x * scale).powi(2);
            }
            *out = u32::from_le_bytes([bytes[0], bytes[1], bytes[0], bytes[1]]);
        }
        // a·b − â·b̂ = a·(b − b̂) + (a − â)·b̂
        let of_theirs = self.largest_error + ROUNDING * (entries.len() + 4) as f32 * self.longest;
        let of_ours = (squares[0] + squares[1]).sqrt() / scale;
        (
            (scale * self.scale).recip(),
            1.001 * (size * of_theirs + of_ours * self.longest) / self.scale,
        )
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod strips {
    pub fn is_available() -> bool {
        false
    }

    pub fn multiply(_: &super::CoarseVectors, _: &[[u32; super::ROWS]], _: &[f32], _: &mut [f32]) {
        unreachable!("no vectors are rounded for this processor")
    }
}

#[cfg(target_arch = "x86_64")]
mod strips {
    use std::arch::x86_64::__m256i;

    use pulp::{NullaryFnOnce, cast, x86::V3};

    use super::{COLUMNS, CoarseVectors, ROWS};

    pub fn is_available() -> bool {
        V3::is_available()
    }

    pub fn multiply(
        vectors: &CoarseVectors,
        entries: &[[u32; ROWS]],
        factors: &[f32],
        out: &mut [f32],
    ) {
        let simd = V3::try_new().expect("the vectors were rounded for it");
        simd.vectorize(Product { simd, vectors, entries, factors, out });
    }

    struct Product<'a> {
        simd: V3,
        vectors: &'a CoarseVectors,
        entries: &'a [[u32; ROWS]],
        factors: &'a [f32],
        out: &'a mut [f32],
    }

    impl NullaryFnOnce for Product<'_> {
        type Output = ();

        /// The sums may wrap around on the way, since each fits in the end.
        #[inline(always)]
        fn call(self) {
            let Self { simd: V3 { avx, avx2, .. }, vectors, entries, factors, out } = self;
            let (depth, strips) =
                (vectors.lines.len() / vectors.starts.len(), vectors.starts.len());
            let out = out.as_chunks_mut::<COLUMNS>().0;
            for (strip, lines) in vectors.lines.chunks_exact(depth).enumerate() {
                for (tile, entries) in entries.chunks_exact(depth).enumerate() {
                    let mut sums: [[__m256i; 2]; ROWS] = [cast(vectors.starts[strip]); ROWS];
                    for (line, pairs) in lines.iter().zip(entries) {
                        let theirs: [__m256i; 2] = cast(line.0);
                        for (sums, &pair) in sums.iter_mut().zip(pairs) {
                            let ours = avx._mm256_set1_epi32(pair as i32);
                            for (sum, theirs) in sums.iter_mut().zip(theirs) {
                                *sum = avx2._mm256_add_epi16(
                                    *sum,
                                    avx2._mm256_maddubs_epi16(ours, theirs),
                                );
                            }
                        }
                    }
                    for (row, sums) in (ROWS * tile..factors.len()).zip(sums) {
                        let sums: [i16; COLUMNS] = cast(sums);
                        let factor = factors[row];
                        for (out, sum) in out[row * strips + strip].iter_mut().zip(sums) {
                            *out = factor * f32::from(sum);
                        }
                    }
                }
            }
        }
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::testing::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_coarse_product_lies_within_its_bound_of_the_plain_one(
            rows in 2usize..10, columns in 1usize..70, depth in 1usize..140, decay in 0.3f32..1.0, power in -9i32..9, seed: u64,
        ) {
            let scales = ndarray::Array1::from_iter((0..depth).map(|at| decay.powi(at as i32 / 4)));
            let mut a = random_matrix(rows, depth, seed) * &scales * 10f32.powi(power);
            let b = random_matrix(columns, depth, !seed) * &scales;
            // Parallel vectors give the largest sums, and one of zeros has no scale.
            a.row_mut(0).assign(&b.row(0));
            a.row_mut(1).fill(0.0);
            let Some(coarse) = CoarseVectors::new(b.view()) else { return Ok(()) };
            let mut out = Array2::from_elem((rows, coarse.width()), f32::NAN);
            let errors = coarse.multiply(a.view(), out.view_mut());
            let longest = b.outer_iter().map(|x| x.dot(&x).sqrt()).fold(0.0, f32::max);
            for ((row, column), plain) in a.dot(&b.t()).indexed_iter() {
                prop_assert!((out[[row, column]] - plain).abs() <= errors[row]);
                prop_assert!(errors[row] <= 0.1 * longest * a.row(row).dot(&a.row(row)).sqrt());
            }
        }
    }
}
