//! Plain stochastic gradient descent, one pair at a time: the twin of the threaded path.

use std::sync::Arc;

use ndarray::Array2;
use rand::seq::SliceRandom;

use super::training_set::{TrainingSet, TrainingShard};
use super::{
    checkpoint::Checkpoint, loss::LossSum, optimizer::ModelWatcher, optimizer::Optimizer,
    state::split,
};
use crate::error::{Result, bail};
use crate::index::{CollegeIndex, PeriodIndex};
use crate::kernels::{Buffer, add_outer, bilinear, ranknet_pair};
use crate::pairs::{Entry, target_complement};
use crate::{model::Weights, monitor::Monitor, ragged::Ragged, random::Stream, random::stream};

/// A random order of all pairs has to be held in memory, at 16 bytes a pair.
const MAX_PAIRS: u64 = 250_000_000;

struct Pair {
    student: u32,
    winner: CollegeIndex,
    loser: CollegeIndex,
    complement: f32,
}

pub struct ReferenceSgd<'a> {
    data: &'a TrainingSet<'a>,
    shards: Vec<Arc<TrainingShard>>,
    /// Each student's shard and row in it.
    places: Vec<(usize, usize)>,
    students: Ragged<(usize, f32)>,
    pairs: Vec<Pair>,
    rate: f32,
    weights: Buffer,
}

impl<'a> ReferenceSgd<'a> {
    pub fn new(data: &'a TrainingSet, rate: f32, first: &Weights) -> Result<Self> {
        let pairs = data.stats.pairs;
        if pairs > MAX_PAIRS {
            bail!(
                "`train.mode = \"reference\"` takes at most {MAX_PAIRS} pairs and there are \
                 {pairs}; use another mode, or sample with `pairs.unlisted`"
            );
        }
        let mut reference = Self {
            data,
            shards: data.get(&(0..data.len()).collect::<Vec<_>>())?,
            places: Vec::new(),
            students: Ragged::default(),
            pairs: Vec::with_capacity(pairs as usize),
            rate,
            weights: Buffer::default(),
        };
        reference.set_weights(&first.joined());
        (0..data.len()).for_each(|shard| reference.expand(shard));
        Ok(reference)
    }

    fn expand(&mut self, index: usize) {
        let shard = &self.shards[index];
        for (row, group) in shard.groups.iter().enumerate() {
            let open = self.data.colleges(shard.period).open(&shard.students, row);
            let is_implied = |&college: &CollegeIndex| {
                group.implied && group.entries.iter().all(|entry| entry.college != college)
            };
            let implied = (0..open.len()).map(|nth| open.nth(nth)).filter(is_implied);
            let implied: Vec<_> = implied.map(|college| Entry { college, level: 0 }).collect();
            for (winner, beaten) in group.by_winner() {
                self.pairs.extend(beaten.iter().chain(&implied).map(|loser| Pair {
                    student: self.students.len() as u32,
                    winner: winner.college,
                    loser: loser.college,
                    complement: target_complement(winner.level, loser.level),
                }));
            }
            self.places.push((index, row));
            self.students.push(shard.students.rows.entries(row));
        }
    }

    fn set_weights(&mut self, weights: &Array2<f32>) {
        self.weights.matrix(weights.nrows(), weights.ncols()).assign(weights);
    }
}

impl Optimizer for ReferenceSgd<'_> {
    /// W ← W − η (σ(o) − p*) x (cₐ − c_b)ᵀ, with o = xᵀ W (cₐ − c_b).
    /// A pair's features count as the last of its college's.
    fn epoch(&mut self, stream: &mut Stream, _: &Monitor, watch: ModelWatcher) -> Result<LossSum> {
        self.pairs.shuffle(stream);
        let ((rows, columns), mut difference) = (self.data.shape(), Buffer::default());
        let (weights, difference) = (self.weights.slice(rows * columns), difference.slice(columns));
        let college_width = self.data.colleges(PeriodIndex::LATEST).rows().width();
        let mut total = 0.0;
        for pair in &self.pairs {
            let (index, row) = self.places[pair.student as usize];
            let (shard, a, b) = (&self.shards[index], pair.winner, pair.loser);
            let colleges = self.data.colleges(shard.period);
            let (of_colleges, of_pairs) = difference.split_at_mut(college_width);
            colleges.rows().difference(a.into(), b.into(), of_colleges);
            if !of_pairs.is_empty() {
                let [a, b] = [a, b].map(|j| colleges.pair_features(&shard.students, row, j));
                of_pairs.iter_mut().enumerate().for_each(|(f, out)| *out = a[f] - b[f]);
            }
            let x = &self.students[pair.student as usize];
            let (loss, gradient) = ranknet_pair(bilinear(x, weights, difference), pair.complement);
            add_outer(-self.rate * gradient, x, weights, difference);
            total += f64::from(loss);
        }
        watch(self.data.stats.students, &|| self.weights());
        Ok(LossSum::of_pairs(total, self.pairs.len() as f64))
    }

    fn weights(&self) -> Weights {
        let joined = [self.weights.last_matrix().to_owned(), Array2::zeros((0, 0))];
        split(&joined, &self.data.view.cohort.encoders)
    }

    fn state(&self) -> Vec<Array2<f32>> {
        vec![self.weights.last_matrix().to_owned()]
    }

    fn resume(&mut self, checkpoint: &Checkpoint, seed: u64) {
        let [weights] = &checkpoint.state[..] else { return };
        self.set_weights(weights);
        // Each epoch shuffles the order that the last one left.
        for number in 1..=checkpoint.epochs() {
            self.pairs.shuffle(&mut stream(seed, "epoch", number as usize));
        }
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::{Float64Type, Int32Type};
    use ndarray::array;

    use super::*;
    use crate::{cohort::View, pairs::PairOptions, store::columns::numbers};
    use crate::{testing::*, train::state::first_weights};

    #[test]
    fn steps_match_a_hand_calculation() {
        let table = |id, a: &[f64], b: &[f64]| {
            let ids = numbers::<Int32Type>(0..a.len() as i32);
            let [a, b] = [a, b].map(|x| numbers::<Float64Type>(x.to_vec()));
            vec![(id, ids), ("a", a), ("b", b)]
        };
        let choice = ["student_id", "college_id", "rank"].map(|x| (x, numbers::<Int32Type>([0])));
        let students = table("student_id", &[1.0], &[2.0]);
        let tables = [students, table("college_id", &[1.0, 0.0], &[0.0, 3.0]), choice.into()];
        let mut roles = crate::cohort::Roles { raw: true, ..Default::default() };
        (roles.split.validation, roles.split.test) = (0.0, 0.0);
        let cohort = cohort_of(tables, &roles);
        let pairs = PairOptions { levels: 2.try_into().unwrap(), ..PairOptions::default() };
        let data = TrainingSet::of_lists(View::all(&cohort), pairs, 0).unwrap();
        let mut reference = ReferenceSgd::new(
            &data,
            0.1,
            &first_weights(None, &cohort.encoders, None, 0.0).unwrap(),
        )
        .unwrap();
        let direction = array![[1.0, -3.0], [2.0, -6.0]];

        // o = 0, so L = ln 2 and the step is 0.1 · (σ(2) − 0.5) = 0.0380797.
        let loss =
            reference.epoch(&mut stream(0, "", 0), &Monitor::new(), &mut |_, _| true).unwrap().loss;
        assert!((loss - 2f64.ln()).abs() < 1e-6);
        assert!(all_close(&reference.weights().colleges, &(&direction * 0.038_079_7), 1e-6));

        // o = 0.0380797 · 50 = 1.903985 and σ(o) = 0.870342, so it grows by 0.0010455.
        reference.epoch(&mut stream(0, "", 1), &Monitor::new(), &mut |_, _| true).unwrap();
        assert!(all_close(&reference.weights().colleges, &(&direction * 0.039_125_2), 1e-6));
    }
}
