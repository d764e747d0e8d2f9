//! Places in a row of scores, found without sorting it.

use std::cmp::Reverse;

use pulp::{Arch, Simd, WithSimd};

/// The score of a college that takes no part in a row.
pub const ABSENT: f32 = f32::NEG_INFINITY;

/// The rank of one score in its row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rank {
    /// How many scores are higher.
    pub above: usize,
    /// How many are equal, itself included.
    pub tied: usize,
}

pub fn rank_of(row: &[f32], score: f32) -> Rank {
    Arch::new().dispatch(Count(row, score))
}

fn rank_of_plain(row: &[f32], score: f32) -> Rank {
    Rank {
        above: row.iter().filter(|&&other| other > score).count(),
        tied: row.iter().filter(|&&other| other == score).count(),
    }
}

struct Count<'a>(&'a [f32], f32);

impl WithSimd for Count<'_> {
    type Output = Rank;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Rank {
        let (body, tail) = S::as_simd_f32s(self.0);
        let score = simd.splat_f32s(self.1);
        let (zero, one) = (simd.splat_f32s(0.0), simd.splat_f32s(1.0));
        let (mut above, mut tied) = (zero, zero);
        for &other in body {
            let higher = simd.greater_than_f32s(other, score);
            let equal = simd.equal_f32s(other, score);
            above = simd.add_f32s(above, simd.select_f32s(higher, one, zero));
            tied = simd.add_f32s(tied, simd.select_f32s(equal, one, zero));
        }
        let tail = rank_of_plain(tail, self.1);
        Rank {
            above: simd.reduce_sum_f32s(above) as usize + tail.above,
            tied: simd.reduce_sum_f32s(tied) as usize + tail.tied,
        }
    }
}

/// Fills `best` with the `k` highest scores and their positions, best first.
/// The earlier wins a tie, and [`ABSENT`] ones are passed over.
pub fn top_k<I: From<u32> + Into<usize> + Copy>(row: &[f32], k: usize, best: &mut Vec<(I, f32)>) {
    Arch::new().dispatch(TopK(row, k, best));
}

/// An integer that rises with the score, and that is the same for −0 and +0.
#[inline(always)]
fn ordered(score: f32) -> u32 {
    let bits = (score + 0.0).to_bits();
    bits ^ ((bits as i32 >> 31) as u32 | 1 << 31)
}

#[inline(always)]
fn unordered(key: u32) -> f32 {
    f32::from_bits(if key >> 31 == 1 { key ^ 1 << 31 } else { !key })
}

const GROUPS: usize = 64;

/// Deals the row into groups, and returns their maxima and a floor, all [`ordered`]. The floor is
/// at most the k-th highest of the maxima, which cannot exceed the k-th highest score.
#[inline(always)]
fn floor_of_top<S: Simd>(simd: S, row: &[f32], k: usize) -> ([u32; GROUPS], u32) {
    let (body, tail) = row.as_chunks::<GROUPS>();
    let mut maxima = [ABSENT; GROUPS];
    maxima[..tail.len()].copy_from_slice(tail);
    for chunk in body {
        let lanes = S::as_mut_simd_f32s(&mut maxima).0.iter_mut();
        for (maximum, &scores) in lanes.zip(S::as_simd_f32s(chunk).0) {
            *maximum = simd.max_f32s(*maximum, scores);
        }
    }
    // The floor is found bit by bit, since counting takes no branch that could be mispredicted.
    // The upper half of the bits will do.
    let (keys, mut floor) = (maxima.map(ordered), 0);
    for bit in (16..32).rev() {
        let reached: u32 = keys.iter().map(|&key| u32::from(key >= floor | 1 << bit)).sum();
        floor |= u32::from(reached as usize >= k) << bit;
    }
    (keys, floor.max(ordered(f32::MIN)))
}

/// Fills `near` with the positions, in order, of every score that is at most `margin` under the
/// k-th highest, and of a few more. [`ABSENT`] ones are passed over. Returns a value that all the
/// other scores are under.
pub fn near_top<I: From<u32> + Copy>(row: &[f32], k: usize, margin: f32, near: &mut Vec<I>) -> f32 {
    Arch::new().dispatch(NearTop(row, k, margin, near))
}

/// A bit for each score that is at least `lowest`. Only code for `wide` vectors uses their masks.
#[inline(always)]
fn reaching(scores: &[f32; 64], lowest: f32, #[allow(unused_variables)] wide: bool) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if let Some(pulp::x86::V3 { avx, .. }) = pulp::x86::V3::try_new().filter(|_| wide) {
        let (lowest, mut found) = (avx._mm256_set1_ps(lowest), 0);
        for (at, &eight) in scores.as_chunks::<8>().0.iter().enumerate() {
            let mask =
                avx._mm256_cmp_ps::<{ std::arch::x86_64::_CMP_GE_OQ }>(pulp::cast(eight), lowest);
            found |= (avx._mm256_movemask_ps(mask) as u64) << (8 * at);
        }
        return found;
    }
    (0..).zip(scores).fold(0, |found, (at, &score)| found | u64::from(score >= lowest) << at)
}

struct NearTop<'a, I>(&'a [f32], usize, f32, &'a mut Vec<I>);

impl<I: From<u32> + Copy> WithSimd for NearTop<'_, I> {
    type Output = f32;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f32 {
        let Self(row, k, margin, near) = self;
        let mut floor = unordered(floor_of_top(simd, row, k).1);
        if 2 * k > GROUPS && k < row.len() {
            floor = *row.to_vec().select_nth_unstable_by(k - 1, |a, b| b.total_cmp(a)).1;
        }
        let (lowest, (body, tail), mut count) =
            ((floor - margin).max(f32::MIN), row.as_chunks(), 0);
        for (chunk, start) in body.iter().zip((0..).step_by(64)) {
            let mut found = reaching(chunk, lowest, S::F32_LANES >= 8);
            let end = count + found.count_ones() as usize;
            if near.len() < end + 4 {
                near.resize(end + 64, I::from(0));
            }
            // Four are written whether they are found or not, which takes no branch that could be
            // mispredicted.
            loop {
                for out in &mut near[count..count + 4] {
                    *out = I::from(start + found.trailing_zeros());
                    found &= found.wrapping_sub(1);
                }
                count += 4;
                if found == 0 {
                    break;
                }
            }
            count = end;
        }
        near.truncate(count);
        let last = ((row.len() - tail.len()) as u32..).zip(tail);
        near.extend(last.filter(|x| *x.1 >= lowest).map(|x| I::from(x.0)));
        lowest
    }
}

const SHORT: usize = 32;

/// Counts for each score how many come before it, which for a short row is faster than sorting.
#[inline(always)]
fn top_of_short<I: From<u32> + Copy>(row: &[f32], k: usize, best: &mut Vec<(I, f32)>) {
    let (mut scores, mut ranks) = ([ABSENT; SHORT], [0u32; SHORT]);
    scores[..row.len()].copy_from_slice(row);
    for (position, &other) in (0u32..).zip(row) {
        for ((rank, score), at) in ranks.iter_mut().zip(scores).zip(0u32..) {
            *rank += u32::from((other > score) | (other == score) & (position < at));
        }
    }
    let mut sorted = [(I::from(0), ABSENT); SHORT];
    for ((at, &score), rank) in (0..).zip(row).zip(ranks) {
        sorted[rank as usize] = (I::from(at), score);
    }
    best.clear();
    best.extend(sorted.into_iter().take(k).take_while(|entry| entry.1 != ABSENT));
}

struct TopK<'a, I>(&'a [f32], usize, &'a mut Vec<(I, f32)>);

impl<I: From<u32> + Into<usize> + Copy> WithSimd for TopK<'_, I> {
    type Output = ();

    /// Only the few groups that reach the floor are looked through.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(row, k, best) = self;
        if row.len() <= SHORT {
            return top_of_short(row, k, best);
        }
        let (keys, floor) = floor_of_top(simd, row, k);
        let lowest = unordered(floor);
        let mut groups =
            (0..GROUPS).fold(0u64, |all, group| all | u64::from(keys[group] >= floor) << group);
        best.clear();
        while groups != 0 {
            let mut at = groups.trailing_zeros() as usize;
            while at < row.len() {
                if row[at] >= lowest {
                    best.push((I::from(at as u32), row[at]));
                }
                at += GROUPS;
            }
            groups &= groups - 1;
        }
        let better_first = |&(at, score): &(I, f32)| {
            Reverse(u64::from(ordered(score)) << 32 | u64::from(!(at.into() as u32)))
        };
        if best.len() > 4 * k {
            best.select_nth_unstable_by_key(k, better_first);
            best.truncate(k);
        }
        best.sort_unstable_by_key(better_first);
        best.truncate(k);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;
    use crate::{index::CollegeIndex, kernels::lanes::instruction_sets};

    fn row_with_ties() -> impl Strategy<Value = Vec<f32>> {
        let score = prop_oneof![(-9..9).prop_map(|s| s as f32), -9f32..9.0, Just(ABSENT)];
        prop_oneof![vec(score.clone(), 1..40), vec(score, 1..400)]
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_rank_equals_the_plain_count(row in row_with_ties()) {
            for arch in instruction_sets() {
                prop_assert_eq!(arch.dispatch(Count(&row, row[0])), rank_of_plain(&row, row[0]));
            }
        }

        #[test]
        fn the_top_is_the_head_of_a_stable_sort(row in row_with_ties(), k in 0usize..80) {
            let mut sorted: Vec<_> = (0..).map(CollegeIndex).zip(row.clone()).filter(|x| x.1 != ABSENT).collect();
            sorted.sort_by(|a, b| b.1.partial_cmp(&a.1).unwrap());
            sorted.truncate(k);
            for arch in instruction_sets() {
                let mut best = vec![(CollegeIndex(7), 7.0)];
                arch.dispatch(TopK(&row, k, &mut best));
                prop_assert_eq!(&best, &sorted);

                let mut near = vec![7u32];
                let bar = arch.dispatch(NearTop(&row, k, 0.5, &mut near));
                let lowest = sorted.last().map_or(f32::MAX, |last| last.1 - 0.5);
                prop_assert!(bar <= lowest && bar > ABSENT);
                prop_assert_eq!(near, Vec::from_iter((0..).zip(&row).filter(|x| *x.1 >= bar).map(|x| x.0)));
            }
        }
    }
}
