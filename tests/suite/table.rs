//! Small Parquet tables, to build inputs and to read results.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch, RecordBatchReader, StringArray,
    UInt32Array,
};
use arrow::compute::{cast, concat_batches, take};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

pub fn ints(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

pub fn floats(values: impl IntoIterator<Item = f64>) -> ArrayRef {
    Arc::new(Float64Array::from_iter_values(values))
}

/// An empty text stands for null.
pub fn texts<S: AsRef<str>>(values: impl IntoIterator<Item = S>) -> ArrayRef {
    let values = values.into_iter().map(|text| Some(text).filter(|t| !t.as_ref().is_empty()));
    Arc::new(StringArray::from_iter(values))
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Table(pub Vec<(String, ArrayRef)>);

impl Table {
    pub fn new<const N: usize>(columns: [(&str, ArrayRef); N]) -> Self {
        Self(columns.map(|(name, column)| (name.to_owned(), column)).into())
    }

    /// Reads a file, or a folder of shards.
    pub fn read(path: &Path) -> Self {
        let mut files = match fs::read_dir(path) {
            Ok(entries) => entries.map(|entry| entry.unwrap().path()).collect(),
            Err(_) => vec![path.to_owned()],
        };
        files.sort();
        let open = |path| {
            let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap());
            builder.unwrap().build().unwrap()
        };
        let schema = open(&files[0]).schema();
        let batches: Vec<_> = files.iter().flat_map(open).map(Result::unwrap).collect();
        let whole = concat_batches(&schema, &batches).unwrap();
        let names = schema.fields().iter().map(|field| field.name().clone());
        Self(names.zip(whole.columns().to_vec()).collect())
    }

    pub fn write(&self, path: &Path) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let columns = self.0.iter().map(|(name, column)| (name, column.clone(), true));
        let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
        let mut writer = ArrowWriter::try_new(File::create(path).unwrap(), batch.schema(), None);
        writer.as_mut().unwrap().write(&batch).unwrap();
        writer.unwrap().close().unwrap();
    }

    /// Separated text, with a header. `spell` is given each cell's column and text.
    pub fn csv(&self, separator: &str, spell: impl Fn(&str, &str) -> String) -> String {
        let names = self.names();
        let columns: Vec<_> = names.iter().map(|name| self.texts(name)).collect();
        let line = |row: usize| {
            let cells = names.iter().zip(&columns).map(|(name, cells)| spell(name, &cells[row]));
            cells.collect::<Vec<_>>().join(separator) + "\n"
        };
        names.join(separator) + "\n" + &(0..self.len()).map(line).collect::<String>()
    }

    pub fn plain_csv(&self) -> String {
        self.csv(",", |_, text| text.to_owned())
    }

    pub fn len(&self) -> usize {
        self.0[0].1.len()
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|(name, _)| name.as_str()).collect()
    }

    pub fn column(&self, name: &str) -> &ArrayRef {
        &self.0.iter().find(|column| column.0 == name).expect(name).1
    }

    /// Adds or replaces a column.
    pub fn with(self, name: &str, column: ArrayRef) -> Self {
        let mut table = self.without(name);
        table.0.push((name.to_owned(), column));
        table
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.retain(|column| column.0 != name);
        self
    }

    pub fn cast(self, name: &str, to: &DataType) -> Self {
        let column = cast(self.column(name), to).unwrap();
        self.with(name, column)
    }

    /// Rewrites a column as text, given each row and its value.
    pub fn respell(self, name: &str, spell: impl Fn(usize, &str) -> String) -> Self {
        let old = self.texts(name);
        self.with(name, texts(old.iter().enumerate().map(|(row, text)| spell(row, text))))
    }

    /// The given rows; a `None` is a row of nulls.
    pub fn rows<R: Into<Option<usize>>>(&self, rows: impl IntoIterator<Item = R>) -> Self {
        let rows: UInt32Array = rows.into_iter().map(|row| Some(row.into()? as u32)).collect();
        let columns = self.0.iter();
        Self(columns.map(|(name, all)| (name.clone(), take(all, &rows, None).unwrap())).collect())
    }

    pub fn filter(&self, name: &str, keep: impl Fn(&str) -> bool) -> Self {
        let values = self.texts(name);
        self.rows((0..self.len()).filter(|&row| keep(&values[row])))
    }

    pub fn only(&self, name: &str, value: &str) -> Self {
        self.filter(name, |other| other == value)
    }

    /// Null is the empty text.
    pub fn texts(&self, name: &str) -> Vec<String> {
        let column = cast(self.column(name), &DataType::Utf8).unwrap();
        column.as_string::<i32>().iter().map(|text| text.unwrap_or("").to_owned()).collect()
    }

    /// Null is NaN.
    pub fn floats(&self, name: &str) -> Vec<f64> {
        let column = cast(self.column(name), &DataType::Float64).unwrap();
        column.as_primitive::<Float64Type>().iter().map(|x| x.unwrap_or(f64::NAN)).collect()
    }

    /// Null is NaN.
    pub fn vectors(&self, name: &str) -> Vec<Vec<f64>> {
        let vector = |list: Option<ArrayRef>| {
            let list = list.unwrap();
            let items = list.as_primitive::<Float32Type>().iter();
            items.map(|x| x.map_or(f64::NAN, f64::from)).collect()
        };
        self.column(name).as_list::<i32>().iter().map(vector).collect()
    }
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[track_caller]
pub fn assert_close(a: &[f64], b: &[f64], tolerance: f64) {
    assert_eq!(a.len(), b.len());
    for (a, b) in a.iter().zip(b) {
        assert!((a - b).abs() <= tolerance, "{a} is not {b}");
    }
}
