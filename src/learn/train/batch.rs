//! A worker's private batch: the gradient of a few students' pairs, on the rows of W they touch.

use faer::Accum::{Add, Replace};
use ndarray::{Array2, ArrayView2, aview_mut1, s};

use super::id_weights::{IdBatch, IdWeights};
use super::training_set::{LogFeatures, TrainingShard};
use crate::features::{CollegeSet, PairScratch, Rows, Scratch};
use crate::history::TREND_WIDTH;
use crate::index::CollegeIndex;
use crate::kernels::{Buffer, NO_FEATURE, multiply, view, view_mut};
use crate::pairs::{Entry, QueryGroup};
use crate::ragged::Ragged;
use crate::train::loss::{Loss, LossScratch, LossSum, Tail};

/// A student, as a row of a shard.
pub type BatchStudent<'a> = (&'a TrainingShard, usize);

/// A row of W that a batch touches.
#[derive(Clone, Copy)]
pub struct TouchedRow {
    pub row: usize,
    /// How many of the batch's students have that feature.
    pub holders: u32,
}

#[derive(Default)]
pub struct Batch {
    touched: Vec<TouchedRow>,
    /// Where each categorical feature or term stands among the batch's own.
    slots: Vec<u32>,
    weights: Buffer,
    projections: Buffer,
    scores: Buffer,
    scratch: Scratch,
    pairs: PairScratch,
    pair_gradients: Buffer,
    id_gradients: Buffer,
    loss_scratch: LossScratch,
    entries: Vec<Entry>,
}

impl Batch {
    /// R = X W Cᵀ and ∂L/∂W = Xᵀ (∂L/∂R) C, so all of a student's pairs share two products.
    /// `read_row` gives a row of [W P A]; the pair weights P take each student's own φ in place of C,
    /// and A takes the colleges' rows of B, which are the `id_vectors`.
    pub fn compute(
        &mut self,
        loss: Loss,
        students: &[BatchStudent],
        (colleges, id_vectors): (&CollegeSet, ArrayView2<f32>),
        tail: Option<Tail>,
        read_row: impl Fn(usize, &mut [f32]),
    ) -> LossSum {
        let (x, c) = (self.gather(students), colleges.rows());
        let (first_map, dimensions) = (c.width() + colleges.pair_width(), id_vectors.ncols());
        let width = first_map + dimensions;
        let mut weights = self.weights.matrix(x.width(), width);
        for (touched, row) in self.touched.iter().zip(weights.rows_mut()) {
            read_row(touched.row, row.into_slice().expect("row-major"));
        }
        let mut projections = self.projections.matrix(x.len(), width);
        let mut scores = self.scores.matrix(x.len(), c.len());
        let mut pair_gradients = self.pair_gradients.matrix(x.len(), colleges.pair_width());
        x.times(weights.view(), projections.view_mut());
        c.project(projections.view(), scores.view_mut(), &mut self.scratch);
        if dimensions > 0 {
            projections.column_mut(first_map).fill(1.0);
            let ours = view(projections.view()).subcols(first_map, dimensions);
            multiply(view_mut(scores.view_mut()), Add, ours, view(id_vectors).transpose());
        }
        let mut sum = LossSum::default();
        for (at, &(shard, student)) in students.iter().enumerate() {
            let row = scores.row_mut(at).into_slice().expect("row-major");
            let own = &projections.row(at).to_slice().expect("row-major")[c.width()..];
            let open =
                colleges.add_pair_scores(&shard.students, student, own, row, &mut self.pairs);
            let QueryGroup { entries, implied } = shard.groups.get(student);
            let place = |college| colleges.position(college).expect("never left out");
            self.entries.clear();
            self.entries.extend(entries.iter().map(|x| Entry { college: place(x.college), ..*x }));
            let group = QueryGroup { entries: &self.entries, implied };
            sum += self.loss_scratch.loss_and_gradient(loss, group, row, open, tail);
            let out = pair_gradients.row_mut(at).into_slice().expect("row-major");
            colleges.pair_gradient(&shard.students, student, row, out, &mut self.pairs);
        }
        let by_id = view_mut(self.id_gradients.matrix(c.len(), dimensions));
        let ours = view(projections.view()).subcols(first_map, dimensions);
        multiply(by_id, Replace, view(scores.view()).transpose(), ours);
        c.back_project(scores.view(), projections.view_mut(), &mut self.scratch);
        projections.slice_mut(s![.., c.width()..first_map]).assign(&pair_gradients);
        if dimensions > 0 {
            let by_student = view_mut(projections.view_mut()).subcols_mut(first_map, dimensions);
            multiply(by_student, Replace, view(scores.view()), view(id_vectors));
            projections.column_mut(first_map).fill(0.0);
        }
        x.transposed_times(projections.view(), weights);
        sum
    }

    /// Computes the gradient of [`compute`](Self::compute) from each student's open colleges alone.
    /// `read_row` and [`gradient`](Self::gradient) then leave out the columns of the colleges' ids,
    /// whose gradient goes to `own`.
    pub fn compute_open(
        &mut self,
        loss: Loss,
        students: &[BatchStudent],
        colleges: &CollegeSet,
        read_row: impl Fn(usize, &mut [f32]),
        own: &mut IdBatch,
        ids: &IdWeights,
    ) -> LossSum {
        let (x, c) = (self.gather(students), colleges.rows());
        let (shared, numbers) = (ids.first_column(), c.dense.ncols());
        let mut weights = self.weights.matrix(x.width(), shared + colleges.pair_width());
        for (touched, row) in self.touched.iter().zip(weights.rows_mut()) {
            read_row(touched.row, row.into_slice().expect("row-major"));
        }
        let mut projections = self.projections.matrix(x.len(), weights.ncols());
        x.times(weights.view(), projections.view_mut());
        let (mut sum, mut pair_features) = (LossSum::default(), Vec::new());
        own.clear();
        for (&(shard, student), projection) in students.iter().zip(projections.rows_mut()) {
            let projection = projection.into_slice().expect("row-major");
            let all = colleges.open(&shard.students, student);
            let open = Vec::from_iter((0..all.len()).map(|at| all.nth(at)));
            let row = self.scores.slice(open.len());
            own.begin(&shard.students.rows, student);
            for (score, &j) in row.iter_mut().zip(&open) {
                *score = c.dot(j.into(), &projection[..shared])
                    + ids.id_of(c, j).map_or(0.0, |id| own.score(ids, id));
            }
            pair_features.clear();
            colleges.each_pair_feature(&shard.students, student, &open, |at, feature, value| {
                row[at] += projection[shared + feature] * value;
                pair_features.push((at, shared + feature, value));
            });

            let QueryGroup { entries, implied } = shard.groups.get(student);
            let placed =
                |x: &Entry| Entry { college: CollegeIndex(all.position(x.college) as u32), ..*x };
            self.entries.clear();
            self.entries.extend(entries.iter().map(placed));
            let group = QueryGroup { entries: &self.entries, implied };
            sum += self.loss_scratch.loss_and_gradient(loss, group, row, open.len(), None);

            projection.fill(0.0);
            for (&gradient, &j) in row.iter().zip(&open).filter(|x| *x.0 != 0.0) {
                aview_mut1(&mut projection[..numbers]).scaled_add(gradient, &c.dense.row(j.into()));
                for (feature, value) in c.later_entries(j.into()) {
                    if let Some(sum) = projection[numbers..shared].get_mut(feature as usize) {
                        *sum += gradient * value;
                    }
                }
                ids.id_of(c, j).into_iter().for_each(|id| own.push(id, gradient));
            }
            for &(at, column, value) in &pair_features {
                projection[column] += row[at] * value;
            }
        }
        x.transposed_times(projections.view(), weights);
        sum
    }

    /// Computes the gradient of [`compute`](Self::compute) from the candidates of a log's students.
    /// The last columns of P are then the weights of whitened features.
    pub fn compute_candidates(
        &mut self,
        loss: Loss,
        students: &[BatchStudent],
        colleges: &CollegeSet,
        LogFeatures { whitening, colleges: features }: &LogFeatures,
        trend_penalty: f32,
        read_row: impl Fn(usize, &mut [f32]),
    ) -> LossSum {
        let (x, c) = (self.gather(students), colleges.rows());
        let mut weights = self.weights.matrix(x.width(), c.width() + colleges.pair_width());
        for (touched, row) in self.touched.iter().zip(weights.rows_mut()) {
            read_row(touched.row, row.into_slice().expect("row-major"));
        }
        let (mut projections, mut sum) =
            (self.projections.matrix(x.len(), weights.ncols()), LossSum::default());
        x.times(weights.view(), projections.view_mut());
        whitening.to_features(projections.view_mut());
        for (&(shard, student), projection) in students.iter().zip(projections.rows_mut()) {
            let (own, projection) =
                (&shard.candidates[student], projection.into_slice().expect("row-major"));
            let row = self.scores.slice(own.colleges.len());
            own.score(features, projection, row);
            let QueryGroup { entries, implied } = shard.groups.get(student);
            self.entries.clear();
            self.entries.extend(
                entries.iter().zip(0..).map(|(x, at)| Entry { college: CollegeIndex(at), ..*x }),
            );
            let group = QueryGroup { entries: &self.entries, implied };
            sum += self.loss_scratch.loss_and_gradient(
                loss,
                group,
                row,
                own.colleges.len(),
                Some(own.tail),
            );
            let trend = c.width() + colleges.history_start()..;
            let weights: [f32; TREND_WIDTH] =
                *projection[trend.clone()].first_chunk().expect("it comes first");
            own.gradient(features, row, projection);
            projection[trend]
                .iter_mut()
                .zip(weights)
                .for_each(|(sum, w)| *sum += trend_penalty * w);
        }
        whitening.to_gradients(projections.view_mut());
        x.transposed_times(projections.view(), weights.view_mut());
        for (touched, row) in self.touched.iter().zip(weights.rows_mut()) {
            whitening.mask(touched.row, row.into_slice().expect("row-major"));
        }
        sum
    }

    /// The rows of ∂L/∂W from the last `compute`; all others are 0.
    pub fn gradient(&self) -> impl Iterator<Item = (TouchedRow, &[f32])> {
        let rows = self.weights.last_matrix().into_outer_iter();
        let rows = rows.map(|row| row.to_slice().expect("row-major"));
        self.touched.iter().copied().zip(rows)
    }

    /// ∂L/∂B from the last [`compute`](Self::compute), with a row for each of its colleges.
    pub fn id_gradient(&self) -> ArrayView2<'_, f32> {
        self.id_gradients.last_matrix()
    }

    /// The students' vectors, over just the features that any of them has.
    fn gather(&mut self, students: &[BatchStudent]) -> Rows {
        let like = &students[0].0.students.rows;
        let numbers = like.dense.ncols();
        let holders = students.len() as u32;
        self.touched.clear();
        self.touched.extend((0..numbers).map(|row| TouchedRow { row, holders }));
        self.slots.resize(like.hot_width, NO_FEATURE);
        let mut dense = Array2::zeros((students.len(), numbers));
        let mut hot = Array2::from_elem((students.len(), like.hot.ncols()), NO_FEATURE);
        let mut terms = Ragged::default();
        let mut slot_of = |feature: u32| {
            let slot = &mut self.slots[feature as usize];
            if *slot == NO_FEATURE {
                *slot = (self.touched.len() - numbers) as u32;
                self.touched.push(TouchedRow { row: numbers + feature as usize, holders: 0 });
            }
            self.touched[numbers + *slot as usize].holders += 1;
            *slot
        };
        for (i, &(shard, student)) in students.iter().enumerate() {
            let rows = &shard.students.rows;
            dense.row_mut(i).assign(&rows.dense.row(student));
            let features = rows.hot.row(student).into_iter().enumerate();
            for (column, &feature) in features.filter(|x| *x.1 != NO_FEATURE) {
                hot[[i, column]] = slot_of(feature);
            }
            terms.push(rows.terms_of(student).iter().map(|&(feature, x)| (slot_of(feature), x)));
        }
        for touched in &self.touched[numbers..] {
            self.slots[touched.row - numbers] = NO_FEATURE;
        }
        Rows::new(dense, hot, terms, self.touched.len() - numbers)
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array1, Array3};

    use super::*;
    use crate::index::{PeriodIndex, indexes};
    use crate::model::side_by_side;
    use crate::pairs::{QueryGroups, Unlisted};
    use crate::testing::*;
    use crate::train::loss::plain_loss;

    const STUDENTS: usize = 3;

    /// The college's features and then the pair's, for each student and college.
    fn opposite(shard: &TrainingShard, colleges: &CollegeSet) -> Array3<f64> {
        let rows = to_dense(colleges.rows());
        let mut all =
            Array3::zeros((STUDENTS, colleges.len(), rows.ncols() + colleges.pair_width()));
        for (i, j) in ndarray::indices((STUDENTS, colleges.len())) {
            let of_pair = colleges.pair_features(&shard.students, i, CollegeIndex(j as u32));
            let features = rows.row(j).into_iter().copied().chain(of_pair);
            all.slice_mut(s![i, j, ..]).assign(&Array1::from_iter(features.map(f64::from)));
        }
        all
    }

    fn levels(shard: &TrainingShard, colleges: &CollegeSet, student: usize) -> Vec<Option<f64>> {
        let (group, open) = (shard.groups.get(student), colleges.open(&shard.students, student));
        let implied = |college| (group.implied && open.contains(college)).then_some(0.0);
        let mut levels: Vec<_> = indexes(colleges.len()).map(implied).collect();
        for entry in group.entries {
            assert!(open.contains(entry.college));
            levels[entry.college] = Some(entry.level.into());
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
            let (students, colleges) = random_market(STUDENTS, n, seed);
            let open = (0..STUDENTS).map(|student| colleges.open(&students, student));
            let shard = TrainingShard { period: PeriodIndex::LATEST, groups: QueryGroups::random_among(open, forms[form], seed, 0.5), students, candidates: Vec::new() };
            let (x, opposite) = (to_dense(&shard.students.rows).mapv(f64::from), opposite(&shard, &colleges));
            let weights = random_matrix(x.ncols(), opposite.dim().2, seed);
            let students: Vec<_> = (0..STUDENTS).map(|student| (&shard, student)).collect();
            let read = |row, out: &mut [f32]| out.copy_from_slice(weights.row(row).to_slice().unwrap());
            let mut batch = Batch::default();
            let no_maps = Array2::zeros((n, 0));
            batch.compute(loss, &students[1..], (&colleges, no_maps.view()), None, read);
            let sum = batch.compute(loss, &students, (&colleges, no_maps.view()), None, read);
            let mut gradient = Array2::zeros(weights.dim());
            for (touched, row) in batch.gradient() {
                gradient.row_mut(touched.row).assign(&ndarray::aview1(row));
            }

            // The last categorical column stands for the ids, unless terms come after it.
            let (count, first) = if colleges.rows().terms.is_empty() { (3, 1) } else { (0, colleges.rows().width()) };
            let (ids, [others, _]) = IdWeights::split(&[weights.clone(), weights.clone()], first..first + count);
            let read = |row, out: &mut [f32]| out.copy_from_slice(others.row(row).to_slice().unwrap());
            let (mut own, mut of_open) = (IdBatch::default(), Array2::zeros(weights.dim()));
            let open_sum = batch.compute_open(loss, &students, &colleges, read, &mut own, &ids);
            for (touched, row) in batch.gradient() {
                let columns = (0..first).chain(first + count..weights.ncols());
                columns.zip(row).for_each(|(column, &x)| of_open[[touched.row, column]] = x);
            }
            for (id, gradient, features, values) in own.gradients() {
                features.iter().zip(values).for_each(|(&f, x)| of_open[[f as usize, first + id]] += gradient * x);
            }
            prop_assert!(close(open_sum.loss as f32, sum.loss as f32, 1e-4) && all_close(&of_open, &gradient, 1e-3));

            let weights = weights.mapv(f64::from);
            let total = |nudged: &Array2<f64>| -> f64 {
                let scores = |w: &Array2<f64>, i: usize| opposite.slice(s![i, .., ..]).dot(&x.row(i).dot(w)).to_vec();
                let each = |i| plain_loss(loss, &levels(&shard, &colleges, i), &scores(nudged, i), &scores(&weights, i));
                (0..STUDENTS).map(each).sum()
            };
            prop_assert!(close(sum.loss as f32, total(&weights) as f32, 1e-4));
            for (cell, &gradient) in gradient.indexed_iter() {
                let nudged = |by| {
                    let mut weights = weights.clone();
                    weights[cell] += by;
                    total(&weights)
                };
                let difference = (nudged(1e-5) - nudged(-1e-5)) / 2e-5;
                prop_assert!(close(gradient, difference as f32, 2e-3), "{gradient} {difference}");
            }
        }

        #[test]
        fn maps_for_the_ids_get_the_gradient_of_their_product(seed: u64, n in 2usize..70, dimensions in 1usize..5) {
            let (mut students, colleges) = random_market(STUDENTS, n, seed);
            students.rows.dense.fill(1.0);
            let open = (0..STUDENTS).map(|student| colleges.open(&students, student));
            let shard = TrainingShard { period: PeriodIndex::LATEST, groups: QueryGroups::random_among(open, Unlisted::Implied, seed, 0.5), students, candidates: Vec::new() };
            let (features, students) = (shard.students.rows.width(), Vec::from_iter((0..STUDENTS).map(|x| (&shard, x))));
            let (mut a, b) = (random_matrix(features, dimensions, seed), random_matrix(n, dimensions, !seed));
            // The first student feature is the constant.
            a.column_mut(0).indexed_iter_mut().for_each(|(feature, x)| *x = f32::from(feature == 0));
            let (pairs, mut batch) = (random_matrix(features, colleges.pair_width(), seed ^ 1), Batch::default());
            let mut gradient = |rows: Array2<f32>, vectors: ArrayView2<f32>, weights: Array2<f32>| {
                let read = |row, out: &mut [f32]| out.copy_from_slice(weights.row(row).to_slice().unwrap());
                batch.compute(Loss::PlackettLuce, &students, (&colleges.with_rows(rows.into()), vectors), None, read);
                let mut all = Array2::zeros(weights.dim());
                batch.gradient().for_each(|(touched, row)| all.row_mut(touched.row).assign(&ndarray::aview1(row)));
                (all, batch.id_gradient().to_owned())
            };
            let none = Array2::zeros((n, 0));
            let whole = gradient(Array2::eye(n), none.view(), side_by_side(&[a.dot(&b.t()).view(), pairs.view()])).0;
            let (by_feature, by_id) = gradient(none.clone(), b.view(), side_by_side(&[pairs.view(), a.view()]));
            let (of_ids, of_pairs) = whole.view().split_at(ndarray::Axis(1), n);
            let mut of_students = of_ids.dot(&b);
            of_students.column_mut(0).fill(0.0);
            prop_assert!(all_close(&by_feature, &side_by_side(&[of_pairs, of_students.view()]), 1e-3));
            prop_assert!(all_close(&by_id, &of_ids.t().dot(&a), 1e-3));
        }
    }
}
