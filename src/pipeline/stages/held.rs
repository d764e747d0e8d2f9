//! Columns as they were before encoding: the validation students' and the colleges', so that
//! another run's model can be rated on them, and the colleges' labels and capacities.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use ndarray::Array2;

use super::Shards;
use crate::cohort::{Cohort, Column, Values, id_texts};
use crate::error::Result;
use crate::evaluate::Holdout;
use crate::features::{Encoder, Encoders, Market, Rows};
use crate::store::columns::{numbers, texts, vectors};
use crate::store::{part_name, read_whole, write_table};

pub const HELD: &str = "held/";
pub const LABELS: &str = "held/labels.parquet";
const ID: &str = "id";
/// What goes before a column's name.
const DATE: &str = "date ";
const OTHER: &str = "column ";

pub fn students_path(folder: &Path, shard: usize) -> PathBuf {
    folder.join(HELD).join("students").join(part_name(shard))
}

pub fn colleges_path(folder: &Path, market: usize) -> PathBuf {
    folder.join(HELD).join("colleges").join(part_name(market))
}

pub fn write_labels(folder: &Path, cohort: &Cohort) -> Result<()> {
    let rows = || cohort.intakes[0].colleges.iter().copied();
    let seats =
        rows().map(|row| cohort.capacities.as_ref().map_or(f64::NAN, |all| all[row as usize]));
    let labels =
        texts(cohort.colleges.labels(&cohort.intakes[0].colleges).iter().map(String::as_str));
    write_table(
        &folder.join(LABELS),
        vec![("label", labels), ("capacity", numbers::<Float64Type>(seats))],
    )
}

/// `ids` are those of `rows`.
pub fn write(path: &Path, ids: &ArrayRef, columns: &[Column], rows: &[u32]) -> Result<()> {
    let at = || rows.iter().map(|&row| row as usize);
    let columns = columns.iter().map(|Column { name, values }| {
        let array = match values {
            Values::Numbers(all) | Values::Dates(all) => {
                numbers::<Float64Type>(at().map(|row| all[row]))
            }
            Values::Categories { codes, names } => {
                Arc::new(StringArray::from_iter(at().map(|row| names.get(codes[row] as usize))))
            }
            Values::Vectors { width, values } => {
                let cell = |(row, at): (usize, usize)| values[rows[row] as usize * width + at];
                vectors::<Float32Type>(Array2::from_shape_fn((rows.len(), *width), cell).view())
            }
        };
        (format!("{}{name}", if matches!(values, Values::Dates(_)) { DATE } else { OTHER }), array)
    });
    let columns: Vec<_> = columns.collect();
    let ids = (ID, Arc::new(id_texts(ids)) as ArrayRef);
    write_table(
        path,
        [ids].into_iter().chain(columns.iter().map(|x| (x.0.as_str(), x.1.clone()))).collect(),
    )
}

/// A column that is gone, or has changed its kind, counts as missing, as it would in `recommend`.
fn encode(path: &Path, encoder: &Encoder) -> Result<Rows> {
    let table = read_whole(path)?;
    let mut columns = Vec::new();
    for stored in table.names().filter(|name| *name != ID) {
        let numbers = || table.numbers::<Float64Type>(stored).map(<[_]>::to_vec);
        let values = match table.column(stored)?.data_type() {
            DataType::Float64 if stored.starts_with(DATE) => Values::Dates(numbers()?),
            DataType::Float64 => Values::Numbers(numbers()?),
            DataType::Utf8 => Values::categories(table.column(stored)?.as_string::<i32>()),
            _ => {
                let matrix = table.vectors::<Float32Type>(stored)?;
                Values::Vectors {
                    width: matrix.ncols(),
                    values: matrix.into_raw_vec_and_offset().0,
                }
            }
        };
        columns
            .push(Column { name: stored.split_once(' ').unwrap_or_default().1.to_owned(), values });
    }
    let ids: &StringArray = table.typed(ID)?;
    let rows: Vec<_> = (0..ids.iter().len() as u32).collect();
    let (columns, _) = encoder.conform(columns, rows.len());
    Ok(encoder.encode_columns(&columns, &rows, |row| ids.value(row as usize)))
}

impl Shards<'_> {
    /// Of the last period's colleges.
    pub fn labels(&self) -> Result<Vec<String>> {
        let path = self.ingested.path.join(LABELS);
        Ok(read_whole(&path)?
            .typed::<StringArray>("label")?
            .iter()
            .flatten()
            .map(str::to_owned)
            .collect())
    }

    /// NaN where unknown.
    pub fn capacities(&self) -> Result<Vec<f64>> {
        Ok(read_whole(&self.ingested.path.join(LABELS))?
            .numbers::<Float64Type>("capacity")?
            .to_vec())
    }

    pub fn validation_market_under(&self, encoders: &Encoders) -> Result<Market> {
        let market = self.validation_market();
        Ok(self.markets[market]
            .with_rows(encode(&colleges_path(&self.ingested.path, market), &encoders.colleges)?))
    }

    /// The students of [`holdout`](Self::holdout), as other encoders see them.
    pub fn holdout_under<'a>(
        &self,
        levels: NonZeroU32,
        encoders: &Encoders,
        market: &'a Market,
    ) -> Result<Holdout<'a>> {
        self.fill_holdout(Holdout::new(levels.get(), market), |shard| {
            let mut students = self.students(shard)?.1;
            students.rows = encode(&students_path(&self.ingested.path, shard), &encoders.students)?;
            Ok(students)
        })
    }
}
