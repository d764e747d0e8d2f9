//! `score`: writes the score matrix and each student's best colleges.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow::datatypes::{Float32Type, Int32Type};
use serde::{Deserialize, Serialize};

use super::Shards;
use super::factorize::{college_embeddings, student_embeddings};
use crate::error::Result;
use crate::kernels::top_k;
use crate::pipeline::cache::Job;
use crate::pipeline::settings::Score;
use crate::score::for_each_block;
use crate::store::TableWriter;
use crate::store::columns::{numbers, take, vectors};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Coverage {
    /// How many colleges are among anyone's recommendations.
    pub colleges_recommended: usize,
}

pub fn run(
    job: &mut Job,
    shards: &Shards,
    factorized: &Path,
    settings: &Score,
) -> Result<Coverage> {
    let (college_ids, colleges) = college_embeddings(factorized)?;
    let k = (settings.top_k.get() as usize).min(colleges.nrows());
    let recommended: Vec<_> = (0..colleges.nrows()).map(|_| AtomicBool::new(false)).collect();
    job.each(shards.all(), |shard| {
        let (student_ids, students) = student_embeddings(factorized, shard)?;
        let mut matrix = settings.matrix.then(|| TableWriter::new(job.part("scores", shard)));
        let mut recommendations = TableWriter::new(job.part("recommendations", shard));
        let mut best = Vec::new();
        for_each_block(&students, &colleges, |rows, scores| {
            if let Some(matrix) = &mut matrix {
                matrix.write(vec![
                    ("student_id", student_ids.slice(rows.start, rows.len())),
                    ("scores", vectors::<Float32Type>(scores)),
                ])?;
            }
            let (mut owners, mut picks, mut ranks, mut values) = (vec![], vec![], vec![], vec![]);
            for (student, row) in rows.zip(scores.outer_iter()) {
                top_k(row.to_slice().expect("row-major"), k, &mut best);
                for (rank, &(college, score)) in (1..).zip(&best) {
                    owners.push(student as u32);
                    picks.push(college);
                    ranks.push(rank);
                    values.push(score);
                }
            }
            // Reading first keeps the threads from fighting over a flag that is already set.
            let flags = picks.iter().map(|&college| &recommended[college as usize]);
            flags.filter(|flag| !flag.load(Relaxed)).for_each(|flag| flag.store(true, Relaxed));
            recommendations.write(vec![
                ("student_id", take(&student_ids, owners)),
                ("college_id", take(&college_ids, picks)),
                ("rank", numbers::<Int32Type>(ranks)),
                ("score", numbers::<Float32Type>(values)),
            ])
        })?;
        matrix.map_or(Ok(()), TableWriter::finish)?;
        recommendations.finish()
    })?;
    let colleges_recommended = recommended.iter().filter(|flag| flag.load(Relaxed)).count();
    Ok(Coverage { colleges_recommended })
}
