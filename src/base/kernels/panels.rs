//! Products with a matrix that serves many times, and so is laid out for them once.

use ndarray::{ArrayView2, ArrayViewMut2};
use pulp::{Arch, Simd, WithSimd};

/// The number of columns in a panel: four of the widest vectors.
pub const PANEL: usize = 64;
/// The number of rows whose sums stay in registers together.
const ROWS: usize = 6;
/// This many lines of a panel stay in the cache while the rows pass.
const DEPTH: usize = 256;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct PanelLine([f32; PANEL]);

/// A matrix cut into panels of columns, each of which lies in one piece. The last is padded with 0.
pub struct Panels {
    lines: Vec<PanelLine>,
    shape: (usize, usize),
}

impl Panels {
    pub fn new(matrix: ArrayView2<f32>) -> Self {
        let (depth, width) = matrix.dim();
        let cell = |row, column| matrix.get((row, column)).copied().unwrap_or(0.0);
        let line = |start: usize, row| PanelLine(std::array::from_fn(|at| cell(row, start + at)));
        let starts = (0..width).step_by(PANEL);
        let lines = starts.flat_map(|start| (0..depth).map(move |row| line(start, row)));
        Self { lines: lines.collect(), shape: (depth, width) }
    }

    /// out = a·B, or with `adds`, out += a·B. Further columns of `a` and of `out` are passed over.
    pub fn multiply(&self, a: ArrayView2<f32>, out: ArrayViewMut2<f32>, adds: bool) {
        Arch::new().dispatch(PanelProduct { panels: self, a: a.view(), out: out.reborrow(), adds });
    }
}

/// outᵢ += a · the row `chosen[i]` of `vectors`, with the same bits that a product by panels gives.
pub fn add_dots<I: Into<usize> + Copy>(
    a: &[f32],
    vectors: ArrayView2<f32>,
    chosen: &[I],
    out: &mut [f32],
) {
    let vectors = vectors.to_slice().expect("row-major");
    Arch::new().dispatch(ChosenDots { a, vectors, chosen, out });
}

const SUMS: usize = 8;

/// The sums over the first entries of `a` and of the `rows`, and how many those are. Only code for
/// `wide` vectors takes any, four at a time.
#[inline(always)]
#[allow(unused_variables)]
fn first_sums(a: &[f32], rows: [&[f32]; SUMS], wide: bool) -> ([f32; SUMS], usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(pulp::x86::V3 { avx, fma, .. }) = pulp::x86::V3::try_new().filter(|_| wide) {
        let (factors, mut sums) = (a.as_chunks::<4>().0, avx._mm256_setzero_ps());
        let mut fours = [factors; SUMS];
        fours
            .iter_mut()
            .zip(rows)
            .for_each(|(fours, row)| *fours = &row.as_chunks().0[..factors.len()]);
        for (k, factors) in factors.iter().enumerate() {
            let mut lines = [sums; 4];
            for (at, line) in lines.iter_mut().enumerate() {
                *line = avx._mm256_set_m128(pulp::cast(fours[at + 4][k]), pulp::cast(fours[at][k]));
            }
            let low = [
                avx._mm256_unpacklo_ps(lines[0], lines[1]),
                avx._mm256_unpacklo_ps(lines[2], lines[3]),
            ];
            let high = [
                avx._mm256_unpackhi_ps(lines[0], lines[1]),
                avx._mm256_unpackhi_ps(lines[2], lines[3]),
            ];
            for ([left, right], factors) in [low, high].into_iter().zip(factors.as_chunks::<2>().0)
            {
                sums = fma._mm256_fmadd_ps(
                    avx._mm256_set1_ps(factors[0]),
                    avx._mm256_shuffle_ps::<0x44>(left, right),
                    sums,
                );
                sums = fma._mm256_fmadd_ps(
                    avx._mm256_set1_ps(factors[1]),
                    avx._mm256_shuffle_ps::<0xEE>(left, right),
                    sums,
                );
            }
        }
        return (pulp::cast(sums), 4 * factors.len());
    }
    ([0.0; SUMS], 0)
}

struct ChosenDots<'a, I> {
    a: &'a [f32],
    vectors: &'a [f32],
    chosen: &'a [I],
    out: &'a mut [f32],
}

impl<I: Into<usize> + Copy> WithSimd for ChosenDots<'_, I> {
    type Output = ();

    /// Each sum must keep its order, so several are worked on side by side.
    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self { a: all, vectors, chosen, out } = self;
        for (part, a) in all.chunks(DEPTH).enumerate() {
            for (chosen, out) in chosen.chunks(SUMS).zip(out.chunks_mut(SUMS)) {
                let mut rows = [a; SUMS];
                for (at, row) in rows.iter_mut().enumerate() {
                    let start = chosen[at.min(chosen.len() - 1)].into() * all.len() + part * DEPTH;
                    *row = &vectors[start..][..a.len()];
                }
                let (mut sums, done) = first_sums(a, rows, S::F32_LANES >= 8);
                for (k, &factor) in a.iter().enumerate().skip(done) {
                    for (sum, row) in sums.iter_mut().zip(rows) {
                        let is_fused = S::F32_LANES > 1;
                        *sum = if is_fused {
                            factor.mul_add(row[k], *sum)
                        } else {
                            factor * row[k] + *sum
                        };
                    }
                }
                out.iter_mut().zip(sums).for_each(|(out, sum)| *out += sum);
            }
        }
    }
}

struct PanelProduct<'a> {
    panels: &'a Panels,
    a: ArrayView2<'a, f32>,
    out: ArrayViewMut2<'a, f32>,
    adds: bool,
}

impl WithSimd for PanelProduct<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // AVX-512 has 32 registers, and the others may have only 16. A lone row leaves room for more sums.
        match (self.a.nrows(), S::F32_LANES) {
            (1, 16) => self.by_strips::<S, 1, 4>(simd),
            (1, _) => self.by_strips::<S, 1, 8>(simd),
            (_, 16) => self.by_strips::<S, ROWS, 4>(simd),
            _ => self.by_strips::<S, ROWS, 2>(simd),
        }
    }
}

impl PanelProduct<'_> {
    /// A strip is `V` vectors wide, and `R` rows pass over it together.
    #[inline(always)]
    fn by_strips<S: Simd, const R: usize, const V: usize>(self, simd: S) {
        let Self { panels: &Panels { ref lines, shape: (depth, width) }, a, out, adds } = self;
        let ((height, a_width), out_width, strip) = (a.dim(), out.ncols(), V * S::F32_LANES);
        let (a, out) = (a.to_slice().expect("row-major"), out.into_slice().expect("row-major"));
        for from in (0..depth.max(1)).step_by(DEPTH) {
            let (count, adds) = (DEPTH.min(depth - from), adds || from > 0);
            for column in (0..width).step_by(strip) {
                let lines = &lines[column / PANEL * depth + from..][..count];
                let columns = strip.min(width - column);
                for top in (0..height).step_by(R) {
                    let mut rows = [&a[..0]; R];
                    for (at, row) in rows.iter_mut().enumerate() {
                        *row = &a[(top + at).min(height - 1) * a_width + from..][..count];
                    }
                    let sums = tile::<S, R, V>(simd, rows, lines, column % PANEL / strip);
                    for (sums, row) in sums.iter().zip(top..height) {
                        let out = &mut out[row * out_width + column..][..columns];
                        if columns == strip {
                            for (out, &sum) in S::as_mut_simd_f32s(out).0.iter_mut().zip(sums) {
                                *out = if adds { simd.add_f32s(*out, sum) } else { sum };
                            }
                        } else {
                            let sums: &[f32] = bytemuck::cast_slice(sums);
                            for (out, &sum) in out.iter_mut().zip(sums) {
                                *out = if adds { *out + sum } else { sum };
                            }
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn tile<S: Simd, const R: usize, const V: usize>(
    simd: S,
    rows: [&[f32]; R],
    lines: &[PanelLine],
    strip: usize,
) -> [[S::f32s; V]; R] {
    let mut sums = [[simd.splat_f32s(0.0); V]; R];
    for (k, line) in lines.iter().enumerate() {
        let vectors = S::as_simd_f32s(&line.0).0.as_chunks::<V>().0[strip];
        for (sums, row) in sums.iter_mut().zip(rows) {
            let factor = simd.splat_f32s(row[k]);
            for (sum, vector) in sums.iter_mut().zip(vectors) {
                *sum = simd.mul_add_e_f32s(factor, vector, *sum);
            }
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use ndarray::s;

    use super::*;
    use crate::kernels::lanes::instruction_sets;
    use crate::testing::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_product_by_panels_equals_the_plain_one(
            height in prop_oneof![Just(1), 2usize..15], depth in prop_oneof![0usize..9, 250usize..260], width in 0usize..140,
            adds: bool, seed: u64,
        ) {
            let (a, b) = (random_matrix(height, depth + 1, seed), random_matrix(depth, width, !seed));
            let start = random_matrix(height, width + 2, seed ^ 1);
            let (mut plain, kept) = (start.clone(), &start.slice(s![.., ..width]) * f32::from(adds));
            plain.slice_mut(s![.., ..width]).assign(&(kept + a.slice(s![.., ..depth]).dot(&b)));
            for arch in instruction_sets() {
                let (panels, mut out) = (&Panels::new(b.view()), start.clone());
                arch.dispatch(PanelProduct { panels, a: a.view(), out: out.view_mut(), adds });
                prop_assert!(all_close(&out, &plain, 1e-4));

                let (chosen, vectors) = (&Vec::from_iter((0..width).rev().step_by(3)), Vec::from_iter(b.t().iter().copied()));
                let mut dots = Vec::from_iter(chosen.iter().map(|&at| start[[0, at]] * f32::from(adds)));
                arch.dispatch(ChosenDots { a: &a.row(0).to_vec()[..depth], vectors: &vectors, chosen, out: &mut dots });
                prop_assert_eq!(dots, Vec::from_iter(chosen.iter().map(|&at| out[[0, at]])));
            }
        }
    }
}
