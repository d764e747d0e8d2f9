//! The `model/` folder, which holds all that is needed to score a new student.

use std::path::Path;

use arrow::array::ArrayRef;
use arrow::datatypes::{Float32Type, Float64Type, Int32Type};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::factors::{Factors, Similarity};
use crate::error::{AtPath, Error, Result};
use crate::features::Encoder;
use crate::store::columns::{numbers, texts, vectors};
use crate::store::{TableWriter, read_json, read_table, write_json, write_table};

const FORMAT_VERSION: u32 = 1;
const DESCRIPTION: &str = "model/model.json";
const WEIGHTS: &str = "model/weights.parquet";
const STUDENT_MAP: &str = "model/student_map.parquet";
const COLLEGE_MAP: &str = "model/college_map.parquet";
const SINGULAR_VALUES: &str = "model/singular_values.parquet";
const COLLEGES: &str = "model/colleges.parquet";

#[derive(Clone, Serialize, Deserialize)]
pub struct Encoders {
    pub students: Encoder,
    pub colleges: Encoder,
}

#[derive(Serialize, Deserialize)]
pub struct Description {
    format_version: u32,
    pub similarity: Similarity,
    pub encoders: Encoders,
}

/// What scoring needs of a model.
pub struct StoredModel {
    pub description: Description,
    pub student_map: Array2<f32>,
    pub college_ids: ArrayRef,
    pub college_embeddings: Array2<f32>,
}

impl StoredModel {
    pub fn write(
        run: &Path,
        encoders: &Encoders,
        similarity: Similarity,
        factors: &Factors,
        (college_ids, college_embeddings): (&ArrayRef, &Array2<f32>),
    ) -> Result<()> {
        for (name, encoder, map) in [
            (STUDENT_MAP, &encoders.students, &factors.student_map),
            (COLLEGE_MAP, &encoders.colleges, &factors.college_map),
        ] {
            let vector = vectors::<Float32Type>(map.view());
            let columns = vec![("feature", texts(encoder.names())), ("vector", vector)];
            write_table(&run.join(name), columns)?;
        }
        let values = &factors.singular_values;
        let columns = vec![
            ("dimension", numbers::<Int32Type>(1..=values.len() as i32)),
            ("value", numbers::<Float64Type>(values.iter().copied())),
        ];
        write_table(&run.join(SINGULAR_VALUES), columns)?;
        write_embeddings(&run.join(COLLEGES), "college_id", college_ids, college_embeddings)?;
        let description =
            Description { format_version: FORMAT_VERSION, similarity, encoders: encoders.clone() };
        write_json(&run.join(DESCRIPTION), &description)
    }

    pub fn read(run: &Path) -> Result<Self> {
        // A link such as `latest` may move between two reads.
        let resolved = run.canonicalize().or_cannot("open", run);
        resolved.and_then(|run| Self::read_resolved(&run)).map_err(|cause| {
            Error::input(format!("{cause}; give the folder of a whole run, such as out/latest"))
        })
    }

    fn read_resolved(run: &Path) -> Result<Self> {
        let path = run.join(DESCRIPTION);
        let json: serde_json::Value = read_json(&path)?;
        if let Some(version) =
            json["format_version"].as_u64().filter(|&v| v > FORMAT_VERSION.into())
        {
            let problem = format!("its format version is {version}, which needs a newer matchrank");
            return Err(problem).or_cannot("read", &path);
        }
        let description = Description::deserialize(json).or_cannot("read", &path)?;
        let path = run.join(STUDENT_MAP);
        let student_map = read_table(&path, &["vector"])?.vectors::<Float32Type>("vector")?;
        let (college_ids, college_embeddings) = read_embeddings(&run.join(COLLEGES), "college_id")?;
        if student_map.dim() != (description.encoders.students.width(), college_embeddings.ncols())
        {
            return Err("it does not fit the model's other files").or_cannot("read", &path);
        }
        Ok(Self { description, student_map, college_ids, college_embeddings })
    }
}

/// One row a weight, in W's row-major order.
pub fn write_weights(run: &Path, weights: &Array2<f32>, encoders: &Encoders) -> Result<()> {
    let college_features = texts(encoders.colleges.names());
    let mut writer = TableWriter::new(run.join(WEIGHTS));
    for (name, row) in encoders.students.names().iter().zip(weights.rows()) {
        writer.write(vec![
            ("student_feature", texts(std::iter::repeat_n(name, row.len()))),
            ("college_feature", college_features.clone()),
            ("weight", numbers::<Float32Type>(row.iter().copied())),
        ])?;
    }
    writer.finish()
}

pub fn read_weights(run: &Path, encoders: &Encoders) -> Result<Array2<f32>> {
    let path = run.join(WEIGHTS);
    let weights = read_table(&path, &["weight"])?.numbers::<Float32Type>("weight")?.to_vec();
    let shape = (encoders.students.width(), encoders.colleges.width());
    Array2::from_shape_vec(shape, weights).or_cannot("read", &path)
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

pub fn read_embeddings(path: &Path, id: &str) -> Result<(ArrayRef, Array2<f32>)> {
    let table = read_table(path, &[id, "embedding"])?;
    Ok((table.column(id)?.clone(), table.vectors::<Float32Type>("embedding")?))
}
