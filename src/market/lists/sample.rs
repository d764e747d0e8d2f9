//! The lists that the model of lists is fitted on, in batches, with their students' scores.

use ndarray::Array2;
use rayon::prelude::*;

use crate::cohort::{Lists, View, break_ties};
use crate::features::{Encoded, OpenGroup, Rows};
use crate::index::PeriodIndex;
use crate::{error::Result, input::id_texts, model::RankingModel, random::named};

/// The score of a closed college. It is finite, so that a chance of 0 times it is 0.
const CLOSED: f32 = -1e9;

/// One shard's students who have a list, with each tie in a random order.
pub struct ListedShard {
    pub students: Encoded,
    pub lists: Lists,
}

impl ListedShard {
    /// Returns `None`, and reads no profile, if nobody in the shard has a list.
    pub fn read(view: &View, number: usize) -> Result<Option<Self>> {
        let mut lists = view.lists(number)?;
        let rows = Vec::from_iter((0..lists.len()).filter(|&row| !lists[row].is_empty()));
        if rows.is_empty() {
            return Ok(None);
        }
        let shard = view.shard(number)?;
        let (ids, colleges) = (id_texts(&shard.ids), &shard.colleges().ids.texts);
        for &row in &rows {
            break_ties(lists.list_mut(row), colleges, named(0, ids.value(row)));
        }
        Ok(Some(Self { students: shard.students.select(&rows), lists: lists.select(rows) }))
    }

    /// One of `count` batches of some `rows`. A shard is in order of id, so each batch takes from all
    /// over it.
    pub fn batch(
        &self,
        rows: impl Iterator<Item = usize>,
        number: usize,
        count: usize,
    ) -> (Encoded, Lists) {
        let rows = Vec::from_iter(rows.skip(number).step_by(count));
        (self.students.select(&rows), self.lists.select(rows))
    }
}

pub struct ListBatch {
    pub period: PeriodIndex,
    pub students: Rows,
    /// Each group of the students, with their scores of its colleges.
    pub groups: Vec<(OpenGroup, Array2<f32>)>,
    /// Each college's mean score. The scales' gradient leaves it out, since a college's own weight
    /// can stand in for it, and the two would else pull against each other without end.
    pub typical: Vec<f32>,
    /// Each tie is in a random order.
    pub lists: Lists,
}

impl ListBatch {
    fn new(
        model: &RankingModel,
        period: PeriodIndex,
        (students, lists): (Encoded, Lists),
    ) -> Result<Self> {
        let (set, embedded) = (&model.colleges.set, model.embedded(&students)?);
        let mut sums = vec![(0.0, 0f32); set.len()];
        let scored = set.open_groups(&students).into_iter().map(|group| {
            let scores = embedded
                .select(&group.students)
                .among(&group.colleges)
                .mapv_into(|x| x.max(CLOSED));
            for row in scores.outer_iter() {
                for (college, score) in group.colleges.iter().zip(row).filter(|x| *x.1 > CLOSED) {
                    sums[college] = (sums[college].0 + score, sums[college].1 + 1.0);
                }
            }
            (group, scores)
        });
        let groups = scored.collect();
        let typical = sums.into_iter().map(|(sum, count)| sum / count.max(1.0)).collect();
        Ok(Self { period, students: students.rows, groups, typical, lists })
    }
}

/// Batches of about `size` lists, from the latest period back. `most` tells how many lists to take,
/// from the number of colleges that are open to the usual student.
pub fn sample_lists(
    view: &View,
    model: &RankingModel,
    size: usize,
    most: impl Fn(usize) -> usize,
) -> Result<Vec<ListBatch>> {
    let (mut batches, mut room) = (Vec::new(), None);
    for &shard in &view.shards {
        let Some(listed) = ListedShard::read(view, shard)? else { continue };
        let (period, lists) = (view.cohort.shards[shard].period, listed.lists.len());
        let model = model.parameters.for_colleges(&view.cohort.colleges[period])?;
        let room = room.get_or_insert_with(|| {
            let groups = model.colleges.set.open_groups(&listed.students);
            most(groups.iter().map(|x| x.students.len() * x.colleges.len()).sum::<usize>() / lists)
        });
        let count = lists.div_ceil(size);
        let batch = |number| ListBatch::new(&model, period, listed.batch(0..lists, number, count));
        let wanted = (0..count.min(room.div_ceil(size))).into_par_iter();
        batches.extend(wanted.map(batch).collect::<Result<Vec<_>>>()?);
        *room = room.saturating_sub(lists);
        if *room == 0 {
            break;
        }
    }
    Ok(batches)
}
