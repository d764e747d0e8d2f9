//! Scores read as odds: σ(rₐ − r_b) is the chance that a student prefers a to b.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::kernels::{ABSENT, Buffer, Winner, ranknet_loss, ranknet_pair, sigmoid};
use crate::{cohort::Choice, pairs::level, random::Stream};

const BINS: usize = 10;
const DRAWS_A_STUDENT: usize = 32;
/// A bin of fewer pairs is mostly noise.
const MIN_PAIRS: f64 = 50.0;

/// Working space for one student's log loss.
#[derive(Default)]
pub struct LogLoss(Vec<Winner>, Buffer);

impl LogLoss {
    /// The mean of −log σ(rₐ − r_b) over the pairs with lₐ > l_b; NaN if there is none.
    /// `row` is used up.
    pub fn of(&mut self, row: &mut [f32], open: usize, list: &[Choice], levels: u32) -> f64 {
        let winners = &mut self.0;
        winners.clear();
        winners.extend(list.iter().map(|choice| {
            let score = std::mem::replace(&mut row[choice.college], ABSENT);
            Winner { score, complement: 0.0, weight: 1.0, gradient: 0.0 }
        }));
        let mut total = f64::from(ranknet_loss(row, winners, &mut self.1));
        let mut pairs = list.len() * (open - list.len());
        for (choice, winner) in list.iter().zip(&*winners) {
            let ours = level(choice.place, levels);
            let beaten = &winners[list.partition_point(|x| level(x.place, levels) >= ours)..];
            let loss = |loser: &Winner| f64::from(ranknet_pair(winner.score - loser.score, 0.0).0);
            total += beaten.iter().map(loss).sum::<f64>();
            pairs += beaten.len();
        }
        total / pairs as f64
    }
}

/// Pairs, binned by the chance given to their favourite. Each bin holds the number of pairs, the
/// sum of that chance, and how often the favourite was preferred.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Calibration([[f64; 3]; BINS]);

impl Calibration {
    /// Draws evenly among the student's pairs.
    pub fn add(&mut self, row: &[f32], list: &[Choice], levels: u32, draws: &mut Stream) {
        for _ in 0..DRAWS_A_STUDENT {
            let winner = list[draws.random_range(0..list.len())];
            let other = draws.random_range(0..row.len());
            let listed = list.iter().find(|choice| usize::from(choice.college) == other);
            let is_no_lower = |x: &Choice| level(x.place, levels) >= level(winner.place, levels);
            if row[other] == ABSENT || listed.is_some_and(is_no_lower) {
                continue;
            }
            let margin = row[winner.college] - row[other];
            let chance = f64::from(sigmoid(margin.abs()));
            let right = if margin == 0.0 { 0.5 } else { f64::from(margin > 0.0) };
            let bin = &mut self.0[(((2.0 * chance - 1.0) * BINS as f64) as usize).min(BINS - 1)];
            *bin = [bin[0] + 1.0, bin[1] + chance, bin[2] + right];
        }
    }

    pub fn merge(&mut self, other: &Self) {
        let sums = self.0.as_flattened_mut().iter_mut();
        sums.zip(other.0.as_flattened()).for_each(|(sum, term)| *sum += term);
    }

    /// Each bin's stated chance, and the observed one.
    pub fn points(&self) -> Vec<(f64, f64)> {
        let filled = self.0.iter().filter(|bin| bin[0] >= MIN_PAIRS);
        filled.map(|[count, stated, right]| (stated / count, right / count)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{random::stream, testing::list_of};

    #[test]
    fn the_log_loss_matches_a_hand_calculation() {
        let list = list_of([(0, 0), (1, 1)]);
        let found = LogLoss::default().of(&mut [3f32.ln(), 0.0, ABSENT, 2f32.ln()], 3, &list, 10);
        // The three pairs have the chances 3/4, 3/5 and 1/3.
        assert!((found + 0.15f64.ln() / 3.0).abs() < 1e-6);
    }

    #[test]
    fn true_odds_are_calibrated_and_doubled_ones_are_not() {
        let gap = |scale: f32| {
            let (mut calibration, draws) = (Calibration::default(), &mut stream(0, "", 0));
            for _ in 0..40_000 {
                let margin: f32 = draws.random_range(-3.0..3.0);
                let college = u32::from(draws.random::<f32>() < sigmoid(margin));
                calibration.add(&[0.0, scale * margin], &list_of([(college, 0)]), 10, draws);
            }
            calibration.points().iter().map(|x| (x.0 - x.1).abs()).fold(0.0, f64::max)
        };
        assert!(gap(1.0) < 0.03 && gap(2.0) > 0.1);
    }
}
