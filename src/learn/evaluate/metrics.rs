//! One student's metrics, each averaged over every order of tied scores.

use super::options::{AT_CUTOFF, Convention};
use super::ranking::Ranking;
use crate::{cohort::Choice, index::CollegeIndex, kernels::Rank, pairs::level};

#[derive(Clone, Copy)]
struct ListedCollege {
    college: CollegeIndex,
    rank: Rank,
    level: u32,
    gain: f64,
    is_first: bool,
}

#[derive(Clone)]
pub struct RankMetrics {
    levels: u32,
    convention: Convention,
    /// Entry t is the sum of the discounts 1 / log₂(position + 1) of the first t positions.
    discounts: Vec<f64>,
    /// The listed colleges, in the order of the list.
    listed: Vec<ListedCollege>,
    /// The listed colleges that reach above a cutoff, best first.
    found: Vec<ListedCollege>,
}

impl RankMetrics {
    pub fn new(levels: u32, convention: Convention, colleges: usize) -> Self {
        let mut discounts = vec![0.0];
        for position in 1..=colleges {
            discounts.push(discounts[position - 1] + 1.0 / (position as f64 + 1.0).log2());
        }
        Self { levels, convention, discounts, listed: Vec::new(), found: Vec::new() }
    }

    /// Finds where a list, which must not be empty, stands in a ranking.
    pub fn place(&mut self, ranking: Ranking, list: &[Choice]) -> &mut Self {
        let top = f64::from(self.levels);
        self.listed.clear();
        self.listed.extend(list.iter().map(|&Choice { college, place }| {
            let level = level(place, self.levels);
            let gain = match self.convention {
                // The gain is divided by 2^K, which does not change NDCG, so that no K overflows.
                Convention::Boosters => (f64::from(level) - top).exp2() - (-top).exp2(),
                _ => f64::from(level),
            };
            let (rank, is_first) = (ranking.rank_of(college), place == list[0].place);
            ListedCollege { college, rank, level, gain, is_first }
        }));
        self
    }

    pub fn break_ties(&mut self, ranking: Ranking, precedence: &[u32]) {
        for listed in &mut self.listed {
            listed.rank = ranking.untied(listed.college, listed.rank, precedence);
        }
    }

    /// NDCG@k = Σ gain / log₂(position + 1) over the first k positions, divided by its best value.
    pub fn ndcg(&self, k: usize) -> f64 {
        let discounts =
            |from: usize, count: usize| self.discounts[k.min(from + count)] - self.discounts[from];
        let (mut found, mut best) = (0.0, 0.0);
        for (ideal, &ListedCollege { rank, gain, .. }) in self.listed.iter().enumerate() {
            let Rank { above, tied } = rank;
            if above < k {
                found += gain * discounts(above, tied) / tied as f64;
            }
            if ideal < k {
                best += gain * discounts(ideal, 1);
            }
        }
        found / best
    }

    /// The metrics of the first k positions. With h listed colleges among them:
    /// AP = Σ (listed colleges up to here) / position over those h, divided by min(listed, k);
    /// recall = h / listed; precision = h / k; a hit is h > 0; RR = 1 / the first one's position.
    pub fn at(&mut self, k: usize) -> [f64; AT_CUTOFF.len()] {
        self.found.clear();
        self.found.extend(self.listed.iter().filter(|listed| listed.rank.above < k));
        if self.found.is_empty() {
            return Default::default();
        }
        self.found.sort_unstable_by_key(|listed| listed.rank.above);
        let (mut precisions, mut earlier, mut hits, mut firsts) = (0.0, 0.0, 0.0, 0.0);
        let (mut missed, mut reciprocal) = (1.0, 0.0);
        for tie in self.found.chunk_by(|a, b| a.rank == b.rank) {
            let (Rank { above, tied }, count) = (tie[0].rank, tie.len() as f64);
            let (inside, share) = (tied.min(k - above), 1.0 / tied as f64);
            let hit_given_a_hit = (count - 1.0) / (tied as f64 - 1.0).max(1.0);
            for ahead in 0..inside {
                let per_position = 1.0 / (above + ahead + 1) as f64;
                precisions +=
                    count * share * (earlier + 1.0 + ahead as f64 * hit_given_a_hit) * per_position;
                let is_the_first_hit = missed * (count / (tied - ahead) as f64).min(1.0);
                reciprocal += is_the_first_hit * per_position;
                missed -= is_the_first_hit;
            }
            earlier += count;
            hits += count * inside as f64 * share;
            firsts += (tie.iter().filter(|x| x.is_first).count() * inside) as f64 * share;
        }
        let listed = self.listed.len();
        let reachable =
            if self.convention == Convention::TrecEval { listed } else { listed.min(k) };
        [
            self.ndcg(k),
            precisions / reachable as f64,
            hits / listed as f64,
            hits / k as f64,
            1.0 - missed,
            reciprocal,
            firsts / self.listed.partition_point(|x| x.is_first) as f64,
        ]
    }

    /// The share of the student's pairs that are in the right order, a tie counting half.
    /// NaN if there is no pair.
    pub fn pair_accuracy(&self, open: usize) -> f64 {
        let count = self.listed.len();
        // Wins are counted in halves. Two listed colleges win one pair between them, which is taken
        // off again.
        let won = |x: &ListedCollege| 2 * (open - x.rank.above) - x.rank.tied - 1;
        let mut right = self.listed.iter().map(won).sum::<usize>() - count * (count - 1);
        let mut pairs = count * (open - count);
        for winner in &self.listed {
            let beaten = &self.listed[self.listed.partition_point(|x| x.level >= winner.level)..];
            let halves =
                |x: &ListedCollege| (x.rank.above.cmp(&winner.rank.above) as isize + 1) as usize;
            right += beaten.iter().map(halves).sum::<usize>();
            pairs += beaten.len();
        }
        right as f64 / (2 * pairs) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    fn list(places: &[u32]) -> Vec<Choice> {
        list_of((0..).zip(places.iter().copied()))
    }

    #[test]
    fn a_worked_case_gives_its_known_answers() {
        let b_d_a_e_c = [3.0, 5.0, 1.0, 4.0, 2.0];
        for (scores, convention, metric, expected) in [
            (b_d_a_e_c, Convention::Matchrank, 0, [0.4693, 0.8162]),
            (b_d_a_e_c, Convention::Boosters, 0, [0.3374, 0.7332]),
            (b_d_a_e_c, Convention::Matchrank, 1, [0.5000, 0.7556]),
            (b_d_a_e_c, Convention::TrecEval, 1, [0.3333, 0.7556]),
            ([1.0; 5], Convention::Matchrank, 0, [0.4592, 0.7430]),
        ] {
            let mut metrics = RankMetrics::new(3, convention, 5);
            metrics.place(Ranking::Row(&scores), &list(&[0, 1, 2]));
            for (k, expected) in [2, 5].into_iter().zip(expected) {
                let error = (metrics.at(k)[metric] - expected).abs();
                assert!(error < 5e-5, "{convention:?} {metric} {k}");
            }
        }
    }

    #[test]
    fn exponential_gain_does_not_overflow_on_a_long_list() {
        let (list, scores) =
            (list(&Vec::from_iter(0..5000)), Vec::from_iter((0..5000).map(|j| -j as f32)));
        let mut metrics = RankMetrics::new(1_000_000, Convention::Boosters, 5000);
        assert!((metrics.place(Ranking::Row(&scores), &list).ndcg(5000) - 1.0).abs() < 1e-12);
    }

    /// From the definitions, for the colleges in `order`; the last value is the pair accuracy.
    fn plain(order: &[usize], places: &[u32], k: usize) -> [f64; 8] {
        let gain = |j: usize| places.get(j).map_or(0.0, |&place| f64::from(level(place, 3)));
        let dcg = |order: &[usize]| -> f64 {
            order.iter().take(k).zip(2..).map(|(&j, at)| gain(j) / f64::from(at).log2()).sum()
        };
        let positions = (1..).zip(order).take(k).filter(|x| *x.1 < places.len());
        let hits: Vec<_> = positions.map(|x| f64::from(x.0)).collect();
        let precisions: f64 = hits.iter().zip(1..).map(|(at, nth)| f64::from(nth) / at).sum();
        let firsts =
            |all: &[usize]| all.iter().filter(|&&j| places.get(j) == Some(&0)).count() as f64;
        let pairs =
            ndarray::indices((5, 5)).into_iter().filter(|&(a, b)| gain(order[a]) > gain(order[b]));
        let pairs: Vec<_> = pairs.map(|(a, b)| f64::from(a < b)).collect();
        [
            dcg(order) / dcg(&[0, 1, 2, 3, 4]),
            precisions / places.len().min(k) as f64,
            hits.len() as f64 / places.len() as f64,
            hits.len() as f64 / k as f64,
            f64::from(!hits.is_empty()),
            hits.first().map_or(0.0, |at| 1.0 / at),
            firsts(&order[..k.min(5)]) / firsts(order),
            pairs.iter().sum::<f64>() / pairs.len() as f64,
        ]
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn each_metric_is_its_definitions_mean_over_the_orders_of_a_tie(
            scores in vec(0u8..4, 5), steps in vec(0u32..2, 0..5), k in 1usize..7,
        ) {
            let places: Vec<_> = (0..=steps.len()).map(|at| steps[..at].iter().sum()).collect();
            let digits = |code: usize| [1, 5, 25, 125, 625].map(|unit| code / unit % 5);
            let orders = (0..3125).map(digits).filter(|order| (0..5).all(|j| order.contains(&j)));
            let orders = orders.filter(|order| order.is_sorted_by(|&a, &b| scores[a] >= scores[b]));
            let each: Vec<_> = orders.map(|order| plain(&order, &places, k)).collect();

            let row: Vec<_> = scores.iter().copied().map(f32::from).collect();
            let mut metrics = RankMetrics::new(3, Convention::Matchrank, 5);
            let values = metrics.place(Ranking::Row(&row), &list(&places)).at(k);
            for (metric, found) in values.into_iter().chain([metrics.pair_accuracy(5)]).enumerate() {
                let mean = each.iter().map(|x| x[metric]).sum::<f64>() / each.len() as f64;
                prop_assert!((found - mean).abs() < 1e-9 || found.is_nan() && mean.is_nan(), "{metric}");
            }
        }
    }
}
