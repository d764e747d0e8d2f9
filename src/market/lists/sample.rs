//! The lists that the model of lists is fitted on, in batches, with their students' scores.

use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;

use crate::cohort::{Lists, View, break_ties};
use crate::features::Rows;
use crate::index::PeriodIndex;
use crate::{error::Result, input::id_texts, model::RankingModel, random::named};

/// Far below any score, but finite, so that a chance of 0 times it is 0.
const CLOSED: f32 = -1e9;

pub struct ListBatch {
    pub period: PeriodIndex,
    pub students: Rows,
    pub scores: Array2<f32>,
    /// Each college's mean score. The scales' gradient leaves it out, since a college's own weight can
    /// stand in for it, and the two would else pull against each other without end.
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
    for &number in &view.shards {
        let mut lists = view.lists(number)?;
        let listed = Vec::from_iter((0..lists.len()).filter(|&row| !lists[row].is_empty()));
        if listed.is_empty() {
            continue;
        }
        let (shard, count) = (view.shard(number)?, listed.len().div_ceil(size));
        let (ids, period) = (id_texts(&shard.ids), shard.period());
        let model = model.parameters.for_colleges(&view.cohort.colleges[period])?;
        for &row in &listed {
            break_ties(lists.list_mut(row), &model.colleges.ids.texts, named(0, ids.value(row)));
        }
        // A shard is in order of id, so each batch takes students from all over it.
        let batch = |first: usize| {
            let rows = Vec::from_iter(listed.iter().copied().skip(first).step_by(count));
            let students = shard.students.select(&rows);
            let scores = model.score_all(&students)?.mapv_into(|score| score.max(CLOSED));
            let typical = scores.map_axis(Axis(0), |all| {
                let open = all.iter().filter(|&&score| score > CLOSED);
                open.clone().sum::<f32>() / open.count().max(1) as f32
            });
            Ok(ListBatch {
                period,
                students: students.rows,
                scores,
                typical,
                lists: lists.select(rows),
            })
        };
        let wanted = (0..count.min(room.div_ceil(size))).into_par_iter();
        batches.extend(wanted.map(batch).collect::<Result<Vec<_>>>()?);
        room = room.saturating_sub(listed.len());
        if room == 0 {
            break;
        }
    }
    Ok(batches)
}
