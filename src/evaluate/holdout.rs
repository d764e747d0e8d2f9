//! The validation students on whom epochs and dimensions are chosen.

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

use super::metrics::{Judge, Metric};
use crate::cohort::Lists;
use crate::features::{Rows, Scratch};
use crate::kernels::Buffer;

const CUTOFF: usize = 10;
const BLOCK_STUDENTS: usize = 128;
/// Enough to tell two epochs apart; more would only slow a large cohort down.
const ENOUGH_STUDENTS: usize = 30_000;

pub struct Holdout {
    blocks: Vec<(Rows, Lists)>,
    students: usize,
    judge: Judge,
}

impl Holdout {
    pub fn new(levels: u32, colleges: usize) -> Self {
        Self { blocks: Vec::new(), students: 0, judge: Judge::new(levels, colleges) }
    }

    pub fn is_empty(&self) -> bool {
        self.students == 0
    }

    pub fn is_full(&self) -> bool {
        self.students >= ENOUGH_STUDENTS
    }

    /// Takes those of a shard's students who have a list.
    pub fn add(&mut self, students: &Rows, lists: &Lists) {
        let listed: Vec<_> = (0..lists.len()).filter(|&row| !lists[row].is_empty()).collect();
        self.students += listed.len();
        self.blocks.extend(listed.chunks(BLOCK_STUDENTS).map(|rows| {
            let lists = rows.iter().map(|&row| lists[row].iter().copied());
            (students.select(rows), lists.collect())
        }));
    }

    /// NDCG@10 of the scores X W Cᵀ.
    pub fn ndcg(&self, weights: ArrayView2<f32>, colleges: &Rows) -> Option<f64> {
        if self.is_empty() {
            return None;
        }
        let mut by_college = Array2::zeros((weights.nrows(), colleges.len()));
        colleges.spread(weights, by_college.view_mut(), &mut Scratch::default());
        let figures = self.ndcg_of_each(|students, buffer, judge| {
            let mut scores = buffer.matrix(students.len(), colleges.len());
            students.times(by_college.view(), scores.view_mut());
            judge(scores.view());
        });
        figures.first().copied()
    }

    /// NDCG@10 of several models: `score` shows each one's scores for a block to the judge in turn.
    pub(super) fn ndcg_of_each(
        &self,
        score: impl Fn(&Rows, &mut Buffer, &mut dyn FnMut(ArrayView2<f32>)) + Sync,
    ) -> Vec<f64> {
        let tools = || (self.judge.clone(), Buffer::default());
        let blocks =
            self.blocks.par_iter().map_init(tools, |(judge, buffer), (students, lists)| {
                let mut sums = Vec::new();
                score(students, buffer, &mut |scores| {
                    let each = scores.outer_iter().zip(lists.iter()).map(|(row, list)| {
                        let row = row.to_slice().expect("row-major");
                        judge.place(row, list).measure(Metric::Ndcg, CUTOFF)
                    });
                    sums.push(each.sum::<f64>());
                });
                sums
            });
        // Summed in the blocks' order, so that threads change no bit.
        let blocks: Vec<_> = blocks.collect();
        let mean =
            |model| blocks.iter().map(|sums| sums[model]).sum::<f64>() / self.students as f64;
        (0..blocks.first().map_or(0, Vec::len)).map(mean).collect()
    }
}
