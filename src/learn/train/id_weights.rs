//! The columns of W that belong to the colleges' ids, where each student meets only a few colleges.
//!
//! They are held college by college, so that a pair reads and updates one short row.

use std::ops::Range;

use ndarray::{Array2, Axis, concatenate, s};

use super::shared::SharedWeights;
use crate::kernels::{AdaGrad, Buffer, NO_FEATURE};
use crate::{features::Rows, index::CollegeIndex};

pub struct IdWeights {
    /// A row for each id, and a column for each student feature.
    cells: SharedWeights,
    columns: Range<usize>,
}

impl IdWeights {
    /// Takes these `columns` out of W and of AdaGrad's squares, and returns the rest of both too.
    pub fn split(state: &[Array2<f32>; 2], columns: Range<usize>) -> (Self, [Array2<f32>; 2]) {
        let own = state.each_ref().map(|x| x.slice(s![.., columns.clone()]).reversed_axes());
        let cells = SharedWeights::new(&own.map(|x| x.as_standard_layout().into_owned()));
        let others = state.each_ref().map(|x| {
            let sides = [x.slice(s![.., ..columns.start]), x.slice(s![.., columns.end..])];
            concatenate![Axis(1), sides[0], sides[1]].as_standard_layout().into_owned()
        });
        (Self { cells, columns }, others)
    }

    /// The inverse of [`split`](Self::split).
    pub fn join(&self, others: &[Array2<f32>; 2]) -> [Array2<f32>; 2] {
        let own = self.cells.state();
        [0, 1].map(|at| {
            let (before, after) = others[at].view().split_at(Axis(1), self.columns.start);
            concatenate![Axis(1), before, own[at].t(), after].as_standard_layout().into_owned()
        })
    }

    pub fn first_column(&self) -> usize {
        self.columns.start
    }

    /// The row of a college's id, which is its last categorical column.
    pub fn id_of(&self, colleges: &Rows, college: CollegeIndex) -> Option<usize> {
        let feature = *colleges.hot.row(college.into()).last().filter(|x| **x != NO_FEATURE)?;
        (colleges.dense.ncols() + feature as usize).checked_sub(self.columns.start)
    }

    /// Takes one AdaGrad step, with no penalty, for each pair of `batch` whose id `is_ours`.
    pub fn apply(
        &self,
        batch: &IdBatch,
        step: AdaGrad,
        is_ours: impl Fn(usize) -> bool,
        scratch: &mut Buffer,
    ) {
        for (id, gradient, features, values) in batch.gradients().filter(|x| is_ours(x.0)) {
            let step = AdaGrad { scale: step.scale * gradient, decay: 0.0, ..step };
            self.cells.step_row(id, Some(features), step, values, scratch);
        }
    }

    /// Takes the penalty's step, with a strength for each student feature.
    pub fn shrink(&self, strengths: &[f32]) {
        self.cells.shrink(|_, out| out.copy_from_slice(strengths));
    }
}

/// A batch's gradient for the ids: a number for each pair, times its student's features.
#[derive(Default)]
pub struct IdBatch {
    features: Vec<u32>,
    values: Vec<f32>,
    /// Where the present student's features start.
    start: usize,
    pairs: Vec<(usize, f32, Range<usize>)>,
    weights: Buffer,
}

impl IdBatch {
    pub fn clear(&mut self) {
        self.features.clear();
        self.values.clear();
        self.pairs.clear();
    }

    pub fn begin(&mut self, students: &Rows, student: usize) {
        self.start = self.features.len();
        for (feature, value) in students.entries(student) {
            self.features.push(feature as u32);
            self.values.push(value);
        }
    }

    /// What an id adds to the present student's score.
    pub fn score(&mut self, ids: &IdWeights, id: usize) -> f32 {
        let (features, values) = (&self.features[self.start..], &self.values[self.start..]);
        let weights = self.weights.slice(features.len());
        ids.cells.read_row(id, Some(features), weights);
        ndarray::aview1(weights).dot(&ndarray::aview1(values))
    }

    pub fn push(&mut self, id: usize, gradient: f32) {
        self.pairs.push((id, gradient, self.start..self.features.len()));
    }

    /// Each pair's id and ∂L/∂r, and its student's features and their values.
    pub fn gradients(&self) -> impl Iterator<Item = (usize, f32, &[u32], &[f32])> {
        let Self { features, values, pairs, .. } = self;
        pairs.iter().map(|(id, x, span)| (*id, *x, &features[span.clone()], &values[span.clone()]))
    }
}
