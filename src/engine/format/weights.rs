//! The model's weights, a row for each pair of features.

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::Float32Type;
use ndarray::Array2;

use crate::error::{AtPath, Result};
use crate::store::columns::{numbers, texts};
use crate::store::{ParquetWriter, Store, read_table};
use crate::{features::Encoders, model::Weights};

pub const WEIGHTS: &str = "model/weights.parquet";
/// This file exists only if the model has pair features.
pub const PAIR_WEIGHTS: &str = "model/pair_weights.parquet";

pub fn keep_weights(run: &Store, weights: &Arc<Weights>, encoders: &Encoders) -> Result<()> {
    run.keep(WEIGHTS, weights, |folder| write_weights(folder, weights, encoders))
}

fn write_weights(run: &Path, weights: &Weights, encoders: &Encoders) -> Result<()> {
    let student_features = encoders.students.names();
    for (file, column, names, weights) in [
        (WEIGHTS, "college_feature", encoders.colleges.names(), &weights.colleges),
        (PAIR_WEIGHTS, "pair_feature", encoders.pairs.names(), &weights.pairs),
    ] {
        if names.is_empty() {
            continue;
        }
        let (names, mut writer) = (texts(names), ParquetWriter::new(run.join(file)));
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
    let table = read_table(path, Some(&["weight"]))?;
    Array2::from_shape_vec(shape, table.numbers::<Float32Type>("weight")?.to_vec())
        .or_cannot("read", path)
}

pub fn read_weights(run: &Store, encoders: &Encoders) -> Result<Arc<Weights>> {
    run.value(WEIGHTS, |run| {
        let shape = (encoders.students.width(), encoders.colleges.width());
        let colleges = read_matrix(&run.join(WEIGHTS), shape)?;
        Ok(Weights { colleges, pairs: read_pair_weights(&run, encoders)? })
    })
}

pub(super) fn read_pair_weights(run: &Path, encoders: &Encoders) -> Result<Array2<f32>> {
    read_matrix(&run.join(PAIR_WEIGHTS), (encoders.students.width(), encoders.pairs.width()))
}
