//! The validation students on whom epochs and dimensions are chosen.

use ndarray::{Array2, ArrayView2, s};
use rayon::prelude::*;

use super::metrics::Judge;
use super::protocol::Convention;
use super::ranking::Ranking;
use crate::cohort::{Choice, Lists};
use crate::features::{Encoded, Market, Scratch};
use crate::kernels::Buffer;

const CUTOFF: usize = 10;
const BLOCK_STUDENTS: usize = 128;
/// Enough to tell two epochs apart; more would only slow a large cohort down.
const ENOUGH_STUDENTS: usize = 30_000;
/// A search for one or two numbers takes fewer.
const SEARCH_SCORES: usize = 4_000_000;
const LEAST_SEARCH_STUDENTS: usize = 1000;

pub struct Holdout<'a> {
    pub market: &'a Market,
    judge: Judge,
    blocks: Vec<(Encoded, Lists)>,
    students: usize,
}

impl<'a> Holdout<'a> {
    pub fn new(levels: u32, market: &'a Market) -> Self {
        Self {
            market,
            judge: Judge::new(levels, Convention::Matchrank, market.len()),
            blocks: Vec::new(),
            students: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.students
    }

    pub fn is_empty(&self) -> bool {
        self.students == 0
    }

    pub fn is_full(&self) -> bool {
        self.students >= ENOUGH_STUDENTS
    }

    /// Takes those of a shard's students who have a list.
    pub fn add(&mut self, students: &Encoded, lists: &Lists) {
        let listed: Vec<_> = (0..lists.len()).filter(|&row| !lists[row].is_empty()).collect();
        self.students += listed.len();
        let block = |rows: &[usize]| (students.select(rows), lists.select(rows.iter().copied()));
        self.blocks.extend(listed.chunks(BLOCK_STUDENTS).map(block));
    }

    /// The first students, for a search that would be slow on them all.
    pub(super) fn head(&self) -> Self {
        let students = (SEARCH_SCORES / self.market.len()).max(LEAST_SEARCH_STUDENTS);
        let blocks: Vec<_> =
            self.blocks.iter().take(students.div_ceil(BLOCK_STUDENTS)).cloned().collect();
        let students = blocks.iter().map(|block| block.1.len()).sum();
        Self { market: self.market, judge: self.judge.clone(), blocks, students }
    }

    /// NDCG@10 of a W whose last columns are the pair features'.
    pub fn ndcg(&self, weights: ArrayView2<f32>) -> Option<f64> {
        if self.is_empty() {
            return None;
        }
        let colleges = &self.market.colleges.rows;
        let mut by_college = Array2::zeros((weights.nrows(), colleges.len()));
        colleges.spread(weights, by_college.view_mut(), &mut Scratch::default());
        let pair_weights = weights.slice(s![.., colleges.width()..]);
        let figures = self.means(|students, lists, judge, buffer| {
            let mut scores = buffer.matrix(students.len(), colleges.len());
            students.rows.times(by_college.view(), scores.view_mut());
            self.market.meet_block((students, 0), pair_weights, scores.view_mut());
            vec![summed_ndcg(judge, scores.view(), lists)]
        });
        Some(figures[0])
    }

    /// Means over the students of several figures, from their `sums` over each block.
    pub(super) fn means(
        &self,
        sums: impl Fn(&Encoded, &Lists, &mut Judge, &mut Buffer) -> Vec<f64> + Sync,
    ) -> Vec<f64> {
        let tools = || (self.judge.clone(), Buffer::default());
        let blocks =
            self.blocks.par_iter().map_init(tools, |(judge, buffer), (students, lists)| {
                sums(students, lists, judge, buffer)
            });
        // Summed in the blocks' order, so that threads change no bit.
        let blocks: Vec<_> = blocks.collect();
        let mean =
            |figure| blocks.iter().map(|sums| sums[figure]).sum::<f64>() / self.students as f64;
        (0..blocks.first().map_or(0, Vec::len)).map(mean).collect()
    }
}

pub(super) fn ndcg(judge: &mut Judge, row: &[f32], list: &[Choice]) -> f64 {
    judge.place(Ranking::Row(row), list).ndcg(CUTOFF)
}

pub(super) fn summed_ndcg(judge: &mut Judge, scores: ArrayView2<f32>, lists: &Lists) -> f64 {
    let each = scores.outer_iter().zip(lists.iter());
    each.map(|(row, list)| ndcg(judge, row.to_slice().expect("row-major"), list)).sum()
}
