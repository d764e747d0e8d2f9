//! The model's weights, a row for each pair of features. Where the colleges' ids would have too many,
//! those are stored as a vector for each student feature and one for each id.

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::Float32Type;
use ndarray::Array2;

use crate::error::{AtPath, Result};
use crate::store::columns::{numbers, texts, vectors};
use crate::store::{ParquetWriter, Store, read_table, write_table};
use crate::{features::Encoders, model::IdMaps, model::Weights};

const WEIGHTS: &str = "model/weights.parquet";
/// These files exist only if the ids have maps.
const ID_MAPS: [&str; 2] = ["model/id_student_map.parquet", "model/id_college_map.parquet"];
/// This file exists only if the model has pair features.
const PAIR_WEIGHTS: &str = "model/pair_weights.parquet";
/// Every file that weights may have.
pub const WEIGHT_FILES: [&str; 4] = [WEIGHTS, PAIR_WEIGHTS, ID_MAPS[0], ID_MAPS[1]];

/// Whether a file holds a part of W, which scoring does not need.
pub(super) fn holds_w(name: &str) -> bool {
    name == WEIGHTS || ID_MAPS.contains(&name)
}

pub fn keep_weights(run: &Store, weights: &Arc<Weights>, encoders: &Encoders) -> Result<()> {
    run.keep(WEIGHTS, weights, |folder| write_weights(folder, weights, encoders))
}

fn write_weights(run: &Path, weights: &Weights, encoders: &Encoders) -> Result<()> {
    let (student_features, mut college_features) =
        (encoders.students.names(), encoders.colleges.names());
    let ids = college_features.split_off(weights.colleges.ncols());
    for ((file, names), map) in
        ID_MAPS.into_iter().zip([&student_features, &ids]).zip(weights.matrices().skip(2))
    {
        write_table(
            &run.join(file),
            vec![("feature", texts(names)), ("vector", vectors::<Float32Type>(map.view()))],
        )?;
    }
    for (file, column, names, weights) in [
        (WEIGHTS, "college_feature", college_features, &weights.colleges),
        (PAIR_WEIGHTS, "pair_feature", encoders.pairs.names(), &weights.pairs),
    ] {
        if names.is_empty() && file == PAIR_WEIGHTS {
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
        let map =
            |at: usize| read_table(&run.join(ID_MAPS[at]), None)?.vectors::<Float32Type>("vector");
        let ids = run
            .join(ID_MAPS[0])
            .exists()
            .then(|| Result::Ok(IdMaps { students: map(0)?, colleges: map(1)? }));
        let columns =
            encoders.colleges.width() - ids.as_ref().map_or(0, |_| encoders.colleges.ids().len());
        let colleges = read_matrix(&run.join(WEIGHTS), (encoders.students.width(), columns))?;
        Ok(Weights { colleges, pairs: read_pair_weights(&run, encoders)?, ids: ids.transpose()? })
    })
}

pub(super) fn read_pair_weights(run: &Path, encoders: &Encoders) -> Result<Array2<f32>> {
    read_matrix(&run.join(PAIR_WEIGHTS), (encoders.students.width(), encoders.pairs.width()))
}
