//! A worker's private batch: the gradient of a few students' pairs, on the rows of W they touch.

use ndarray::{Array2, s};

use super::loss::{Descent, Loss, Tail, Tally};
use super::shards::Shard;
use crate::features::{Market, Meeting, Rows, Scratch};
use crate::kernels::{Buffer, NO_FEATURE};
use crate::pairs::{Contest, Entry};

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
    pair_slopes: Buffer,
    meeting: Meeting,
    descent: Descent,
    entries: Vec<Entry>,
}

impl Batch {
    /// R = X W Cᵀ and ∂L/∂W = Xᵀ (∂L/∂R) C, so all of a student's pairs share two products.
    /// The last columns of W, for the pair features, meet each student's own φ instead of C.
    pub fn compute(
        &mut self,
        loss: Loss,
        students: &[Student],
        (market, tail): (&Market, Option<Tail>),
        read_row: impl Fn(usize, &mut [f32]),
    ) -> Tally {
        let (x, colleges) = (self.gather(students), &market.colleges.rows);
        let width = colleges.width() + market.pair_width();
        let mut weights = self.weights.matrix(x.width(), width);
        for (touched, row) in self.touched.iter().zip(weights.rows_mut()) {
            read_row(touched.row, row.into_slice().expect("row-major"));
        }
        let mut tastes = self.tastes.matrix(x.len(), width);
        let mut scores = self.scores.matrix(x.len(), colleges.len());
        let mut pair_slopes = self.pair_slopes.matrix(x.len(), market.pair_width());
        x.times(weights.view(), tastes.view_mut());
        colleges.spread(tastes.view(), scores.view_mut(), &mut self.scratch);
        let mut tally = Tally::default();
        for (i, &(shard, student)) in students.iter().enumerate() {
            let row = scores.row_mut(i).into_slice().expect("row-major");
            let pair_weights = &tastes.row(i).to_slice().expect("row-major")[colleges.width()..];
            let who = (&shard.students, student);
            let open = market.meet(who, pair_weights, row, &mut self.meeting);
            let Contest { entries, implied } = shard.contests.get(student);
            let placed = |x: &Entry| Entry {
                college: market.position(x.college).expect("never left out"),
                ..*x
            };
            self.entries.clear();
            self.entries.extend(entries.iter().map(placed));
            tally += self.descent.descend(
                loss,
                Contest { entries: &self.entries, implied },
                row,
                (open, tail),
            );
            let out = pair_slopes.row_mut(i).into_slice().expect("row-major");
            market.pair_gradient(who, row, out, &mut self.meeting);
        }
        colleges.collect(scores.view(), tastes.view_mut(), &mut self.scratch);
        tastes.slice_mut(s![.., colleges.width()..]).assign(&pair_slopes);
        x.transposed_times(tastes.view(), weights);
        tally
    }

    /// The rows of ∂L/∂W from the last `compute`; all others are 0.
    pub fn gradient(&self) -> impl Iterator<Item = (Touched, &[f32])> {
        let rows = self.weights.last_matrix().into_outer_iter();
        let rows = rows.map(|row| row.to_slice().expect("row-major"));
        self.touched.iter().copied().zip(rows)
    }

    /// The students' vectors, over just the features that any of them has.
    fn gather(&mut self, students: &[Student]) -> Rows {
        let like = &students[0].0.students.rows;
        let numbers = like.dense.ncols();
        let holders = students.len() as u32;
        self.touched.clear();
        self.touched.extend((0..numbers).map(|row| Touched { row, holders }));
        self.slots.resize(like.hot_width, NO_FEATURE);
        let mut dense = Array2::zeros((students.len(), numbers));
        let mut hot = Array2::from_elem((students.len(), like.hot.ncols()), NO_FEATURE);
        for (i, &(shard, student)) in students.iter().enumerate() {
            dense.row_mut(i).assign(&shard.students.rows.dense.row(student));
            let features = shard.students.rows.hot.row(student).into_iter().enumerate();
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
    use ndarray::{Array1, Array3};
    use proptest::prelude::*;

    use super::*;
    use crate::pairs::{Contests, Unlisted};
    use crate::testing::{close, random_matrix, seeded};
    use crate::train::loss::plain;

    const STUDENTS: usize = 3;

    /// For each student and college, the college's features and then the pair's.
    fn opposite(shard: &Shard, market: &Market) -> Array3<f64> {
        let colleges = market.colleges.rows.to_dense();
        let mut all =
            Array3::zeros((STUDENTS, market.len(), colleges.ncols() + market.pair_width()));
        for (i, j) in ndarray::indices((STUDENTS, market.len())) {
            let features = colleges.row(j).into_iter().copied();
            let features = features.chain(market.pair_features(&shard.students, i, j));
            all.slice_mut(s![i, j, ..]).assign(&Array1::from_iter(features.map(f64::from)));
        }
        all
    }

    fn levels(shard: &Shard, market: &Market, student: usize) -> Vec<Option<f64>> {
        let (contest, open) = (shard.contests.get(student), market.open(&shard.students, student));
        let implied = |college| (contest.implied && open.contains(college)).then_some(0.0);
        let mut levels: Vec<_> = (0..market.len() as u32).map(implied).collect();
        for entry in contest.entries {
            assert!(open.contains(entry.college));
            levels[entry.college as usize] = Some(entry.level.into());
        }
        levels
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_gradient_matches_finite_differences(
            seed: u64, n in 2usize..70, form in 0usize..3, loss in prop::sample::select(&Loss::ALL),
        ) {
            let forms = [Unlisted::Implied, Unlisted::All, Unlisted::Sample(2.try_into().unwrap())];
            let (students, market) = Market::random(STUDENTS, n, seed);
            let open = (0..STUDENTS).map(|student| market.open(&students, student));
            let shard = Shard { market: 0, contests: Contests::random_among(open, forms[form], seed), students };
            let (x, opposite) = (shard.students.rows.to_dense().mapv(f64::from), opposite(&shard, &market));
            let weights = random_matrix(x.ncols(), opposite.dim().2, seed);
            let students: Vec<_> = (0..STUDENTS).map(|student| (&shard, student)).collect();
            let read = |row, out: &mut [f32]| out.copy_from_slice(weights.row(row).to_slice().unwrap());
            let mut batch = Batch::default();
            batch.compute(loss, &students[1..], (&market, None), read);
            let tally = batch.compute(loss, &students, (&market, None), read);
            let mut gradient = Array2::zeros(weights.dim());
            for (touched, row) in batch.gradient() {
                gradient.row_mut(touched.row).assign(&ndarray::aview1(row));
            }

            let weights = weights.mapv(f64::from);
            let plain_loss = |nudged: &Array2<f64>| -> f64 {
                let scores = |w: &Array2<f64>, i: usize| opposite.slice(s![i, .., ..]).dot(&x.row(i).dot(w)).to_vec();
                let each = |i| plain::loss(loss, &levels(&shard, &market, i), &scores(nudged, i), &scores(&weights, i));
                (0..STUDENTS).map(each).sum()
            };
            prop_assert!(close(tally.loss as f32, plain_loss(&weights) as f32, 1e-4));
            for (cell, &slope) in gradient.indexed_iter() {
                let nudged = |by| {
                    let mut weights = weights.clone();
                    weights[cell] += by;
                    plain_loss(&weights)
                };
                let difference = (nudged(1e-5) - nudged(-1e-5)) / 2e-5;
                prop_assert!(close(slope, difference as f32, 2e-3), "{slope} {difference}");
            }
        }
    }
}
