//! Products with rows of 16-bit integers, which hold features in half the memory of floats.

use pulp::{Arch, Simd, WithSimd};

/// A row is padded to a multiple of this many numbers, which is two of the widest vectors.
pub const NARROW_BLOCK: usize = 32;
const HALF: usize = NARROW_BLOCK / 2;
/// A number is held as a multiple of this, which covers −32 to 32.
const STEP: f32 = 1.0 / 1024.0;
/// Adding 1.5 · 2²³ to a float leaves the nearest integer in the low bits of its mantissa.
const SHIFTER: f32 = 12_582_912.0;
/// Each integer is stored with this added, so that it is never negative.
const BIAS: f32 = 32_768.0;

/// Packs `numbers`, whose count is a multiple of [`NARROW_BLOCK`]. Each word has a number of a
/// block's first half in its low bits, and the matching one of the second half in its high bits.
pub fn narrow(numbers: &[f32]) -> Vec<u32> {
    let bits =
        |x: f32| ((x / STEP).clamp(1.0 - BIAS, BIAS - 1.0) + (BIAS + SHIFTER)).to_bits() & 0xffff;
    let mut words = vec![0; numbers.len() / 2];
    let blocks =
        words.as_chunks_mut::<HALF>().0.iter_mut().zip(numbers.as_chunks::<NARROW_BLOCK>().0);
    super::vectorized(
        #[inline(always)]
        || {
            for (words, block) in blocks {
                for (at, word) in words.iter_mut().enumerate() {
                    *word = bits(block[at]) | bits(block[HALF + at]) << 16;
                }
            }
        },
    );
    words
}

/// The numbers that [`narrow`] packed, as they were rounded.
pub fn widen(words: &[u32]) -> impl Iterator<Item = f32> {
    let half = |block: &[u32], shift: u32| {
        Vec::from_iter(block.iter().map(|x| ((x >> shift & 0xffff) as f32 - BIAS) * STEP))
    };
    words.chunks(HALF).flat_map(move |block| [half(block, 0), half(block, 16)].concat())
}

/// The low and the high number of each word, in steps.
#[inline(always)]
fn halves<S: Simd>(simd: S, words: S::u32s) -> [S::f32s; 2] {
    let low = simd.and_u32s(words, simd.splat_u32s(0xffff));
    let high = simd.wrapping_dyn_shr_u32s(words, simd.splat_u32s(16));
    let (shifter, offset) = (simd.splat_u32s(SHIFTER.to_bits()), simd.splat_f32s(SHIFTER + BIAS));
    [
        simd.sub_f32s(simd.transmute_f32s_u32s(simd.or_u32s(low, shifter)), offset),
        simd.sub_f32s(simd.transmute_f32s_u32s(simd.or_u32s(high, shifter)), offset),
    ]
}

/// outᵢ = rowᵢ · weights, where the rows are as long as `weights`.
pub fn narrow_dots(rows: &[u32], weights: &[f32], out: &mut [f32]) {
    Arch::new().dispatch(Dots(rows, weights, out));
}

struct Dots<'a>(&'a [u32], &'a [f32], &'a mut [f32]);

impl WithSimd for Dots<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(rows, weights, out) = self;
        for (row, out) in rows.chunks_exact(weights.len() / 2).zip(out) {
            let mut sums = [simd.splat_f32s(0.0); 2];
            for (words, weights) in
                row.as_chunks::<HALF>().0.iter().zip(weights.as_chunks::<NARROW_BLOCK>().0)
            {
                let both = S::as_simd_f32s(&weights[..HALF])
                    .0
                    .iter()
                    .zip(S::as_simd_f32s(&weights[HALF..]).0);
                for (&words, (&first, &second)) in S::as_simd_u32s(words).0.iter().zip(both) {
                    let [low, high] = halves(simd, words);
                    sums = [
                        simd.mul_add_e_f32s(low, first, sums[0]),
                        simd.mul_add_e_f32s(high, second, sums[1]),
                    ];
                }
            }
            *out = STEP * simd.reduce_sum_f32s(simd.add_f32s(sums[0], sums[1]));
        }
    }
}

/// out = Σ factorsᵢ · rowᵢ, where the rows are as long as `out`.
pub fn narrow_sum(rows: &[u32], factors: &[f32], out: &mut [f32]) {
    Arch::new().dispatch(Sum(rows, factors, out));
}

struct Sum<'a>(&'a [u32], &'a [f32], &'a mut [f32]);

impl WithSimd for Sum<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(rows, factors, out) = self;
        let stride = out.len() / 2 / S::F32_LANES;
        let rows = S::as_simd_u32s(rows).0;
        for (block, out) in out.as_chunks_mut::<NARROW_BLOCK>().0.iter_mut().enumerate() {
            let (first, second) = out.split_at_mut(HALF);
            let both = S::as_mut_simd_f32s(first).0.iter_mut().zip(S::as_mut_simd_f32s(second).0);
            for (at, (first, second)) in (block * HALF / S::F32_LANES..).zip(both) {
                let mut sums = [simd.splat_f32s(0.0); 2];
                for (row, &factor) in rows.chunks_exact(stride).zip(factors) {
                    let ([low, high], factor) =
                        (halves(simd, row[at]), simd.splat_f32s(STEP * factor));
                    sums = [
                        simd.mul_add_e_f32s(low, factor, sums[0]),
                        simd.mul_add_e_f32s(high, factor, sums[1]),
                    ];
                }
                [*first, *second] = sums;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::{kernels::lanes::instruction_sets, random::stream};

    #[test]
    fn packed_rows_give_the_plain_products() {
        for (seed, (count, width)) in [(0, 32), (1, 32), (7, 64), (130, 96)].into_iter().enumerate()
        {
            let draws = &mut stream(0, "narrow", seed);
            let mut numbers =
                |count| Vec::from_iter((0..count).map(|_| draws.random_range(-31.0..31f32)));
            let (matrix, weights, factors) =
                (numbers(count * width), numbers(width), numbers(count));
            let rows = narrow(&matrix);
            let plain = Vec::from_iter(widen(&rows));
            assert!(plain.iter().zip(&matrix).all(|(a, b)| (a - b).abs() <= STEP));
            for set in instruction_sets() {
                let (mut dots, mut sum) = (vec![f32::NAN; count], vec![f32::NAN; width]);
                set.dispatch(Dots(&rows, &weights, &mut dots));
                set.dispatch(Sum(&rows, &factors, &mut sum));
                for (row, dot) in plain.chunks(width).zip(dots) {
                    assert!(
                        (row.iter().zip(&weights).map(|(x, w)| x * w).sum::<f32>() - dot).abs()
                            < 0.05
                    );
                }
                for (at, sum) in sum.into_iter().enumerate() {
                    let terms = plain.chunks(width).zip(&factors).map(|(row, x)| row[at] * x);
                    assert!((terms.sum::<f32>() - sum).abs() < 0.05);
                }
            }
        }
    }

    #[test]
    fn numbers_past_the_range_are_clipped() {
        let clipped = Vec::from_iter(widen(&narrow(&[1e9, -1e9].repeat(HALF))));
        assert!(clipped.chunks(2).all(|x| x == [32.0 - STEP, STEP - 32.0]));
    }
}
