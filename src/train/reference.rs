//! Plain stochastic gradient descent, one pair at a time: the twin of the threaded path.

use std::sync::Arc;

use ndarray::Array2;
use rand::seq::SliceRandom;

use super::loss::Tally;
use super::shards::{Shard, Shards};
use crate::error::{Error, Result};
use crate::features::Market;
use crate::kernels::{Buffer, add_outer, bilinear, ranknet_pair};
use crate::pairs::{Entry, doubt};
use crate::ragged::Ragged;
use crate::random::Stream;

/// A random order of all pairs has to be held in memory, at 16 bytes a pair.
const MOST_PAIRS: u64 = 250_000_000;

struct Pair {
    student: u32,
    winner: u32,
    loser: u32,
    doubt: f32,
}

pub struct Reference<'a> {
    markets: &'a [Market],
    shards: Vec<Arc<Shard>>,
    /// Each student's shard and row in it.
    places: Vec<(usize, usize)>,
    students: Ragged<(usize, f32)>,
    pairs: Vec<Pair>,
    rate: f32,
    weights: Buffer,
    shape: (usize, usize),
}

impl<'a> Reference<'a> {
    pub fn new(shards: &'a Shards, rate: f32) -> Result<Self> {
        let pairs = shards.census.pairs;
        if pairs > MOST_PAIRS {
            return Err(Error::input(format!(
                "`train.mode = \"reference\"` takes at most {MOST_PAIRS} pairs and there are \
                 {pairs}; use another mode, or sample with `pairs.unlisted`"
            )));
        }
        let mut reference = Self {
            markets: shards.markets,
            shards: shards.get(&(0..shards.len()).collect::<Vec<_>>())?,
            places: Vec::new(),
            students: Ragged::default(),
            pairs: Vec::with_capacity(pairs as usize),
            rate,
            weights: Buffer::default(),
            shape: shards.shape(),
        };
        reference.weights.matrix(reference.shape.0, reference.shape.1).fill(0.0);
        (0..shards.len()).for_each(|shard| reference.expand(shard));
        Ok(reference)
    }

    fn expand(&mut self, index: usize) {
        let shard = &self.shards[index];
        for (row, contest) in shard.contests.iter().enumerate() {
            let open = self.markets[shard.market].open(&shard.students, row);
            let is_implied = |&college: &u32| {
                contest.implied && contest.entries.iter().all(|entry| entry.college != college)
            };
            let implied = (0..open.len()).map(|nth| open.nth(nth)).filter(is_implied);
            let implied: Vec<_> = implied.map(|college| Entry { college, level: 0 }).collect();
            for (winner, beaten) in contest.duels() {
                self.pairs.extend(beaten.iter().chain(&implied).map(|loser| Pair {
                    student: self.students.len() as u32,
                    winner: winner.college,
                    loser: loser.college,
                    doubt: doubt(winner.level, loser.level),
                }));
            }
            self.places.push((index, row));
            self.students.push(shard.students.rows.entries(row));
        }
    }

    pub fn set_weights(&mut self, weights: &Array2<f32>) {
        self.weights.matrix(self.shape.0, self.shape.1).assign(weights);
    }

    pub fn shuffle(&mut self, stream: &mut Stream) {
        self.pairs.shuffle(stream);
    }

    /// W ← W − η (σ(o) − p*) x (cₐ − c_b)ᵀ, with o = xᵀ W (cₐ − c_b).
    /// A pair's features count as the last of its college's.
    pub fn epoch(&mut self, stream: &mut Stream) -> Tally {
        self.shuffle(stream);
        let weights = self.weights.slice(self.shape.0 * self.shape.1);
        let mut difference = Buffer::default();
        let difference = difference.slice(self.shape.1);
        let college_width = self.markets[0].colleges.rows.width();
        let mut total = 0.0;
        for pair in &self.pairs {
            let (index, row) = self.places[pair.student as usize];
            let (shard, a, b) = (&self.shards[index], pair.winner as usize, pair.loser as usize);
            let market = &self.markets[shard.market];
            let (of_colleges, of_pairs) = difference.split_at_mut(college_width);
            market.colleges.rows.difference(a, b, of_colleges);
            if !of_pairs.is_empty() {
                let [a, b] = [a, b].map(|j| market.pair_features(&shard.students, row, j));
                of_pairs.iter_mut().enumerate().for_each(|(f, out)| *out = a[f] - b[f]);
            }
            let x = &self.students[pair.student as usize];
            let (loss, slope) = ranknet_pair(bilinear(x, weights, difference), pair.doubt);
            add_outer(-self.rate * slope, x, weights, difference);
            total += f64::from(loss);
        }
        Tally::of_pairs(total, self.pairs.len() as f64)
    }

    pub fn weights(&self) -> Array2<f32> {
        self.weights.last_matrix().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::features::Rows;
    use crate::pairs::Contests;
    use crate::random::stream;
    use crate::testing::all_close;

    fn rows(dense: Array2<f32>) -> Rows {
        let hot = Array2::zeros((dense.nrows(), 0));
        Rows { dense, hot, hot_width: 0 }
    }

    #[test]
    fn steps_match_a_hand_calculation() {
        let colleges = [rows(array![[1.0, 0.0], [0.0, 3.0]]).into()];
        let load = |_| {
            let mut contests = Contests::default();
            contests.push(&mut vec![Entry { college: 0, level: 2 }], true);
            let students = rows(array![[1.0, 2.0]]).into();
            Ok(Shard { market: 0, students, contests })
        };
        let shards = Shards::open(1, &load, &colleges).unwrap();
        let mut reference = Reference::new(&shards, 0.1).unwrap();
        let direction = array![[1.0, -3.0], [2.0, -6.0]];

        // o = 0, so L = ln 2 and the step is 0.1 · (σ(2) − 0.5) = 0.0380797.
        let loss = reference.epoch(&mut stream(0, "", 0)).loss;
        assert!((loss - 2f64.ln()).abs() < 1e-6);
        assert!(all_close(&reference.weights(), &(&direction * 0.038_079_7), 1e-6));

        // o = 0.0380797 · 50 = 1.903985 and σ(o) = 0.870342, so it grows by 0.0010455.
        reference.epoch(&mut stream(0, "", 1));
        assert!(all_close(&reference.weights(), &(&direction * 0.039_125_2), 1e-6));
    }
}
