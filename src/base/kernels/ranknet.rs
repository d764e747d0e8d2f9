//! The RankNet loss of a few winners against a whole row of losers.

use pulp::{Arch, Simd, WithSimd};

use super::buffer::{Buffer, LINE};
use super::lanes::{LogSum, exp};
use super::order::ABSENT;

/// Past this gap between a loser and a winner, the square of e^gap nears the end of `f32`.
const WIDEST_GAP: f32 = 42.0;

/// A listed college, set against every loser of a row.
#[derive(Debug, Clone, Copy)]
pub struct Winner {
    pub score: f32,
    /// 1 − p*, which keeps its precision where p* is close to 1.
    pub complement: f32,
    /// What each of its pairs counts for.
    pub weight: f32,
    /// ∂L/∂score, to which each pair adds.
    pub gradient: f32,
}

/// σ(x) = 1 / (1 + e⁻ˣ)
#[inline]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

/// L = log(1 + eᵒ) − p*·o and ∂L/∂o = σ(o) − p*, for the margin o and the complement 1 − p*.
#[inline]
pub fn ranknet_pair(margin: f32, complement: f32) -> (f32, f32) {
    let small = (-margin.abs()).exp();
    let upset = if margin < 0.0 { 1.0 } else { small } / (1.0 + small);
    let loss = (1.0 + small).ln() + (-margin).max(0.0) + complement * margin;
    (loss, complement - upset)
}

/// Sums the loss over winners × losers. `row` comes in as the losers' scores, [`ABSENT`]
/// elsewhere, and goes out as ∂L/∂score, 0 elsewhere.
pub fn ranknet_row(row: &mut [f32], winners: &mut [Winner], scratch: &mut Buffer) -> f32 {
    Arch::new().dispatch(Row::<true> { row, winners, scratch })
}

/// The loss of [`ranknet_row`] without its gradient, which spares the divisions.
pub fn ranknet_loss(row: &mut [f32], winners: &mut [Winner], scratch: &mut Buffer) -> f32 {
    Arch::new().dispatch(Row::<false> { row, winners, scratch })
}

fn ranknet_row_plain(row: &mut [f32], winners: &mut [Winner]) -> f32 {
    let mut total = 0.0;
    for loser in row {
        let score = std::mem::take(loser);
        for winner in winners.iter_mut().filter(|_| score != ABSENT) {
            let (loss, gradient) = ranknet_pair(winner.score - score, winner.complement);
            total += f64::from(winner.weight * loss);
            winner.gradient += winner.weight * gradient;
            *loser -= winner.weight * gradient;
        }
    }
    total as f32
}

struct Row<'a, const GRADIENT: bool> {
    row: &'a mut [f32],
    winners: &'a mut [Winner],
    scratch: &'a mut Buffer,
}

impl<const GRADIENT: bool> WithSimd for Row<'_, GRADIENT> {
    type Output = f32;

    /// e⁻ᵒ = e^(loser − top) · e^(top − winner), so a college costs one exp and a pair none. Two
    /// pairs share a division and a step of the logarithm: 1/a = b/(ab), log a + log b = log ab.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f32 {
        let Self { row, winners, .. } = self;
        let padded = row.len().next_multiple_of(2 * LINE);
        let (strengths, out) = self.scratch.slice(2 * padded).split_at_mut(padded);
        strengths[..row.len()].copy_from_slice(row);
        strengths[row.len()..].fill(ABSENT);
        let strengths = S::as_mut_simd_f32s(strengths).0;
        let gradients = S::as_mut_simd_f32s(out).0;
        let (zero, one) = (simd.splat_f32s(0.0), simd.splat_f32s(1.0));
        let absent = simd.splat_f32s(ABSENT);

        let offset = simd.splat_f32s(-winners.iter().map(|w| w.weight * w.complement).sum::<f32>());
        let (mut top, mut sum, mut count) = (absent, zero, zero);
        for (&score, gradient) in strengths.iter().zip(gradients.iter_mut()) {
            let skipped = simd.equal_f32s(score, absent);
            top = simd.max_f32s(top, score);
            sum = simd.add_f32s(sum, simd.select_f32s(skipped, zero, score));
            count = simd.add_f32s(count, simd.select_f32s(skipped, zero, one));
            if GRADIENT {
                *gradient = simd.select_f32s(skipped, zero, offset);
            }
        }
        let top = simd.reduce_max_f32s(top);
        let (sum, count) = (simd.reduce_sum_f32s(sum), simd.reduce_sum_f32s(count));
        if count == 0.0 || winners.iter().any(|w| top - w.score > WIDEST_GAP) {
            return ranknet_row_plain(row, winners);
        }
        for strength in strengths.iter_mut() {
            *strength = exp(simd, simd.sub_f32s(*strength, simd.splat_f32s(top)));
        }

        let mut loss = 0.0;
        for winner in winners.iter_mut().filter(|winner| winner.weight != 0.0) {
            let weakness = (top - winner.score).exp();
            let [factor, push] = [weakness, winner.weight * weakness].map(|x| simd.splat_f32s(x));
            let (mut upsets, mut logs) = (zero, LogSum::new(simd));
            for (&[a, b], gradients) in
                strengths.as_chunks().0.iter().zip(gradients.as_chunks_mut::<2>().0)
            {
                let wholes =
                    (simd.mul_add_e_f32s(a, factor, one), simd.mul_add_e_f32s(b, factor, one));
                let product = simd.mul_f32s(wholes.0, wholes.1);
                logs.add(simd, product);
                if !GRADIENT {
                    continue;
                }
                let inverse = simd.div_f32s(one, product);
                // σ(−o) for each of the two pairs, divided by `weakness`.
                let a = simd.mul_f32s(simd.mul_f32s(a, wholes.1), inverse);
                let b = simd.mul_f32s(simd.mul_f32s(b, wholes.0), inverse);
                gradients[0] = simd.mul_add_e_f32s(push, a, gradients[0]);
                gradients[1] = simd.mul_add_e_f32s(push, b, gradients[1]);
                upsets = simd.add_f32s(upsets, simd.add_f32s(a, b));
            }
            winner.gradient += winner.weight
                * (winner.complement * count - weakness * simd.reduce_sum_f32s(upsets));
            let margins = winner.score * count - sum;
            loss += winner.weight * (logs.total(simd) + winner.complement * margins);
        }
        if GRADIENT {
            row.copy_from_slice(&out[..row.len()]);
        }
        loss
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::lanes::instruction_sets;
    use crate::testing::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_row_equals_its_pairs_taken_one_by_one(
            losers in vec(prop::option::weighted(0.9, -1f32..1.0), 0..200),
            winners in vec((-1f32..1.0, 0f32..0.3, 0u8..3), 0..8),
            spread in prop::sample::select(vec![0.0, 1.0, 8.0, 21.0, 45.0, 1000.0]),
        ) {
            let scores: Vec<_> = losers.iter().map(|s| s.map_or(ABSENT, |s| s * spread)).collect();
            let winner = |(score, complement, weight): (f32, f32, u8)| {
                Winner { score: score * spread, complement, weight: f32::from(weight) / 2.0, gradient: 1.0 }
            };
            let winners: Vec<_> = winners.into_iter().map(winner).collect();
            let (mut plain_row, mut plain_winners) = (scores.clone(), winners.clone());
            let plain = ranknet_row_plain(&mut plain_row, &mut plain_winners);
            for arch in instruction_sets() {
                let (row, winners) = (&mut scores.clone(), &mut winners.clone());
                let scratch = &mut Buffer::default();
                let alone = Row::<false> { row: &mut row.clone(), winners: &mut winners.clone(), scratch };
                prop_assert!(close(arch.dispatch(alone), plain, 1e-3));
                let loss = arch.dispatch(Row::<true> { row, winners, scratch });
                prop_assert!(close(loss, plain, 1e-3), "{loss} {plain}");
                prop_assert!(row.iter().zip(&plain_row).all(|(&a, &b)| close(a, b, 1e-4)));
                for (fast, plain) in winners.iter().zip(&plain_winners) {
                    prop_assert!(close(fast.gradient, plain.gradient, 1e-4));
                }
            }
        }
    }
}
