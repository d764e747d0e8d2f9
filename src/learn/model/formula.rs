//! The score formula, rᵢⱼ = xᵢᵀ W cⱼ + xᵢᵀ P φᵢⱼ, for a block of students.
//!
//! x holds a student's features, c a college's and φ the pair's. A closed college scores
//! [`ABSENT`].

use std::ops::Range;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, s};

use crate::features::{CollegeSet, Encoded, Open, PairScratch, Rows, Scratch};
use crate::kernels::{ABSENT, add_dots};
use crate::{history::Evidence, index::CollegeIndex};

/// From this many students on, it pays to lay out the embeddings of the colleges that they share.
const SHARING_STUDENTS: usize = 8;

/// X W Cᵀ, with W multiplied into one side or split between the two.
pub(super) enum Bilinear<'a> {
    /// X W and C, or the two sides' embeddings.
    Projected { students: ArrayView2<'a, f32>, colleges: &'a Rows },
    /// X and W Cᵀ.
    ByCollege { students: &'a Rows, weights: ArrayView2<'a, f32> },
}

/// X P, for `rows` of `students`.
pub(super) fn own_pair_weights(
    pair_weights: &Array2<f32>,
    students: &Encoded,
    rows: Range<usize>,
) -> Array2<f32> {
    let mut own = Array2::zeros((rows.len(), pair_weights.ncols()));
    for (student, mut own) in rows.zip(own.outer_iter_mut()).filter(|x| !x.1.is_empty()) {
        students.rows.entries(student).for_each(|(f, x)| own.scaled_add(x, &pair_weights.row(f)));
    }
    own
}

/// Is given a student of a log: their position, their scores, and their history's features.
pub type Visitor<'a> = &'a mut dyn FnMut(usize, &mut [f32], &Evidence);

/// The formula for `rows` of `students`. Those of a log must have their
/// [context](CollegeSet::with_context).
pub(super) struct Formula<'a> {
    /// It has these students alone.
    pub bilinear: Bilinear<'a>,
    /// X P
    pub own: Array2<f32>,
    pub students: &'a Encoded,
    pub rows: Range<usize>,
    pub colleges: &'a CollegeSet,
}

impl Formula<'_> {
    /// Adds one student's pair terms to their `row`, less those of a history, and closes colleges.
    pub fn add_pair_scores(&self, at: usize, row: &mut [f32], scratch: &mut PairScratch) {
        let weights = self.own.row(at).to_slice().expect("row-major");
        self.colleges.add_pair_scores(self.students, self.rows.start + at, weights, row, scratch);
    }

    /// Scores every college. Each student of a log is handed to `visit`.
    pub fn fill(&self, mut scores: ArrayViewMut2<f32>, visit: Visitor) {
        let (Self { students, rows, colleges: set, .. }, scratch) =
            (self, &mut PairScratch::default());
        if let Some(reachable) = set.few_reachable(students, rows.clone()) {
            for (at, (among, row)) in reachable.iter().zip(scores.outer_iter_mut()).enumerate() {
                let (row, mut few) = (row.into_slice().expect("row-major"), vec![0.0; among.len()]);
                self.set_products(at, among, &mut few);
                self.add_pair_scores_among(at, among, &mut few, scratch);
                row.fill(ABSENT);
                among.iter().zip(few).for_each(|(&college, score)| row[college] = score);
            }
            return;
        }
        let mut add_pair_scores = |scores: &mut ArrayViewMut2<f32>| {
            for (at, row) in scores.outer_iter_mut().enumerate() {
                self.add_pair_scores(at, row.into_slice().expect("row-major"), scratch);
            }
        };
        match self.bilinear {
            // The product is added last, as it is in a search for the best colleges.
            Bilinear::Projected { students: ours, colleges }
                if colleges.hot_width == 0
                    && !set.has_log()
                    && !set.has_no_pair_terms(students) =>
            {
                scores.as_slice_mut().expect("row-major").fill(0.0);
                add_pair_scores(&mut scores);
                return colleges.add_projection(ours, scores);
            }
            Bilinear::Projected { students, colleges } => {
                colleges.project(students, scores.view_mut(), &mut Scratch::default())
            }
            Bilinear::ByCollege { students, weights } => students.times(weights, scores.view_mut()),
        }
        let Some(snapshot) = &set.snapshot else { return add_pair_scores(&mut scores) };
        let askers = Vec::from_iter(rows.clone().map(|student| students.asker(student)));
        let weights = self.own.slice(s![.., set.history_start()..]);
        snapshot.add_scores(&askers, weights, scores, &mut |at, row, evidence| {
            self.add_pair_scores(at, row, scratch);
            visit(at, row, evidence);
        });
    }

    /// Scores the colleges of the [group](CollegeSet::open_groups) that these students are in.
    pub fn fill_among(&self, among: &Open, mut scores: ArrayViewMut2<f32>) {
        let Open::Only(among) = among else { return self.fill(scores, &mut |_, _, _| {}) };
        let is_laid_out = match self.bilinear {
            Bilinear::Projected { students, colleges } if self.rows.len() >= SHARING_STUDENTS => {
                let chosen = colleges.select(&Vec::from_iter(among.iter().map(|&x| x.into())));
                chosen.project(students, scores.view_mut(), &mut Scratch::default());
                true
            }
            _ => false,
        };
        let scratch = &mut PairScratch::default();
        for (at, row) in scores.outer_iter_mut().enumerate() {
            let row = row.into_slice().expect("row-major");
            if !is_laid_out {
                self.set_products(at, among, row);
            }
            self.add_pair_scores_among(at, among, row, scratch);
        }
    }

    /// out = xᵀ W c, for one student and some colleges.
    fn set_products(&self, at: usize, among: &[CollegeIndex], out: &mut [f32]) {
        out.fill(0.0);
        match self.bilinear {
            Bilinear::Projected { students, colleges } => {
                let ours = &students.row(at).to_slice().expect("row-major")[..colleges.width()];
                match colleges.hot_width {
                    0 => add_dots(ours, colleges.dense.view(), among, out),
                    _ => out
                        .iter_mut()
                        .zip(among)
                        .for_each(|(out, &j)| *out = colleges.dot(j.into(), ours)),
                }
            }
            Bilinear::ByCollege { students, weights } => {
                for (feature, x) in students.entries(at) {
                    let weights = weights.row(feature).to_slice().expect("row-major");
                    out.iter_mut().zip(among).for_each(|(out, &j)| *out += x * weights[j]);
                }
            }
        }
    }

    fn add_pair_scores_among(
        &self,
        at: usize,
        among: &[CollegeIndex],
        row: &mut [f32],
        scratch: &mut PairScratch,
    ) {
        let (student, weights) = ((self.students, self.rows.start + at), self.own.row(at));
        let weights = weights.to_slice().expect("row-major");
        self.colleges.add_pair_scores_among(student, weights, (among, row), scratch);
    }
}
