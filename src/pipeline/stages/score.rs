//! `score`: writes the score matrix, each student's best colleges, and their lists' completions.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{ArrayRef, Float32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{Float32Type, Int32Type};
use indicatif::HumanBytes;
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use super::Shards;
use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::kernels::{ABSENT, top_k};
use crate::model::StoredModel;
use crate::pipeline::cache::Job;
use crate::pipeline::settings::Score;
use crate::store::TableWriter;
use crate::store::columns::{lists, numbers, take};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Coverage {
    pub colleges_recommended: usize,
}

/// The colleges that are among anyone's recommendations.
pub type Recommended = Vec<usize>;

impl Coverage {
    pub fn of(recommended: &Recommended) -> Self {
        Self { colleges_recommended: recommended.len() }
    }
}

/// Refuses a matrix that cannot fit on the disk of `folder`, before time goes into it.
pub fn check_room(folder: &Path, shards: &Shards, settings: &Score) -> Result<()> {
    let sizes = &shards.ingested.facts.found.sizes;
    let needed = 4 * sizes.students as u64 * sizes.colleges as u64;
    let free = fs4::available_space(folder).or_cannot("measure the free space of", folder)?;
    if settings.matrix && needed > free {
        let (needed, free) = (HumanBytes(needed), HumanBytes(free));
        let message = format!(
            "the score matrix needs {needed} and the disk has {free} free; set `score.matrix = false`, or lower `keep`"
        );
        return Err(Error::new(ErrorKind::Machine, message));
    }
    Ok(())
}

pub fn run(
    job: &mut Job,
    shards: &Shards,
    model: &StoredModel,
    settings: &Score,
) -> Result<Recommended> {
    check_room(job.folder, shards, settings)?;
    let k = (settings.top_k.get() as usize).min(model.market.len());
    let recommended: Vec<_> = (0..model.market.len()).map(|_| AtomicBool::new(false)).collect();
    job.each(shards.scored(), |shard| {
        let (student_ids, students) = &shards.students(shard)?;
        let top =
            |table| TopWriter::new(job.part(table, shard), [student_ids, &model.college_ids], k);
        let mut matrix = settings.matrix.then(|| TableWriter::new(job.part("scores", shard)));
        let mut recommendations = top("recommendations");
        let mut completions = match settings.completions {
            true => Some((top("completions"), shards.lists(shard)?)),
            false => None,
        };
        // The same bits as the published embeddings, and quicker than reading those.
        let embeddings = model.scorer().embed(students)?;
        model.scorer().for_each_block(students, &embeddings, |rows, mut scores| {
            if let Some(matrix) = &mut matrix {
                let ids = student_ids.slice(rows.start, rows.len());
                matrix.write(vec![("student_id", ids), ("scores", score_lists(scores.view()))])?;
            }
            for college in recommendations.write(rows.clone(), scores.view())? {
                // Reading first keeps the threads from fighting over a flag that is already set.
                if !recommended[college as usize].load(Relaxed) {
                    recommended[college as usize].store(true, Relaxed);
                }
            }
            if let Some((completions, lists)) = &mut completions {
                for (student, row) in rows.clone().zip(scores.outer_iter_mut()) {
                    let choices: Vec<_> = lists[student].iter().map(|x| x.college).collect();
                    model.personal.complete(row.into_slice().expect("row-major"), &choices);
                }
                completions.write(rows, scores.view())?;
            }
            Ok(())
        })?;
        let completions = completions.map(|(top, _)| top.table);
        let tables = [matrix, Some(recommendations.table), completions];
        tables.into_iter().flatten().try_for_each(TableWriter::finish)
    })?;
    Ok((0..recommended.len()).filter(|&college| recommended[college].load(Relaxed)).collect())
}

/// A list for each row, with null for a closed college.
fn score_lists(scores: ArrayView2<f32>) -> ArrayRef {
    let all = scores.to_slice().expect("row-major");
    let any_closed = all.iter().fold(false, |any, &score| any | (score == ABSENT));
    let open = || NullBuffer::new(BooleanBuffer::collect_bool(all.len(), |at| all[at] != ABSENT));
    let values = Float32Array::new(all.to_vec().into(), any_closed.then(open));
    lists(Arc::new(values), vec![scores.ncols(); scores.nrows()])
}

/// A table of each student's `k` best colleges.
struct TopWriter<'a> {
    table: TableWriter,
    /// The students' ids and the colleges'.
    ids: [&'a ArrayRef; 2],
    k: usize,
}

impl<'a> TopWriter<'a> {
    fn new(path: PathBuf, ids: [&'a ArrayRef; 2], k: usize) -> Self {
        Self { table: TableWriter::new(path), ids, k }
    }

    /// Returns the colleges that it wrote.
    fn write(&mut self, students: Range<usize>, scores: ArrayView2<f32>) -> Result<Vec<u32>> {
        let (mut owners, mut picks, mut ranks, mut values) = (vec![], vec![], vec![], vec![]);
        let mut best = Vec::new();
        for (student, row) in students.zip(scores.outer_iter()) {
            top_k(row.to_slice().expect("row-major"), self.k, &mut best);
            for (rank, &(college, score)) in (1..).zip(&best) {
                owners.push(student as u32);
                picks.push(college);
                ranks.push(rank);
                values.push(score);
            }
        }
        self.table.write(vec![
            ("student_id", take(self.ids[0], owners)),
            ("college_id", take(self.ids[1], picks.clone())),
            ("rank", numbers::<Int32Type>(ranks)),
            ("score", numbers::<Float32Type>(values)),
        ])?;
        Ok(picks)
    }
}
