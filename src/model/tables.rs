//! The Parquet forms of weights, maps and embeddings.

use std::path::Path;

use arrow::array::ArrayRef;
use arrow::datatypes::Float32Type;
use ndarray::{Array2, ArrayView2, Axis};

use crate::error::{AtPath, Result};
use crate::features::Encoders;
use crate::store::columns::{numbers, texts, vectors};
use crate::store::{TableWriter, link_or_copy, read_table, write_table};

pub(super) const WEIGHTS: &str = "model/weights.parquet";
pub(super) const PAIR_WEIGHTS: &str = "model/pair_weights.parquet";

/// Writes a trained matrix as W and, from its last columns if there are any, the pair weights.
pub fn write_weights(run: &Path, weights: ArrayView2<f32>, encoders: &Encoders) -> Result<()> {
    let (of_colleges, of_pairs) = weights.split_at(Axis(1), encoders.colleges.width());
    let student_features = encoders.students.names();
    for (file, column, names, weights) in [
        (WEIGHTS, "college_feature", encoders.colleges.names(), of_colleges),
        (PAIR_WEIGHTS, "pair_feature", encoders.pairs.names(), of_pairs),
    ] {
        if names.is_empty() {
            continue;
        }
        let (names, mut writer) = (texts(names), TableWriter::new(run.join(file)));
        for (name, row) in student_features.iter().zip(weights.rows()) {
            writer.write(vec![
                ("student_feature", texts(std::iter::repeat_n(name, row.len()))),
                (column, names.clone()),
                ("weight", numbers::<Float32Type>(row.iter().copied())),
            ])?;
        }
        writer.finish()?;
    }
    Ok(())
}

fn read_matrix(path: &Path, shape: (usize, usize)) -> Result<Array2<f32>> {
    if shape.1 == 0 {
        return Ok(Array2::zeros(shape));
    }
    let weights = read_table(path, &["weight"])?.numbers::<Float32Type>("weight")?.to_vec();
    Array2::from_shape_vec(shape, weights).or_cannot("read", path)
}

/// W, and the pair weights.
pub fn read_weights(run: &Path, encoders: &Encoders) -> Result<(Array2<f32>, Array2<f32>)> {
    let shape = (encoders.students.width(), encoders.colleges.width());
    Ok((read_matrix(&run.join(WEIGHTS), shape)?, read_pair_weights(run, encoders)?))
}

pub(super) fn read_pair_weights(run: &Path, encoders: &Encoders) -> Result<Array2<f32>> {
    read_matrix(&run.join(PAIR_WEIGHTS), (encoders.students.width(), encoders.pairs.width()))
}

pub(super) fn write_map(path: &Path, names: Vec<String>, map: &Array2<f32>) -> Result<()> {
    let vector = vectors::<Float32Type>(map.view());
    write_table(path, vec![("feature", texts(names)), ("vector", vector)])
}

pub(super) fn read_map(path: &Path) -> Result<Array2<f32>> {
    read_table(path, &["vector"])?.vectors::<Float32Type>("vector")
}

pub fn write_embeddings(
    path: &Path,
    id: &str,
    ids: &ArrayRef,
    embeddings: &Array2<f32>,
) -> Result<()> {
    let embeddings = vectors::<Float32Type>(embeddings.view());
    write_table(path, vec![(id, ids.clone()), ("embedding", embeddings)])
}

/// Puts the weights of one folder into another.
pub fn link_weights(from: &Path, to: &Path) -> Result<()> {
    let mut present = [WEIGHTS, PAIR_WEIGHTS].into_iter().filter(|name| from.join(name).exists());
    present.try_for_each(|name| link_or_copy(&from.join(name), &to.join(name)))
}
