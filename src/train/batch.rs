//! A worker's private batch: the gradient of a few students' pairs, on the rows of W they touch.

use ndarray::Array2;

use super::loss::Ranknet;
use super::shards::Shard;
use crate::features::{Rows, Scratch};
use crate::kernels::{Buffer, NO_FEATURE};

/// A student, as a row of a shard.
pub type Student<'a> = (&'a Shard, usize);

/// A row of W that a batch touches.
#[derive(Clone, Copy)]
pub struct Touched {
    pub row: usize,
    /// How many of the batch's students have that feature.
    pub holders: u32,
}

#[derive(Default)]
pub struct Batch {
    touched: Vec<Touched>,
    /// Where each categorical feature stands among the batch's own.
    slots: Vec<u32>,
    weights: Buffer,
    tastes: Buffer,
    scores: Buffer,
    scratch: Scratch,
    loss: Ranknet,
}

impl Batch {
    /// R = X W Cᵀ and ∂L/∂W = Xᵀ (∂L/∂R) C, so all of a student's pairs share two products.
    /// Returns the summed loss.
    pub fn compute(
        &mut self,
        students: &[Student],
        colleges: &Rows,
        read_row: impl Fn(usize, &mut [f32]),
    ) -> f64 {
        let x = self.gather(students);
        let mut weights = self.weights.matrix(x.width(), colleges.width());
        for (touched, row) in self.touched.iter().zip(weights.rows_mut()) {
            read_row(touched.row, row.into_slice().expect("row-major"));
        }
        let mut tastes = self.tastes.matrix(x.len(), colleges.width());
        let mut scores = self.scores.matrix(x.len(), colleges.len());
        x.times(weights.view(), tastes.view_mut());
        colleges.spread(tastes.view(), scores.view_mut(), &mut self.scratch);
        let mut loss = 0.0;
        for (&(shard, student), row) in students.iter().zip(scores.rows_mut()) {
            let row = row.into_slice().expect("row-major");
            loss += f64::from(self.loss.descend(shard.contests.get(student), row));
        }
        colleges.collect(scores.view(), tastes.view_mut(), &mut self.scratch);
        x.transposed_times(tastes.view(), weights);
        loss
    }

    /// The rows of ∂L/∂W from the last `compute`; all others are 0.
    pub fn gradient(&self) -> impl Iterator<Item = (Touched, &[f32])> {
        let rows = self.weights.last_matrix().into_outer_iter();
        let rows = rows.map(|row| row.to_slice().expect("row-major"));
        self.touched.iter().copied().zip(rows)
    }

    /// The students' vectors, over just the features that any of them has.
    fn gather(&mut self, students: &[Student]) -> Rows {
        let like = &students[0].0.students;
        let numbers = like.dense.ncols();
        let holders = students.len() as u32;
        self.touched.clear();
        self.touched.extend((0..numbers).map(|row| Touched { row, holders }));
        self.slots.resize(like.hot_width, NO_FEATURE);
        let mut dense = Array2::zeros((students.len(), numbers));
        let mut hot = Array2::from_elem((students.len(), like.hot.ncols()), NO_FEATURE);
        for (i, &(shard, student)) in students.iter().enumerate() {
            dense.row_mut(i).assign(&shard.students.dense.row(student));
            let features = shard.students.hot.row(student).into_iter().enumerate();
            for (column, &feature) in features.filter(|x| *x.1 != NO_FEATURE) {
                let slot = &mut self.slots[feature as usize];
                if *slot == NO_FEATURE {
                    *slot = (self.touched.len() - numbers) as u32;
                    let row = numbers + feature as usize;
                    self.touched.push(Touched { row, holders: 0 });
                }
                self.touched[numbers + *slot as usize].holders += 1;
                hot[[i, column]] = *slot;
            }
        }
        for touched in &self.touched[numbers..] {
            self.slots[touched.row - numbers] = NO_FEATURE;
        }
        Rows { dense, hot, hot_width: self.touched.len() - numbers }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::pairs::{Contests, Unlisted};
    use crate::testing::{close, random_matrix, seeded};

    /// The loss as defined: pair by pair, in double precision.
    fn plain_loss(shard: &Shard, colleges: &Rows, weights: &Array2<f64>) -> f64 {
        let wide = |rows: &Rows| rows.to_dense().mapv(f64::from);
        let scores = wide(&shard.students).dot(weights).dot(&wide(colleges).t());
        let mut total = 0.0;
        for (contest, r) in shard.contests.iter().zip(scores.rows()) {
            let mut levels = vec![contest.implied.then_some(0.0); colleges.len()];
            for entry in contest.entries {
                levels[entry.college as usize] = Some(f64::from(entry.level));
            }
            for (a, b) in ndarray::indices((levels.len(), levels.len())) {
                if let Some((la, lb)) = levels[a].zip(levels[b]).filter(|(la, lb)| la > lb) {
                    let (o, target) = (r[a] - r[b], 1.0 / (1.0 + (lb - la).exp()));
                    total += o.exp().ln_1p() - target * o;
                }
            }
        }
        total
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_gradient_matches_finite_differences(seed: u64, n in 2usize..24, form in 0usize..3) {
            let forms = [Unlisted::Implied, Unlisted::All, Unlisted::Sample(2.try_into().unwrap())];
            let colleges = Rows::random(n, 2, 1, !seed);
            let shard = Shard {
                students: Rows::random(4, 1, 2, seed),
                contests: Contests::random(4, n, forms[form], seed),
            };
            let weights = random_matrix(shard.students.width(), colleges.width(), seed);
            let students: Vec<_> = (0..4).map(|student| (&shard, student)).collect();
            let read = |row, out: &mut [f32]| out.copy_from_slice(weights.row(row).to_slice().unwrap());
            let mut batch = Batch::default();
            batch.compute(&students[2..], &colleges, read);
            let loss = batch.compute(&students, &colleges, read);
            let mut gradient = Array2::zeros(weights.dim());
            for (touched, row) in batch.gradient() {
                gradient.row_mut(touched.row).assign(&ndarray::aview1(row));
            }

            let weights = weights.mapv(f64::from);
            prop_assert!(close(loss as f32, plain_loss(&shard, &colleges, &weights) as f32, 1e-4));
            for (cell, &slope) in gradient.indexed_iter() {
                let nudged = |by| {
                    let mut weights = weights.clone();
                    weights[cell] += by;
                    plain_loss(&shard, &colleges, &weights)
                };
                let difference = (nudged(1e-5) - nudged(-1e-5)) / 2e-5;
                prop_assert!(close(slope, difference as f32, 1e-3), "{slope} {difference}");
            }
        }
    }
}
