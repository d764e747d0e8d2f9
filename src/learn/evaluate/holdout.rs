//! The validation students on whom epochs and dimensions are chosen.

use std::num::NonZeroU32;
use std::sync::Arc;

use arrow::array::ArrayRef;
use ndarray::ArrayView2;
use rayon::prelude::*;

use super::{metrics::RankMetrics, options::Convention, ranking::Ranking};
use crate::cohort::{Choice, Cohort, Colleges, Lists, Split, View, lists_among};
use crate::features::{Encoded, Encoders, OpenGroup};
use crate::model::{BLOCK_STUDENTS, Weights, WeightsScorer};
use crate::{error::Result, input::id_texts, kernels::Buffer};

const CUTOFF: usize = 10;

/// This many students can tell two epochs apart; more would only slow a large cohort down.
pub const ENOUGH_STUDENTS: usize = 30_000;
/// A search for one or two numbers takes only as many students as have this many scores in all.
const SEARCH_SCORES: usize = 4_000_000;
const MIN_SEARCH_STUDENTS: usize = 1000;

pub struct Holdout {
    pub colleges: Arc<Colleges>,
    /// The gain of a first choice.
    pub(super) levels: u32,
    pub(super) metrics: RankMetrics,
    blocks: Vec<Block>,
}

/// Some students who have a list, few enough to be scored at once.
#[derive(Clone)]
struct Block {
    ids: Vec<String>,
    students: Encoded,
    lists: Lists,
}

/// One student of a holdout.
#[derive(Clone, Copy)]
pub(super) struct Listed<'a> {
    pub id: &'a str,
    /// The student's block, in which they are `row`.
    pub students: &'a Encoded,
    pub row: usize,
    pub list: &'a [Choice],
}

impl Holdout {
    /// The first validation shards of `view`, which are a random sample of them all.
    pub fn of(view: &View, levels: NonZeroU32) -> Result<Self> {
        let mut view = view.splits(&[Split::Validation]).at_cuts();
        // A student of a log costs several times as much to score.
        view.shards.truncate(if view.cohort.log().is_some() { 1 } else { usize::MAX });
        Self::of_any(&view, levels)
    }

    /// The first shards of `view` in the validation period, whichever split they belong to.
    pub fn of_any(view: &View, levels: NonZeroU32) -> Result<Self> {
        let period = view.cohort.validation_period();
        let (colleges, view) = (view.cohort.colleges_at(period)?, view.period(period));
        Self::with(&view, levels, colleges, |x| view.shard(x).map(|x| (x.ids, x.students)))
    }

    /// The validation students and their colleges, as another model's encoders see them.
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
        Self { colleges, levels: levels.get(), metrics, blocks: Vec::new() }
    }

    /// Adds the students of a shard who have a list.
    pub(super) fn add(&mut self, ids: &ArrayRef, students: &Encoded, lists: &Lists) {
        let listed: Vec<_> = (0..lists.len()).filter(|&x| !lists[x].is_empty()).collect();
        let ids = id_texts(ids);
        for rows in listed.chunks(BLOCK_STUDENTS) {
            let ids = rows.iter().map(|&row| ids.value(row).to_owned()).collect();
            let lists = lists.select(rows.to_vec());
            self.blocks.push(Block { ids, students: students.select(rows), lists });
        }
    }

    pub(super) fn students(&self) -> impl Iterator<Item = Listed<'_>> {
        self.blocks.iter().flat_map(|Block { ids, students, lists }| {
            (0..ids.len()).map(|row| Listed { id: &ids[row], students, row, list: &lists[row] })
        })
    }

    pub fn len(&self) -> usize {
        self.blocks.iter().map(|block| block.ids.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// The first students, for a search that would be slow on them all.
    pub fn head(&self) -> Self {
        self.first((SEARCH_SCORES / self.colleges.set.len()).max(MIN_SEARCH_STUDENTS))
    }

    /// The blocks that hold so many of the first `students`.
    pub fn first(&self, students: usize) -> Self {
        let blocks = self.blocks.iter().take(students.div_ceil(BLOCK_STUDENTS)).cloned().collect();
        Self { colleges: self.colleges.clone(), metrics: self.metrics.clone(), blocks, ..*self }
    }

    /// NDCG@10, if there is a student.
    pub fn ndcg(&self, weights: &Weights) -> Option<f64> {
        self.mean_of(&self.block_ndcgs(weights))
    }

    /// The mean of the students' values, summed block by block as the other means are.
    pub(super) fn mean_of(&self, blocks: &[Vec<f64>]) -> Option<f64> {
        let sum: f64 = blocks.iter().map(|block| block.iter().sum::<f64>()).sum();
        (!self.is_empty()).then(|| sum / self.len() as f64)
    }

    /// Each student's NDCG@10.
    pub fn ndcgs(&self, weights: &Weights) -> Vec<f64> {
        self.block_ndcgs(weights).concat()
    }

    fn block_ndcgs(&self, weights: &Weights) -> Vec<Vec<f64>> {
        let scorer = WeightsScorer::new(weights, &self.colleges.set);
        self.by_block(|students, lists, metrics, buffer| {
            let mut ndcgs = vec![0.0; students.len()];
            self.each_group(students, lists, |group, students, lists| {
                let mut scores = buffer.matrix(students.len(), group.colleges.len());
                scorer.fill_among(students, &group.colleges, scores.view_mut());
                let found = group.students.iter().zip(row_ndcgs(metrics, scores.view(), lists));
                found.for_each(|(&student, ndcg)| ndcgs[student] = ndcg);
            });
            ndcgs
        })
    }

    /// Visits each group of a block's students, with their lists as positions among its colleges.
    pub(super) fn each_group(
        &self,
        students: &Encoded,
        lists: &Lists,
        mut visit: impl FnMut(&OpenGroup, &Encoded, &Lists),
    ) {
        for group in self.colleges.set.open_groups(students) {
            visit(&group, &students.select(&group.students), &lists_among(lists, &group));
        }
    }

    /// The `values` of each block, in the blocks' order.
    pub(super) fn by_block(
        &self,
        values: impl Fn(&Encoded, &Lists, &mut RankMetrics, &mut Buffer) -> Vec<f64> + Sync,
    ) -> Vec<Vec<f64>> {
        let tools = || (self.metrics.clone(), Buffer::default());
        let blocks = self.blocks.par_iter();
        blocks.map_init(tools, |x, y| values(&y.students, &y.lists, &mut x.0, &mut x.1)).collect()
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

/// Each student's scores, with their list.
pub(super) fn with_lists<'a>(
    scores: ArrayView2<'a, f32>,
    lists: &'a Lists,
) -> impl Iterator<Item = (&'a [f32], &'a [Choice])> {
    scores.into_outer_iter().map(|row| row.to_slice().expect("row-major")).zip(lists.iter())
}

/// Each student's NDCG@10.
pub(super) fn row_ndcgs(
    metrics: &mut RankMetrics,
    scores: ArrayView2<f32>,
    lists: &Lists,
) -> Vec<f64> {
    with_lists(scores.view(), lists).map(|(row, list)| row_ndcg(metrics, row, list)).collect()
}
