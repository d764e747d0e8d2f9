//! The validation students on whom epochs and dimensions are chosen.

use std::num::NonZeroU32;
use std::sync::Arc;

use arrow::array::ArrayRef;
use ndarray::ArrayView2;
use rayon::prelude::*;

use super::{metrics::RankMetrics, options::Convention, ranking::Ranking};
use crate::cohort::{Choice, Cohort, Colleges, Lists, Split, View};
use crate::features::{Encoded, Encoders};
use crate::model::{BLOCK_STUDENTS, Weights};
use crate::{error::Result, input::id_texts, kernels::Buffer};

const CUTOFF: usize = 10;

/// Enough to tell two epochs apart; more would only slow a large cohort down.
pub const ENOUGH_STUDENTS: usize = 30_000;
/// A search for one or two numbers takes fewer.
const SEARCH_SCORES: usize = 4_000_000;
const MIN_SEARCH_STUDENTS: usize = 1000;

pub struct Holdout {
    pub colleges: Arc<Colleges>,
    /// The gain of a first choice.
    pub(super) levels: u32,
    pub(super) metrics: RankMetrics,
    /// Only students who have a list.
    blocks: Vec<(Encoded, Lists)>,
    /// The ids of each block's students.
    ids: Vec<Vec<String>>,
}

/// One student of a holdout.
#[derive(Clone, Copy)]
pub(super) struct Listed<'a> {
    pub id: &'a str,
    /// Their block, and their row in it.
    pub students: &'a Encoded,
    pub row: usize,
    pub list: &'a [Choice],
}

impl Holdout {
    /// The first validation shards of `view`, which are a random sample of them all.
    pub fn of(view: &View, levels: NonZeroU32) -> Result<Self> {
        let colleges = view.cohort.colleges[view.cohort.validation_period()].clone();
        let validation = view.period(view.cohort.validation_period()).splits(&[Split::Validation]);
        Self::with(&validation, levels, colleges, |x| view.shard(x).map(|x| (x.ids, x.students)))
    }

    /// In their place, the first of `view`'s training students of the same period.
    pub fn of_training(view: &View, levels: NonZeroU32) -> Result<Self> {
        let period = view.cohort.validation_period();
        let (colleges, view) = (view.cohort.colleges[period].clone(), view.period(period));
        Self::with(&view, levels, colleges, |x| view.shard(x).map(|x| (x.ids, x.students)))
    }

    /// The same students and colleges, as another model's encoders see them.
    pub fn under(cohort: &Cohort, levels: NonZeroU32, encoders: &Encoders) -> Result<Self> {
        let colleges = cohort.colleges_under(&encoders.colleges, cohort.validation_period())?;
        let students =
            |shard| Ok((cohort.ids(shard)?, cohort.students_under(&encoders.students, shard)?));
        let validation =
            View::all(cohort).period(cohort.validation_period()).splits(&[Split::Validation]);
        Self::with(&validation, levels, colleges, students)
    }

    fn with(
        view: &View,
        levels: NonZeroU32,
        colleges: Arc<Colleges>,
        students: impl Fn(usize) -> Result<(ArrayRef, Encoded)>,
    ) -> Result<Self> {
        let mut holdout = Self::empty(colleges, levels);
        for &shard in &view.shards {
            if holdout.len() < ENOUGH_STUDENTS {
                let (ids, students) = students(shard)?;
                holdout.add(&ids, &students, &view.lists(shard)?);
            }
        }
        Ok(holdout)
    }

    pub(super) fn empty(colleges: Arc<Colleges>, levels: NonZeroU32) -> Self {
        let metrics = RankMetrics::new(levels.get(), Convention::Matchrank, colleges.set.len());
        Self { colleges, levels: levels.get(), metrics, blocks: Vec::new(), ids: Vec::new() }
    }

    /// Adds those of a shard's students who have a list.
    pub(super) fn add(&mut self, ids: &ArrayRef, students: &Encoded, lists: &Lists) {
        let listed: Vec<_> = (0..lists.len()).filter(|&x| !lists[x].is_empty()).collect();
        let ids = id_texts(ids);
        for rows in listed.chunks(BLOCK_STUDENTS) {
            self.blocks.push((students.select(rows), lists.select(rows.to_vec())));
            self.ids.push(rows.iter().map(|&row| ids.value(row).to_owned()).collect());
        }
    }

    pub(super) fn students(&self) -> impl Iterator<Item = Listed<'_>> {
        self.blocks.iter().zip(&self.ids).flat_map(|((students, lists), ids)| {
            let each = ids.iter().enumerate();
            each.map(move |(row, id)| Listed { id, students, row, list: &lists[row] })
        })
    }

    pub fn len(&self) -> usize {
        self.blocks.iter().map(|block| block.1.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// The first students, for a search that would be slow on them all.
    pub fn head(&self) -> Self {
        let students = (SEARCH_SCORES / self.colleges.set.len()).max(MIN_SEARCH_STUDENTS);
        let blocks = self.blocks.iter().take(students.div_ceil(BLOCK_STUDENTS)).cloned().collect();
        let ids = self.ids.iter().take(students.div_ceil(BLOCK_STUDENTS)).cloned().collect();
        Self {
            colleges: self.colleges.clone(),
            metrics: self.metrics.clone(),
            blocks,
            ids,
            ..*self
        }
    }

    /// NDCG@10, if there is a student.
    pub fn ndcg(&self, weights: &Weights) -> Option<f64> {
        // Summed block by block, as the other means are.
        let sum = || self.block_ndcgs(weights).iter().map(|x| x.iter().sum::<f64>()).sum::<f64>();
        (!self.is_empty()).then(|| sum() / self.len() as f64)
    }

    /// Each student's NDCG@10.
    pub fn ndcgs(&self, weights: &Weights) -> Vec<f64> {
        self.block_ndcgs(weights).concat()
    }

    fn block_ndcgs(&self, weights: &Weights) -> Vec<Vec<f64>> {
        let score = weights.scorer(&self.colleges.set);
        self.by_block(|students, lists, metrics, buffer| {
            let mut scores = buffer.matrix(students.len(), self.colleges.set.len());
            score(students, scores.view_mut());
            let each = scores.outer_iter().zip(lists.iter());
            each.map(|(row, list)| row_ndcg(metrics, row.to_slice().expect("row-major"), list))
                .collect()
        })
    }

    /// Some values of each block, in order.
    pub(super) fn by_block(
        &self,
        values: impl Fn(&Encoded, &Lists, &mut RankMetrics, &mut Buffer) -> Vec<f64> + Sync,
    ) -> Vec<Vec<f64>> {
        let tools = || (self.metrics.clone(), Buffer::default());
        self.blocks
            .par_iter()
            .map_init(tools, |x, y| values(&y.0, &y.1, &mut x.0, &mut x.1))
            .collect()
    }

    /// Means over the students of several values, from their `sums` over each block.
    pub(super) fn means(
        &self,
        sums: impl Fn(&Encoded, &Lists, &mut RankMetrics, &mut Buffer) -> Vec<f64> + Sync,
    ) -> Vec<f64> {
        // Summed in the blocks' order, so that threads change no bit.
        let blocks = self.by_block(sums);
        let mean = |metric| blocks.iter().map(|sums| sums[metric]).sum::<f64>() / self.len() as f64;
        (0..blocks.first().map_or(0, Vec::len)).map(mean).collect()
    }
}

pub(super) fn row_ndcg(metrics: &mut RankMetrics, row: &[f32], list: &[Choice]) -> f64 {
    metrics.place(Ranking::Row(row), list).ndcg(CUTOFF)
}

pub fn summed_ndcg(metrics: &mut RankMetrics, scores: ArrayView2<f32>, lists: &Lists) -> f64 {
    let each = scores.outer_iter().zip(lists.iter());
    each.map(|(row, list)| row_ndcg(metrics, row.to_slice().expect("row-major"), list)).sum()
}
