//! One input table, read with polars and handed on as plain columns.

use std::fmt::Display;
use std::io::{Cursor, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use arrow::array::LargeStringArray;
use arrow::datatypes::DataType as Arrow;
use polars::prelude::{
    Column, DataFrame, DataType, ParallelStrategy, ParquetReader, PolarsResult, SerReader, TimeUnit,
};

use super::column::Values;
use crate::error::{AtPath, Error, Result, nearest};

/// A table's bytes, held so that what is fingerprinted is what is parsed.
pub struct Source {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

impl Source {
    /// `key` is the setting that gave the path.
    pub fn read(path: &Path, key: &str) -> Result<Self> {
        let problem = match std::fs::read(path) {
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory => "there is no such file",
                ErrorKind::IsADirectory => "it is a folder, not one Parquet file",
                _ => return Err(error).or_cannot("read", path),
            },
            Ok(bytes) => {
                let path = path.to_owned();
                return Ok(Self { path, bytes });
            }
        };
        Err(Error::input(format!(
            "{}: {problem}; check `{key}`, which is relative to the pipeline file",
            path.display()
        )))
    }
}

pub(super) struct Table {
    pub path: PathBuf,
    frame: DataFrame,
}

/// The position of a column in its table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Field(usize);

impl Table {
    pub fn parse(Source { path, bytes }: Source) -> Result<Self> {
        let fault = |problem: String| Error::input(format!("{}: {problem}", path.display()));
        if !bytes.starts_with(b"PAR1") {
            return Err(fault("not a Parquet file; export the table as Parquet".into()));
        }
        let reader = ParquetReader::new(Cursor::new(bytes)).read_parallel(ParallelStrategy::None);
        // polars panics on some kinds of damage.
        let cause = match catch_unwind(AssertUnwindSafe(|| reader.finish())) {
            Ok(Ok(frame)) if frame.height() == 0 => {
                return Err(fault("the table is empty; check the export".into()));
            }
            Ok(Ok(frame)) => return Ok(Self { path, frame }),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "its pages cannot be decoded".to_owned(),
        };
        Err(fault(format!("the Parquet file is truncated or damaged ({cause}); export it again")))
    }

    pub fn fault(&self, problem: impl Display) -> Error {
        Error::input(format!("{}: {problem}", self.path.display()))
    }

    /// `row` counts from 0; the message counts from 1.
    pub fn fault_at(&self, field: Field, row: usize, problem: impl Display) -> Error {
        let name = self.name(field);
        self.fault(format!("column `{name}`, row {}: {problem}", row + 1))
    }

    pub fn height(&self) -> usize {
        self.frame.height()
    }

    /// Every column but an unnamed index that pandas stored.
    pub fn data_fields(&self) -> impl Iterator<Item = Field> {
        self.fields().filter(|&field| !self.name(field).starts_with("__index_level_"))
    }

    fn fields(&self) -> impl Iterator<Item = Field> + use<> {
        (0..self.frame.width()).map(Field)
    }

    fn column(&self, field: Field) -> &Column {
        &self.frame.columns()[field.0]
    }

    pub fn name(&self, field: Field) -> &str {
        self.column(field).name()
    }

    pub fn type_name(&self, field: Field) -> String {
        self.column(field).dtype().to_string()
    }

    /// Finds the column that the setting `key` names, in any letter case.
    pub fn find(&self, name: &str, key: &str) -> Result<Field> {
        let folded = name.trim().to_lowercase();
        let alike = |field: &Field| self.name(*field).trim().to_lowercase() == folded;
        let found: Vec<_> = self.fields().filter(alike).collect();
        let exact = found.iter().find(|&&field| self.name(field) == name);
        match (exact, &found[..]) {
            (Some(&field), _) | (None, &[field]) => Ok(field),
            (None, []) => {
                let near = nearest(name, self.fields().map(|field| self.name(field)));
                Err(self.fault(format!(
                    "there is no column `{name}`; check `{key}` (the nearest column is `{}`)",
                    near.unwrap_or_default()
                )))
            }
            (None, _) => Err(self.fault(format!(
                "several columns are called `{name}` but for letter case; spell one exactly in `{key}`"
            ))),
        }
    }

    /// Whether a row holds nothing at all, as a spreadsheet leaves at the end of a table.
    pub fn is_blank(&self, row: usize) -> bool {
        self.frame.columns().iter().all(|column| {
            column.get(row).is_ok_and(|cell| {
                cell.is_null()
                    || cell.is_nan()
                    || cell.get_str().is_some_and(|s| s.trim().is_empty())
            })
        })
    }

    fn converted<T>(&self, field: Field, to: impl Fn(&Column) -> PolarsResult<T>) -> Result<T> {
        to(self.column(field)).map_err(|cause| {
            let (name, kind) = (self.name(field), self.type_name(field));
            self.fault(format!("column `{name}` ({kind}) cannot be read: {cause}"))
        })
    }

    /// NaN where null.
    fn numbers(&self, field: Field) -> Result<Vec<f64>> {
        self.converted(field, |column| {
            let column = match column.dtype() {
                DataType::Decimal(..) => column.cast(&DataType::Float64)?,
                _ => column.to_physical_repr().cast(&DataType::Float64)?,
            };
            Ok(column.f64()?.iter().map(|x| x.unwrap_or(f64::NAN)).collect())
        })
    }

    /// Every value as text, with whole numbers spelled alike whatever their type: 17, not 17.0.
    pub fn texts(&self, field: Field) -> Result<LargeStringArray> {
        let dtype = self.column(field).dtype();
        if dtype.is_float() {
            let single = *dtype == DataType::Float32;
            let spell = |x: f64| if single { (x as f32).to_string() } else { x.to_string() };
            let numbers = self.numbers(field)?.into_iter();
            return Ok(numbers.map(|x| x.is_finite().then(|| spell(x + 0.0))).collect());
        }
        let has_fraction = matches!(dtype, DataType::Decimal(_, scale) if *scale > 0);
        self.converted(field, |column| {
            let column = column.cast(&DataType::String)?;
            let texts = column.str()?.iter().map(|text| match text {
                Some(text) if has_fraction => {
                    Some(text.trim_end_matches('0').trim_end_matches('.'))
                }
                text => text.filter(|text| !text.trim().is_empty()),
            });
            Ok(texts.collect())
        })
    }

    /// A column of numbers, which may have been stored as text. NaN where null.
    pub fn parsed_numbers(&self, field: Field) -> Result<Vec<f64>> {
        let dtype = self.column(field).dtype();
        if dtype.is_numeric() || dtype.is_bool() {
            return self.numbers(field);
        }
        let texts = self.texts(field)?;
        let parse = |(row, text): (usize, Option<&str>)| match text {
            None => Ok(f64::NAN),
            Some(text) => text.trim().parse().map_err(|_| {
                self.fault_at(field, row, format!("`{text}` is not a number; correct it"))
            }),
        };
        texts.iter().enumerate().map(parse).collect()
    }

    /// A profile column; `None` for a type that cannot be a feature.
    pub fn values(&self, field: Field, categorical: bool) -> Result<Option<Values>> {
        let days = |ticks_a_day: f64| -> Result<Values> {
            let ticks = self.numbers(field)?.into_iter();
            Ok(Values::Dates(ticks.map(|x| x / ticks_a_day).collect()))
        };
        let dtype = self.column(field).dtype();
        let textual = dtype.is_string() || dtype.is_categorical() || dtype.is_enum();
        Ok(Some(match dtype {
            _ if dtype.is_nested() || dtype.is_binary() => return Ok(None),
            _ if categorical || textual || dtype.is_null() => {
                Values::categories(&self.texts(field)?)
            }
            DataType::Date => days(1.0)?,
            DataType::Datetime(TimeUnit::Milliseconds, _) => days(86_400e3)?,
            DataType::Datetime(TimeUnit::Microseconds, _) => days(86_400e6)?,
            DataType::Datetime(TimeUnit::Nanoseconds, _) => days(86_400e9)?,
            _ => Values::Numbers(self.numbers(field)?),
        }))
    }

    /// The type in which this column's ids are written back.
    pub fn id_type(&self, field: Field) -> Result<Arrow> {
        Ok(match self.column(field).dtype() {
            DataType::Int8 => Arrow::Int8,
            DataType::Int16 => Arrow::Int16,
            DataType::Int32 => Arrow::Int32,
            DataType::Int64 => Arrow::Int64,
            DataType::UInt8 => Arrow::UInt8,
            DataType::UInt16 => Arrow::UInt16,
            DataType::UInt32 => Arrow::UInt32,
            DataType::UInt64 => Arrow::UInt64,
            DataType::Float32 => Arrow::Float32,
            DataType::Float64 => Arrow::Float64,
            DataType::Decimal(digits, scale) => Arrow::Decimal128(*digits as u8, *scale as i8),
            DataType::String | DataType::Categorical(..) | DataType::Enum(..) | DataType::Null => {
                Arrow::Utf8
            }
            other => {
                return Err(self.fault(format!(
                    "column `{}` has the type {other}; export ids as whole numbers or text",
                    self.name(field)
                )));
            }
        })
    }
}
