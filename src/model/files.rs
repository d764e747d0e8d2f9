//! The `model/` folder, which holds all that is needed to score a new student.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use arrow::array::ArrayRef;
use arrow::datatypes::{Float32Type, Float64Type, Int32Type, UInt32Type};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::factors::{Factors, Similarity, embed};
use super::personal::{Balance, Personal};
use super::tables::{PAIR_WEIGHTS, WEIGHTS, read_map, read_pair_weights, read_weights, write_map};
use crate::error::{AtPath, Error, Result};
use crate::features::{Encoders, Market};
use crate::store::columns::{lists, numbers};
use crate::store::s3::Local;
use crate::store::{Fingerprint, latest, read_table, read_versioned, write_json, write_table};

const FORMAT_VERSION: u32 = 1;
pub const MODEL: &str = "model/";
pub const DESCRIPTION: &str = "model/model.json";
const STUDENT_MAP: &str = "model/student_map.parquet";
const COLLEGE_MAP: &str = "model/college_map.parquet";
const SINGULAR_VALUES: &str = "model/singular_values.parquet";
const COLLEGES: &str = "model/colleges.parquet";
const PERSONAL: &str = "model/personal.parquet";

#[derive(Serialize, Deserialize)]
struct Description {
    format_version: u32,
    similarity: Similarity,
    balance: Balance,
    /// The tables written with it, so that a damaged or swapped one is noticed.
    files: BTreeMap<String, Fingerprint>,
    encoders: Encoders,
}

/// What scoring needs of a model.
pub struct StoredModel {
    folder: Local,
    files: BTreeMap<String, Fingerprint>,
    pub encoders: Encoders,
    pub similarity: Similarity,
    pub student_map: Array2<f32>,
    pub college_map: Array2<f32>,
    pub pair_weights: Array2<f32>,
    pub college_embeddings: Array2<f32>,
    pub college_ids: ArrayRef,
    pub market: Market,
    pub personal: Personal,
}

impl StoredModel {
    /// Writes all but the weights, which must be there already.
    pub fn write(
        run: &Path,
        encoders: &Encoders,
        (factors, similarity): (&Factors, Similarity),
        (college_ids, market): (&ArrayRef, &Market),
        personal: &Personal,
    ) -> Result<()> {
        write_map(&run.join(STUDENT_MAP), encoders.students.names(), &factors.student_map)?;
        write_map(&run.join(COLLEGE_MAP), encoders.colleges.names(), &factors.college_map)?;
        let values = &factors.singular_values;
        let columns = vec![
            ("dimension", numbers::<Int32Type>(1..=values.len() as i32)),
            ("value", numbers::<Float64Type>(values.iter().copied())),
        ];
        write_table(&run.join(SINGULAR_VALUES), columns)?;
        market.colleges.write(&run.join(COLLEGES), college_ids)?;
        write_personal(&run.join(PERSONAL), college_ids, personal)?;

        let files =
            [WEIGHTS, PAIR_WEIGHTS, STUDENT_MAP, COLLEGE_MAP, SINGULAR_VALUES, COLLEGES, PERSONAL];
        let files = files.into_iter().filter(|name| run.join(name).exists());
        let files = files.map(|name| Ok((name.to_owned(), Fingerprint::of_file(&run.join(name))?)));
        let description = Description {
            format_version: FORMAT_VERSION,
            similarity,
            balance: personal.balance,
            files: files.collect::<Result<_>>()?,
            encoders: encoders.clone(),
        };
        write_json(&run.join(DESCRIPTION), &description)
    }

    /// The model of a run that a user named.
    pub fn of_run(run: &Path) -> Result<Self> {
        let folder = latest::resolve(run, &[MODEL])?;
        let model = Self::read(&folder).map_err(|cause| {
            Error::input(format!("{cause}; give the folder of a whole run, such as out/latest"))
        })?;
        Ok(Self { folder, ..model })
    }

    /// Each file's name in a run, and its path.
    pub fn files(&self) -> impl Iterator<Item = (&str, PathBuf)> {
        let names = self.files.keys().map(String::as_str).chain([DESCRIPTION]);
        names.map(|name| (name, self.folder.join(name)))
    }

    /// Of all the model's files.
    pub fn fingerprint(&self) -> Result<Fingerprint> {
        Fingerprint::of_file(&self.folder.join(DESCRIPTION))
    }

    /// W, which scoring does not need.
    pub fn weights(&self) -> Result<Array2<f32>> {
        self.files
            .get(WEIGHTS)
            .map_or(Ok(()), |recorded| recorded.verify(&self.folder.join(WEIGHTS)))?;
        Ok(read_weights(&self.folder, &self.encoders)?.0)
    }

    pub fn factors(&self) -> Result<Factors> {
        let path = self.folder.join(SINGULAR_VALUES);
        Ok(Factors {
            student_map: self.student_map.clone(),
            college_map: self.college_map.clone(),
            singular_values: read_table(&path, &["value"])?
                .numbers::<Float64Type>("value")?
                .to_vec(),
        })
    }

    pub fn read(run: &Path) -> Result<Self> {
        let path = run.join(DESCRIPTION);
        let Description { similarity, balance, files, encoders, .. } =
            read_versioned(&path, FORMAT_VERSION)?;
        for (name, recorded) in files.iter().filter(|file| file.0 != WEIGHTS) {
            recorded.verify(&run.join(name))?;
        }
        let (college_ids, market) = encoders.read_market(&run.join(COLLEGES))?;
        let mut model = Self {
            folder: run.into(),
            files,
            college_embeddings: Array2::default((0, 0)),
            similarity,
            student_map: read_map(&run.join(STUDENT_MAP))?,
            college_map: read_map(&run.join(COLLEGE_MAP))?,
            pair_weights: read_pair_weights(run, &encoders)?,
            personal: read_personal(&run.join(PERSONAL), balance)?,
            college_ids,
            market,
            encoders,
        };
        let widths = (model.encoders.students.width(), model.encoders.colleges.width());
        if widths != (model.student_map.nrows(), model.college_map.nrows()) {
            return Err("it does not fit the model's other files").or_cannot("read", &path);
        }
        model.college_embeddings =
            embed(&model.market.colleges.rows, &model.college_map, similarity)?;
        Ok(model)
    }
}

fn write_personal(path: &Path, college_ids: &ArrayRef, personal: &Personal) -> Result<()> {
    let (all, lengths) =
        (personal.companions.items(), || personal.companions.iter().map(<[_]>::len));
    let columns = vec![
        ("college_id", college_ids.clone()),
        ("typical_score", numbers::<Float32Type>(personal.typical.iter().copied())),
        ("companions", lists(numbers::<UInt32Type>(all.iter().map(|x| x.0)), lengths())),
        ("counts", lists(numbers::<Float32Type>(all.iter().map(|x| x.1)), lengths())),
    ];
    write_table(path, columns)
}

fn read_personal(path: &Path, balance: Balance) -> Result<Personal> {
    let table = read_table(path, &["typical_score", "companions", "counts"])?;
    let companions = table.ragged::<UInt32Type>("companions")?;
    Ok(Personal {
        companions: companions.zip(&table.ragged::<Float32Type>("counts")?, |j, count| (j, count)),
        typical: table.numbers::<Float32Type>("typical_score")?.to_vec(),
        balance,
    })
}
