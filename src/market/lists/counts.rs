//! Compares one period's known lists with the model: how often each college was chosen, and how
//! often that was expected, given each list so far.

use std::sync::Arc;

use ndarray::{Array2, aview1};
use rayon::prelude::*;

use super::appeal::{Offsets, offsets_among};
use super::{colleges::ListColleges, draw::Drawer, kept_context::Context, kept_context::Contexts};
use super::{gradient::learned_offsets, sample::ListedShard, walk::Walk};
use crate::cohort::{Colleges, Lists, View};
use crate::model::{ChoiceCounts, PeriodCounts, RankingModel};
use crate::{
    error::Result, features::Encoded, features::OpenGroup, kernels::softmax, monitor::Monitor,
};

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
    /// The model and the contexts of the same colleges, as if they had no history.
    unknown: (RankingModel, Contexts),
    /// The learned offsets, with a history and without.
    offsets: [Offsets; 2],
}

impl ListCounter<'_> {
    /// The sums for one block of a group's students, with a column for each of its colleges. In the
    /// rows [`BY_PROFILE`], each student counts `by_profile` times.
    fn of_block(
        &self,
        group: &OpenGroup,
        (students, lists): &(Encoded, Lists),
        by_profile: f32,
    ) -> Result<Array2<f32>> {
        let (Self { drawer, unknown: (model, contexts), offsets }, open) = (self, &group.colleges);
        let (weights, mut sums) = (&drawer.lists.weights, Array2::zeros((ROWS, open.len())));
        let [offsets, no_offsets] = offsets.each_ref().map(|all| offsets_among(all, open));
        let unknown = || Result::Ok((contexts.of(group), model.embedded(students)?.among(open)));
        let (context, unknown) =
            (drawer.contexts.of(group), (by_profile > 0.0).then(unknown).transpose()?);
        let (walk, mut other) = (&mut Walk::default(), Walk::default());
        for (student, scores) in
            drawer.model.embedded(students)?.among(open).outer_iter().enumerate()
        {
            let (list, scores) = (&lists[student], scores.to_slice().expect("row-major"));
            other.start(open.len());
            drawer.follow(
                list,
                drawer.chooser(students, student, (&context, scores)),
                &offsets,
                walk,
                |position, logits| {
                    let (kind, college) = (position.min(1), list[position].college);
                    let total = softmax(logits);
                    sums[[CHOSEN + kind, open.position(college)]] += 1.0;
                    sums.row_mut(EXPECTED + kind).scaled_add(1.0, &aview1(logits));
                    if let Some((context, scores)) = &unknown {
                        let scores = scores.row(student).to_slice().expect("row-major");
                        other.set_logits(weights, scores, &no_offsets);
                        let factor =
                            by_profile * (softmax(&mut other.logits) - total).exp().min(1e6);
                        sums.row_mut(BY_PROFILE + kind).scaled_add(factor, &aview1(&other.logits));
                        other.exclude(open.position(college));
                        other.advance(context.rows(college).view());
                    }
                },
            );
        }
        Ok(sums)
    }

    /// The number of a shard's lists, and its sums.
    fn of_shard(
        &self,
        view: &View,
        number: usize,
        monitor: &Monitor,
    ) -> Result<(usize, Array2<f64>)> {
        let mut total = Array2::zeros((ROWS, self.drawer.colleges().len()));
        let Some(listed) = ListedShard::read(view, number)? else { return Ok((0, total)) };
        let groups = self.drawer.model.colleges.set.open_groups(&listed.students);
        let count = |group: &OpenGroup| group.students.len().div_ceil(BLOCK_LISTS);
        let blocks =
            Vec::from_iter(groups.iter().flat_map(|x| (0..count(x)).map(move |block| (x, block))));
        let sums = blocks.par_iter().map(|&(group, block)| {
            monitor.check_cancelled()?;
            let stands_for = count(group) as f32 / count(group).div_ceil(PROFILE_STRIDE) as f32;
            let by_profile = if block % PROFILE_STRIDE == 0 { stands_for } else { 0.0 };
            self.of_block(
                group,
                &listed.batch(group.students.iter().copied(), block, count(group)),
                by_profile,
            )
        });
        for ((group, _), sums) in blocks.iter().zip(sums.collect::<Result<Vec<_>>>()?) {
            for ((row, at), &sum) in sums.indexed_iter() {
                total[[row, group.colleges.nth(at).into()]] += f64::from(sum);
            }
        }
        Ok((listed.lists.len(), total))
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
    let offsets = [drawer.colleges(), &next].map(|x| learned_offsets(&drawer.lists.weights, x));
    let contexts = Contexts::new(Context::new(
        drawer.contexts.whole.weights.clone(),
        drawer.colleges().clone(),
        next,
    ));
    let model = drawer.model.parameters.for_colleges(&colleges)?;
    let counter = ListCounter { drawer, unknown: (model, contexts), offsets };
    let mut total = Array2::<f64>::zeros((ROWS, known.set.len()));
    for window in view.shards.chunks(WINDOW) {
        let of_shard = |shard| counter.of_shard(view, shard, monitor);
        for (lists, sums) in monitor.map_shards(window, view.cohort.shards.len(), of_shard)? {
            counts.lists += lists as u64;
            total += &sums;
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
