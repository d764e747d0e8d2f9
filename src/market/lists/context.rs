//! What an earlier choice a adds to the logit of each college j:
//! uₐ · vⱼ + Σ θ_f cₐ_f cⱼ_f + θ closeness(a, j).
//! Each choice has two such rows: one enters the mean over the choices so far, and the other counts
//! only while it is the last choice.

use std::sync::Arc;

use faer::Accum::{Add, Replace};
use ndarray::{Array2, ArrayView2, CowArray, Ix2, aview1, s};

use super::colleges::ListColleges;
use crate::features::Scratch;
use crate::kernels::{multiply, view, view_mut};
use crate::model::{LIST_RANK, ListWeights, SCALED_POSITIONS, list_column};

/// Past this many cells, rows are worked out each time that they are needed.
const KEPT_CELLS: usize = 64 << 20;

/// The rows of some `chosen` colleges of `earlier`, over the colleges `next`.
pub struct ContextRows<'a> {
    pub weights: &'a ListWeights,
    pub earlier: &'a ListColleges,
    pub chosen: &'a [usize],
    pub next: &'a ListColleges,
}

impl ContextRows<'_> {
    /// The college and the starting column of each vector u, and of each vector v.
    fn vector_places(&self) -> [Vec<(usize, usize)>; 2] {
        let places = |&college: &usize| list_column::EARLIER.map(|start| (college, start));
        let next = (0..self.next.len()).map(|college| (college, list_column::NEXT));
        [self.chosen.iter().flat_map(places).collect(), next.collect()]
    }

    /// Visits each feature of each row's college, as (row, kind of row, feature, group, value).
    fn each_feature(&self, mut visit: impl FnMut(usize, usize, usize, usize, f32)) {
        for (at, &college) in self.chosen.iter().enumerate() {
            for (feature, value) in self.earlier.attributes.entries(college) {
                let (group, factor) = self.earlier.groups[feature];
                (0..2).for_each(|kind| visit(2 * at + kind, kind, feature, group, factor * value));
            }
        }
    }

    /// Two rows for each chosen college.
    pub fn values(&self) -> Array2<f32> {
        let Self { weights, earlier, chosen, next } = *self;
        let mut rows = Array2::zeros((2 * chosen.len(), next.len()));
        let mut shared = Array2::zeros((rows.nrows(), next.attributes.width()));
        self.each_feature(|row, kind, feature, group, value| {
            shared[[row, feature]] =
                value * (weights.features[[kind, feature]] + weights.groups[[kind, group]]);
        });
        next.attributes.project(shared.view(), rows.view_mut(), &mut Scratch::default());
        let [u, v] = self.vector_places();
        let u = earlier.vectors(weights, &u) * weights.vector_scale();
        let v = next.vectors(weights, &v);
        multiply(view_mut(rows.view_mut()), Add, view(u.view()), view(v.view()).transpose());
        for (at, &college) in chosen.iter().enumerate() {
            let closeness = next.closeness(earlier, college);
            for kind in (0..2).filter(|_| !closeness.is_empty()) {
                let weight = weights.groups[[kind, next.group_count()]];
                rows.row_mut(2 * at + kind).scaled_add(weight, &aview1(&closeness));
            }
        }
        rows
    }

    /// Turns the gradient by the [`values`](Self::values) into one by the weights, and adds it to
    /// `total`.
    pub fn add_gradient(&self, by_rows: ArrayView2<f32>, total: &mut ListWeights) {
        let Self { weights, earlier, chosen, next } = *self;
        let mut shared = Array2::zeros((by_rows.nrows(), next.attributes.width()));
        next.attributes.back_project(by_rows, shared.view_mut(), &mut Scratch::default());
        self.each_feature(|row, kind, feature, group, value| {
            total.features[[kind, feature]] += value * shared[[row, feature]];
            total.groups[[kind, group]] += value * shared[[row, feature]];
        });
        let ([u_places, v_places], scale) = (self.vector_places(), weights.vector_scale());
        let u = earlier.vectors(weights, &u_places);
        let v = next.vectors(weights, &v_places);
        let (mut by_u, mut by_v) = (Array2::zeros(u.dim()), Array2::zeros(v.dim()));
        multiply(view_mut(by_u.view_mut()), Replace, view(by_rows), view(v.view()));
        multiply(view_mut(by_v.view_mut()), Replace, view(by_rows).transpose(), view(u.view()));
        total.scales[SCALED_POSITIONS] += scale * (&by_u * &u).sum();
        for (colleges, places, by_vectors) in [(earlier, u_places, by_u), (next, v_places, by_v)] {
            for ((college, start), by_vector) in places.into_iter().zip(by_vectors.outer_iter()) {
                if let Some(row) = colleges.known[college] {
                    let mut sum = total.colleges.slice_mut(s![row, start..start + LIST_RANK]);
                    sum.scaled_add(scale, &by_vector);
                }
            }
        }
        for (at, &college) in chosen.iter().enumerate() {
            let closeness = next.closeness(earlier, college);
            for kind in (0..2).filter(|_| !closeness.is_empty()) {
                total.groups[[kind, next.group_count()]] +=
                    by_rows.row(2 * at + kind).dot(&aview1(&closeness));
            }
        }
    }
}

/// The rows of any college of `earlier`, under weights that no longer change.
pub struct Context<'a> {
    pub weights: &'a ListWeights,
    pub earlier: Arc<ListColleges>,
    pub next: Arc<ListColleges>,
    /// The rows of the first colleges, as many as fit in [`KEPT_CELLS`].
    kept: Array2<f32>,
}

impl<'a> Context<'a> {
    pub fn new(
        weights: &'a ListWeights,
        earlier: Arc<ListColleges>,
        next: Arc<ListColleges>,
    ) -> Self {
        let count = earlier.len().min(KEPT_CELLS / (2 * next.len()).max(1));
        let mut kept = Array2::zeros((2 * count, next.len()));
        for chosen in Vec::from_iter(0..count).chunks(256) {
            let rows = ContextRows { weights, earlier: &earlier, chosen, next: &next }.values();
            kept.slice_mut(s![2 * chosen[0]..2 * (chosen[0] + chosen.len()), ..]).assign(&rows);
        }
        Self { weights, earlier, next, kept }
    }

    pub fn rows(&self, college: usize) -> CowArray<'_, f32, Ix2> {
        let Self { weights, earlier, next, kept } = self;
        match 2 * college < kept.nrows() {
            true => kept.slice(s![2 * college..2 * college + 2, ..]).into(),
            false => ContextRows { weights, earlier, chosen: &[college], next }.values().into(),
        }
    }
}
