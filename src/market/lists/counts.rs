//! Compares one period's known lists with the model: how often each college was chosen, and how
//! often that was expected, given each list so far.

use std::sync::Arc;

use ndarray::{Array2, aview1};
use rayon::prelude::*;

use super::{colleges::ListColleges, context::Context, draw::Drawer};
use super::{gradient::learned_offsets, sample::ListedShard, walk::Walk};
use crate::cohort::{Colleges, Lists, View};
use crate::model::{ChoiceCounts, PeriodCounts, RankingModel};
use crate::{error::Result, features::Encoded, kernels::softmax, monitor::Monitor};

const BLOCK_LISTS: usize = 256;
/// One block in this many also tells what the colleges' profiles alone would lead one to expect.
const PROFILE_STRIDE: usize = 4;
/// How many shards' sums are held at once.
const WINDOW: usize = 16;

/// Rows of the matrix of sums, which has a column for each college. Each constant is the row for
/// first choices, and the row after it is for later choices.
const CHOSEN: usize = 0;
const EXPECTED: usize = 2;
const BY_PROFILE: usize = 4;
const ROWS: usize = 6;

struct ListCounter<'a> {
    drawer: &'a Drawer<'a>,
    /// The model and the context of the same colleges, as if they had no history.
    unknown: (RankingModel, Context<'a>),
}

impl ListCounter<'_> {
    /// The sums for one block of students. In the rows [`BY_PROFILE`], each student counts
    /// `by_profile` times.
    fn of_block(&self, students: &Encoded, lists: &Lists, by_profile: f32) -> Result<Array2<f32>> {
        let Self { drawer, unknown: (model, context) } = self;
        let count = drawer.context.next.len();
        let (weights, mut sums) = (&drawer.lists.weights, Array2::zeros((ROWS, count)));
        let [offsets, no_offsets] =
            [&drawer.context.next, &context.next].map(|x| learned_offsets(weights, x));
        let unknown = (by_profile > 0.0).then(|| model.score_all(students)).transpose()?;
        let (walk, mut other) = (&mut Walk::default(), Walk::default());
        for (student, scores) in drawer.model.score_all(students)?.outer_iter().enumerate() {
            let (list, scores) = (&lists[student], scores.to_slice().expect("row-major"));
            other.start(count);
            drawer.follow(list, scores, &offsets, walk, |position, logits| {
                let (kind, college) = (position.min(1), usize::from(list[position].college));
                let total = softmax(logits);
                sums[[CHOSEN + kind, college]] += 1.0;
                sums.row_mut(EXPECTED + kind).scaled_add(1.0, &aview1(logits));
                if let Some(scores) = &unknown {
                    let scores = scores.row(student).to_slice().expect("row-major");
                    other.set_logits(weights, scores, &no_offsets);
                    let factor = by_profile * (softmax(&mut other.logits) - total).exp().min(1e6);
                    sums.row_mut(BY_PROFILE + kind).scaled_add(factor, &aview1(&other.logits));
                    other.exclude(college);
                    other.advance(context.rows(college).view());
                }
            });
        }
        Ok(sums)
    }

    fn of_shard(&self, view: &View, number: usize) -> Result<(usize, Vec<Array2<f32>>)> {
        let Some(listed) = ListedShard::read(view, number)? else { return Ok((0, Vec::new())) };
        let blocks = listed.rows.len().div_ceil(BLOCK_LISTS);
        let stands_for = blocks as f32 / blocks.div_ceil(PROFILE_STRIDE) as f32;
        let sums = (0..blocks).into_par_iter().map(|block| {
            let (students, lists) = listed.batch(block, blocks);
            let by_profile = if block % PROFILE_STRIDE == 0 { stands_for } else { 0.0 };
            self.of_block(&students, &lists, by_profile)
        });
        Ok((listed.rows.len(), sums.collect::<Result<_>>()?))
    }
}

/// Adds the lists of `view` to `counts`. `drawer` must have the colleges of the view's period.
pub fn count_lists(
    drawer: &Drawer,
    view: &View,
    counts: &mut PeriodCounts,
    monitor: &Monitor,
) -> Result<()> {
    let (known, encoders) = (&drawer.model.colleges, drawer.model.encoders());
    let set = known.set.with_rows(encoders.colleges.without_ids(known.set.rows().clone()));
    let colleges = Arc::new(Colleges { ids: known.ids.clone(), set });
    let next = Arc::new(ListColleges::new(&colleges, encoders, &[]));
    let context = Context::new(&drawer.lists.weights, drawer.context.next.clone(), next);
    let model = drawer.model.parameters.for_colleges(&colleges)?;
    let counter = ListCounter { drawer, unknown: (model, context) };
    let mut total = Array2::<f64>::zeros((ROWS, known.set.len()));
    for window in view.shards.chunks(WINDOW) {
        let of_shard = |shard| counter.of_shard(view, shard);
        for (lists, blocks) in monitor.map_shards(window, view.cohort.shards.len(), of_shard)? {
            counts.lists += lists as u64;
            blocks.iter().for_each(|sums| total.zip_mut_with(sums, |sum, &x| *sum += f64::from(x)));
        }
    }
    for (id, sums) in known.ids.texts.iter().zip(total.columns()).filter(|x| x.1[EXPECTED] > 0.0) {
        let ChoiceCounts { chosen, expected, by_profile } =
            counts.colleges.entry(id.clone()).or_default();
        let cells = chosen.iter_mut().chain(expected).chain(by_profile);
        cells.zip(sums).for_each(|(count, sum)| *count += sum);
    }
    Ok(())
}
