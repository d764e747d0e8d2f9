//! What an earlier choice a adds to the logit of each college j:
//! uₐ · vⱼ + Σ θ_f cₐ_f cⱼ_f + θ closeness(a, j).
//! Each choice has two such rows: one enters the mean over the choices so far, and the other counts
//! only while it is the last choice.

use faer::Accum::Replace;
use ndarray::{Array2, ArrayView2, aview1};

use super::colleges::ListColleges;
use crate::features::{Rows, Scratch};
use crate::kernels::{multiply, view, view_mut};
use crate::model::{LIST_RANK, ListWeights, SCALED_POSITIONS, list_column};

/// The rows of some `chosen` colleges of `earlier`, over the colleges `next`.
pub struct ContextRows<'a> {
    pub weights: &'a ListWeights,
    pub earlier: &'a ListColleges,
    pub chosen: &'a [usize],
    pub next: &'a ListColleges,
    /// The [`next_vectors`](ListColleges::next_vectors) of `next`.
    pub vectors: &'a Rows,
}

impl ContextRows<'_> {
    /// The college and the starting column of each vector u.
    fn vector_places(&self) -> Vec<(usize, usize)> {
        self.chosen
            .iter()
            .flat_map(|&college| list_column::EARLIER.map(|start| (college, start)))
            .collect()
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
        let Self { weights, earlier, chosen, next, vectors } = *self;
        let mut rows = Array2::zeros((2 * chosen.len(), next.len()));
        let mut shared = Array2::zeros((rows.nrows(), next.attributes.width()));
        self.each_feature(|row, kind, feature, group, value| {
            shared[[row, feature]] =
                value * (weights.features[[kind, feature]] + weights.groups[[kind, group]]);
        });
        next.attributes.project(shared.view(), rows.view_mut(), &mut Scratch::default());
        let u = earlier.vectors(weights, &self.vector_places()) * weights.vector_scale();
        vectors.add_projection(u.view(), rows.view_mut());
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
        let Self { weights, earlier, chosen, next, vectors } = *self;
        let mut shared = Array2::zeros((by_rows.nrows(), next.attributes.width()));
        next.attributes.back_project(by_rows, shared.view_mut(), &mut Scratch::default());
        self.each_feature(|row, kind, feature, group, value| {
            total.features[[kind, feature]] += value * shared[[row, feature]];
            total.groups[[kind, group]] += value * shared[[row, feature]];
        });
        let (u_places, scale) = (self.vector_places(), weights.vector_scale());
        let v_places = Vec::from_iter((0..next.len()).map(|college| (college, list_column::NEXT)));
        let (u, v) = (earlier.vectors(weights, &u_places), &vectors.dense);
        let (mut by_u, mut by_v) = (Array2::zeros(u.dim()), Array2::zeros(v.dim()));
        multiply(view_mut(by_u.view_mut()), Replace, view(by_rows), view(v.view()));
        multiply(view_mut(by_v.view_mut()), Replace, view(by_rows).transpose(), view(u.view()));
        total.scales[SCALED_POSITIONS] += scale * (&by_u * &u).sum();
        for (colleges, places, by_vectors) in [(earlier, u_places, by_u), (next, v_places, by_v)] {
            let by_vectors = by_vectors.as_slice().expect("row-major").chunks_exact(LIST_RANK);
            for ((college, start), by_vector) in places.into_iter().zip(by_vectors) {
                if let Some(row) = colleges.known[college] {
                    let sums =
                        &mut total.colleges.row_mut(row).into_slice().expect("row-major")[start..];
                    sums.iter_mut().zip(by_vector).for_each(|(sum, slope)| *sum += scale * slope);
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
