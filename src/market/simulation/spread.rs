//! The mean of a measure over the draws, and the range that holds 90% of them, in fixed memory.

use serde::{Deserialize, Serialize};

/// The ends are found for this many draws at a time, and averaged.
const BLOCK: u32 = 100;
/// The 5th of 100 from either end bounds 90% of further draws.
const TAIL: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Default)]
pub struct Spread {
    count: u32,
    /// Whether any draw had no bound. The others alone would give a mean that is too extreme.
    is_unbounded: bool,
    mean: f64,
    /// This block's lowest values, and its highest with their signs turned, in order.
    tails: [[f64; TAIL]; 2],
    /// The mean ends of the earlier blocks.
    ends: [f64; 2],
}

impl Spread {
    /// A draw in which the measure is NaN does not count, and an infinite one leaves no interval.
    pub fn add(&mut self, value: f64) {
        self.is_unbounded |= value.is_infinite();
        if !value.is_finite() {
            return;
        } else if self.count.is_multiple_of(BLOCK) {
            (self.ends, self.tails) = (self.ends(), [[f64::INFINITY; TAIL]; 2]);
        }
        self.count += 1;
        // Dividing first keeps the largest numbers from overflowing.
        self.mean += value / f64::from(self.count) - self.mean / f64::from(self.count);
        for (tail, value) in self.tails.iter_mut().zip([value, -value]) {
            let at = tail.partition_point(|&other| other <= value);
            if at < TAIL {
                tail[at..].rotate_right(1);
                tail[at] = value;
            }
        }
    }

    fn ends(&self) -> [f64; 2] {
        let Some(last) = self.count.checked_sub(1) else { return [0.0; 2] };
        let size = last % BLOCK + 1;
        let nth = ((size as usize + 1) / 20).max(1);
        let share = f64::from(size) / f64::from(self.count);
        [0, 1]
            .map(|end| self.ends[end] + (share * self.tails[end][nth - 1] - share * self.ends[end]))
    }

    /// The range is widened to hold the mean, which a rare outcome may pull outside it.
    pub fn interval(&self) -> Option<Interval> {
        let ([low, high], value) = (self.ends(), self.mean);
        let interval = Interval { value, low: low.min(value), high: (0.0 - high).max(value) };
        (self.count > 0 && !self.is_unbounded).then_some(interval)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_ends_are_those_of_each_sorted_block_averaged(mut values in vec(-9f64..9.0, 1..350)) {
            let mut spread = Spread::default();
            values.iter().chain([&f64::NAN]).for_each(|&value| spread.add(value));
            let (count, mut plain) = (values.len() as f64, [0.0; 3]);
            for block in values.chunks_mut(100) {
                block.sort_by(f64::total_cmp);
                let (nth, size) = (((block.len() + 1) / 20).max(1), block.len() as f64);
                let terms = [block.iter().sum(), size * block[nth - 1], size * block[block.len() - nth]];
                plain.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term / count);
            }
            let Interval { value, low, high } = spread.interval().unwrap();
            let plain = [plain[0], plain[1].min(plain[0]), plain[2].max(plain[0])];
            prop_assert!([value, low, high].iter().zip(plain).all(|(a, b)| (a - b).abs() < 1e-9));
        }
    }

    #[test]
    fn the_largest_numbers_have_a_mean() {
        let mut spread = Spread::default();
        (0..200).for_each(|draw| spread.add(if draw % 2 == 0 { 1e308 } else { -1e308 }));
        let Interval { value, low, high } = spread.interval().unwrap();
        assert!(value.abs() < 1e300 && [low, high] == [-1e308, 1e308]);
    }

    #[test]
    fn a_measure_that_never_changes_is_exact() {
        let mut spread = Spread::default();
        assert_eq!(spread.interval(), None);
        (0..333).for_each(|_| spread.add(0.1));
        assert_eq!(spread.interval(), Some(Interval { value: 0.1, low: 0.1, high: 0.1 }));
    }
}
