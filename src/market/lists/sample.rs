//! The lists that the model of lists is fitted on, in batches, with their students' scores.

use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;

use crate::cohort::{Lists, Shard, View, break_ties};
use crate::features::{Encoded, Rows};
use crate::index::PeriodIndex;
use crate::{error::Result, input::id_texts, model::RankingModel, random::named};

/// The score of a closed college. It is finite, so that a chance of 0 times it is 0.
const CLOSED: f32 = -1e9;

/// One shard's students who have a list, with each tie in a random order.
pub struct ListedShard<'a> {
    shard: Shard<'a>,
    lists: Lists,
    /// The shard's rows that have a list.
    pub rows: Vec<usize>,
}

impl<'a> ListedShard<'a> {
    /// Returns `None`, and reads no profile, if nobody in the shard has a list.
    pub fn read(view: &'a View, number: usize) -> Result<Option<Self>> {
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
        Ok(Some(Self { shard, lists, rows }))
    }

    /// One of `count` batches. A shard is in order of id, so each batch takes from all over it.
    pub fn batch(&self, number: usize, count: usize) -> (Encoded, Lists) {
        let rows = Vec::from_iter(self.rows.iter().copied().skip(number).step_by(count));
        (self.shard.students.select(&rows), self.lists.select(rows))
    }
}

pub struct ListBatch {
    pub period: PeriodIndex,
    pub students: Rows,
    pub scores: Array2<f32>,
    /// Each college's mean score. The scales' gradient leaves it out, since a college's own weight
    /// can stand in for it, and the two would else pull against each other without end.
    pub typical: Array1<f32>,
    /// Each tie is in a random order.
    pub lists: Lists,
}

/// Batches of about `size` lists, from the latest period back, until they hold `most`.
pub fn sample_lists(
    view: &View,
    model: &RankingModel,
    size: usize,
    most: usize,
) -> Result<Vec<ListBatch>> {
    let (mut batches, mut room) = (Vec::new(), most);
    for &shard in &view.shards {
        let Some(listed) = ListedShard::read(view, shard)? else { continue };
        let (period, count) = (listed.shard.period(), listed.rows.len().div_ceil(size));
        let model = model.parameters.for_colleges(&view.cohort.colleges[period])?;
        let batch = |number| {
            let (students, lists) = listed.batch(number, count);
            let scores = model.score_all(&students)?.mapv_into(|score| score.max(CLOSED));
            let typical = scores.map_axis(Axis(0), |all| {
                let open = all.iter().filter(|&&score| score > CLOSED);
                open.clone().sum::<f32>() / open.count().max(1) as f32
            });
            Ok(ListBatch { period, students: students.rows, scores, typical, lists })
        };
        let wanted = (0..count.min(room.div_ceil(size))).into_par_iter();
        batches.extend(wanted.map(batch).collect::<Result<Vec<_>>>()?);
        room = room.saturating_sub(listed.rows.len());
        if room == 0 {
            break;
        }
    }
    Ok(batches)
}
