//! Draws from a softmax by adding Gumbel noise to the logits and taking the largest. The noise
//! follows from each option's key, so adding or removing an option changes only the draws it wins.

use std::f32::consts::LN_2;

use pulp::{Arch, Simd, WithSimd};

use super::order::ABSENT;

const LANES: usize = 16;

/// A uniform draw above 0 and below 1, which follows from the key and the seed.
#[inline(always)]
fn unit(key: u32, seed: u64) -> f32 {
    let bits = (key ^ seed as u32).wrapping_mul(0x7FEB_352D);
    let bits = (bits ^ bits >> 15).wrapping_add((seed >> 32) as u32).wrapping_mul(0x846C_A68B);
    ((bits >> 9) as i32 as f32 + 0.5) / (1 << 23) as f32
}

#[inline]
pub fn gumbel(key: u32, seed: u64) -> f32 {
    -(-(-unit(key, seed)).ln_1p()).ln()
}

/// An upper bound on the noise, found without a logarithm. The noise is at most −ln u, and a
/// float's bits read as a number are at most its logarithm.
#[inline(always)]
fn gumbel_bound(key: u32, seed: u64) -> f32 {
    127.001 * LN_2 - unit(key, seed).to_bits() as i32 as f32 * (LN_2 / (1 << 23) as f32)
}

/// Sets an upper bound on each logit plus its noise, and gives the largest bound in each lane.
struct Bounds<'a> {
    logits: &'a [f32],
    keys: &'a [u32],
    seed: u64,
    bounds: &'a mut [f32],
}

impl WithSimd for Bounds<'_> {
    type Output = [f32; LANES];

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Self::Output {
        for ((bound, logit), &key) in self.bounds.iter_mut().zip(self.logits).zip(self.keys) {
            *bound = logit + gumbel_bound(key, self.seed);
        }
        let mut tops = [ABSENT; LANES];
        for lanes in self.bounds.as_chunks::<LANES>().0 {
            for (top, &bound) in tops.iter_mut().zip(lanes) {
                *top = if bound > *top { bound } else { *top };
            }
        }
        tops
    }
}

/// The position and the value of the largest logit plus noise; `None` if all are [`ABSENT`].
/// Logarithms are taken only for the few whose bound could win. `bounds` is working space.
pub fn noisy_best(
    logits: &[f32],
    keys: &[u32],
    seed: u64,
    bounds: &mut Vec<f32>,
) -> Option<(usize, f32)> {
    best_on(Arch::new(), logits, keys, seed, bounds)
}

fn best_on(
    arch: Arch,
    logits: &[f32],
    keys: &[u32],
    seed: u64,
    bounds: &mut Vec<f32>,
) -> Option<(usize, f32)> {
    bounds.resize(logits.len().next_multiple_of(LANES), ABSENT);
    bounds[logits.len()..].fill(ABSENT);
    let mut tops = arch.dispatch(Bounds { logits, keys, seed, bounds });
    let mut best = (usize::MAX, f32::MIN);
    loop {
        let lane = (1..LANES).fold(0, |a, b| if tops[b] > tops[a] { b } else { a });
        if std::mem::replace(&mut tops[lane], ABSENT) < best.1 {
            return (best.0 < logits.len()).then_some(best);
        }

        for at in (lane..logits.len()).step_by(LANES) {
            if bounds[at] >= best.1 {
                let value = logits[at] + gumbel(keys[at], seed);
                if value > best.1 || value == best.1 && at < best.0 {
                    best = (at, value);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::lanes::instruction_sets;
    use crate::{random::derived, testing::*};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_bounded_search_finds_the_plain_maximum(
            options in vec((prop_oneof![-9f32..9.0, Just(0.0), Just(ABSENT)], any::<u32>()), 0..90), seed: u64,
        ) {
            let (logits, keys): (Vec<_>, Vec<_>) = options.iter().copied().unzip();
            let noisy = options.iter().map(|&(logit, key)| logit + gumbel(key, seed)).enumerate();
            let plain = noisy.filter(|x| x.1 > ABSENT).rev().max_by(|a, b| a.1.total_cmp(&b.1));
            for arch in instruction_sets() {
                prop_assert_eq!(best_on(arch, &logits, &keys, seed, &mut vec![9.0; 200]), plain);
            }
        }
    }

    #[test]
    fn options_win_as_often_as_the_softmax_says() {
        let chances = [0.6f32, 0.25, 0.1, 0.04, 0.01];
        let keys = Vec::from_iter((0..5).map(|x| derived(1, x) as u32));
        let (mut wins, bounds) = ([0f32; 5], &mut Vec::new());
        for draw in 0..100_000 {
            wins[noisy_best(&chances.map(f32::ln), &keys, derived(2, draw), bounds).unwrap().0] +=
                1.0;
        }
        let errors = wins.iter().zip(chances).map(|(wins, x)| (wins - 1e5 * x) / (1e5 * x).sqrt());
        assert!(errors.into_iter().all(|error| error.abs() < 3.0), "{wins:?}");
    }
}
