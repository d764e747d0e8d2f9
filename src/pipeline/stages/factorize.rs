//! `factorize`: takes the SVD of W, and writes the maps and both sides' embeddings.

use std::path::Path;

use arrow::array::ArrayRef;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::Shards;
use crate::error::Result;
use crate::evaluate::choose_dimensions;
use crate::model::{Factors, StoredModel, embed, read_embeddings, read_weights, write_embeddings};
use crate::pipeline::cache::Job;
use crate::pipeline::settings::Settings;
use crate::store::part_name;

const COLLEGES: &str = "embeddings/colleges.parquet";
const STUDENTS: &str = "embeddings/students";

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Widths {
    pub dimensions: usize,
    /// The rank of W.
    pub rank: usize,
}

pub fn run(job: &mut Job, shards: &Shards, trained: &Path, settings: &Settings) -> Result<Widths> {
    let (colleges, similarity) = (&shards.colleges, settings.score.similarity);
    let mut factors = Factors::of(read_weights(trained, &shards.encoders)?.view())?;
    let rank = factors.dimensions();
    let dimensions = match settings.factorize.dimensions.map(|asked| asked.get() as usize) {
        Some(asked) if asked > rank => {
            job.warnings.push(format!(
                "`factorize.dimensions` is {asked}, but W has rank {rank}; it is capped there"
            ));
            rank
        }
        Some(asked) => asked,
        None => {
            let holdout = shards.holdout(settings.evaluate.levels)?;
            choose_dimensions(&factors, &colleges.rows, similarity, &holdout)
        }
    };
    factors.cut(dimensions);

    let embeddings = embed(&colleges.rows, &factors.college_map, similarity)?;
    write_embeddings(&job.folder.join(COLLEGES), "college_id", &colleges.ids, &embeddings)?;
    let scored = (&colleges.ids, &embeddings);
    StoredModel::write(job.folder, &shards.encoders, similarity, &factors, scored)?;
    job.each(shards.all(), |shard| {
        let students = shards.students(shard)?;
        let embeddings = embed(&students.rows, &factors.student_map, similarity)?;
        write_embeddings(&job.part(STUDENTS, shard), "student_id", &students.ids, &embeddings)
    })?;
    Ok(Widths { dimensions, rank })
}

pub(super) fn college_embeddings(factorized: &Path) -> Result<(ArrayRef, Array2<f32>)> {
    read_embeddings(&factorized.join(COLLEGES), "college_id")
}

pub(super) fn student_embeddings(
    factorized: &Path,
    shard: usize,
) -> Result<(ArrayRef, Array2<f32>)> {
    read_embeddings(&factorized.join(STUDENTS).join(part_name(shard)), "student_id")
}
