//! One student's NDCG and average precision, averaged over every order of tied scores.

use serde::{Deserialize, Serialize};

use crate::cohort::Choice;
use crate::kernels::{Standing, standing};
use crate::pairs::level;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    Ndcg,
    Map,
}

impl Metric {
    pub const ALL: [Self; 2] = [Self::Ndcg, Self::Map];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ndcg => "ndcg",
            Self::Map => "map",
        }
    }
}

#[derive(Clone)]
pub struct Judge {
    levels: u32,
    /// At t, the sum of the discounts 1 / log₂(position + 1) of the first t positions.
    discounts: Vec<f64>,
    /// The standing and gain of each listed college, in the order of the list.
    listed: Vec<(Standing, f64)>,
}

impl Judge {
    pub fn new(levels: u32, colleges: usize) -> Self {
        let mut discounts = vec![0.0];
        for position in 1..=colleges {
            discounts.push(discounts[position - 1] + 1.0 / (position as f64 + 1.0).log2());
        }
        Self { levels, discounts, listed: Vec::new() }
    }

    /// Finds where a list, which must not be empty, stands among a student's scores.
    pub fn place(&mut self, scores: &[f32], list: &[Choice]) -> &Self {
        self.listed.clear();
        self.listed.extend(list.iter().map(|choice| {
            let gain = f64::from(level(choice.place, self.levels));
            (standing(scores, scores[choice.college as usize]), gain)
        }));
        self
    }

    pub fn measure(&self, metric: Metric, k: usize) -> f64 {
        match metric {
            Metric::Ndcg => self.ndcg(k),
            Metric::Map => self.average_precision(k),
        }
    }

    /// NDCG@k = Σ gain / log₂(position + 1) over the first k positions, divided by its best value.
    fn ndcg(&self, k: usize) -> f64 {
        let discount = |above: usize, tied: usize| {
            (self.discounts[k.min(above + tied)] - self.discounts[k.min(above)]) / tied as f64
        };
        let (mut found, mut best) = (0.0, 0.0);
        for (ideal, &(Standing { above, tied }, gain)) in self.listed.iter().enumerate() {
            found += gain * discount(above, tied);
            best += gain * discount(ideal, 1);
        }
        found / best
    }

    /// AP@k = Σ (listed colleges up to here) / position, over the listed colleges in the first k
    /// positions, divided by min(listed, k). Within a tie, each term is its expected value.
    fn average_precision(&self, k: usize) -> f64 {
        let standings = self.listed.iter().map(|listed| listed.0);
        let mut standings: Vec<_> = standings.filter(|standing| standing.above < k).collect();
        standings.sort_unstable_by_key(|standing| standing.above);
        let (mut total, mut earlier) = (0.0, 0.0);
        for tie in standings.chunk_by(|a, b| a == b) {
            let (Standing { above, tied }, hits) = (tie[0], tie.len() as f64);
            let hit_given_a_hit = (hits - 1.0) / (tied as f64 - 1.0).max(1.0);
            for ahead in 0..tied.min(k - above) {
                let so_far = earlier + 1.0 + ahead as f64 * hit_given_a_hit;
                total += hits / tied as f64 * so_far / (above + ahead + 1) as f64;
            }
            earlier += hits;
        }
        total / self.listed.len().min(k) as f64
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// The student lists the first `listed` of the five colleges, in order, with three levels.
    fn measure(scores: &[f32], listed: u32, metric: Metric, k: usize) -> f64 {
        let list: Vec<_> = (0..listed).map(|i| Choice { college: i, place: i }).collect();
        Judge::new(3, 5).place(scores, &list).measure(metric, k)
    }

    #[test]
    fn a_worked_case_gives_its_known_answers() {
        let b_d_a_e_c = [3.0, 5.0, 1.0, 4.0, 2.0];
        for (scores, metric, k, expected) in [
            (b_d_a_e_c, Metric::Ndcg, 2, 0.4693),
            (b_d_a_e_c, Metric::Ndcg, 5, 0.8162),
            (b_d_a_e_c, Metric::Map, 2, 0.5000),
            (b_d_a_e_c, Metric::Map, 5, 0.7556),
            ([1.0; 5], Metric::Ndcg, 2, 0.4592),
            ([1.0; 5], Metric::Ndcg, 5, 0.7430),
        ] {
            let found = measure(&scores, 3, metric, k);
            assert!((found - expected).abs() < 5e-5, "{metric:?}@{k}: {found}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_tie_scores_the_mean_of_all_its_orders(
            scores in vec(0u8..3, 5), listed in 1u32..=5, k in 1usize..7,
        ) {
            let digits = |code: u32| [1, 5, 25, 125, 625].map(|unit| code / unit % 5);
            let orders = (0..3125).map(digits).filter(|order| (0..5).all(|d| order.contains(&d)));
            for metric in Metric::ALL {
                let broken = orders.clone().map(|order| {
                    let nudged = scores.iter().zip(order).map(|(&s, o)| f32::from(s) + o as f32 / 9.0);
                    measure(&nudged.collect::<Vec<_>>(), listed, metric, k)
                });
                let tied: Vec<_> = scores.iter().copied().map(f32::from).collect();
                let mean = broken.sum::<f64>() / 120.0;
                prop_assert!((measure(&tied, listed, metric, k) - mean).abs() < 1e-9);
            }
        }
    }
}
