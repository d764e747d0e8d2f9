//! Parquet files, written and read a batch of rows at a time.

use std::fs::File;
use std::path::{Path, PathBuf};

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::datatypes::DataType;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::ColumnPath;

use super::durable::create_file;
use crate::error::{AtPath, Result};

/// Bounds a writer's memory.
const ROW_GROUP_BYTES: usize = 32 << 20;
const BATCH_ROWS: usize = 1 << 16;

/// A table's columns, each as its name and its array.
pub type Columns<'a> = Vec<(&'a str, ArrayRef)>;

/// The file name of one shard of a table.
pub fn part_name(index: usize) -> String {
    format!("part-{index:05}.parquet")
}

/// A batch in which every column may hold nulls, so that all shards of a table have one schema.
pub fn record_batch(columns: Columns) -> RecordBatch {
    let columns = columns.into_iter().map(|(name, array)| (name, array, true));
    RecordBatch::try_from_iter_with_nullable(columns).expect("the columns are equally long")
}

/// A Parquet file being written. The first batch gives the schema, so write at least one.
pub struct ParquetWriter {
    path: PathBuf,
    writer: Option<ArrowWriter<File>>,
}

impl ParquetWriter {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), writer: None }
    }

    pub fn write(&mut self, columns: Columns) -> Result<()> {
        self.write_batch(&record_batch(columns))
    }

    pub fn write_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        let writer = match &mut self.writer {
            Some(writer) => writer,
            empty => {
                let file = create_file(&self.path)?;
                let writer = ArrowWriter::try_new(file, batch.schema(), Some(properties(batch)));
                empty.insert(writer.or_cannot("write", &self.path)?)
            }
        };
        writer.write(batch).or_cannot("write", &self.path)?;
        if writer.in_progress_size() > ROW_GROUP_BYTES {
            writer.flush().or_cannot("write", &self.path)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        let writer = self.writer.expect("a table has at least one batch");
        writer.close().map(drop).or_cannot("write", &self.path)
    }
}

/// How a batch is written. Learned floats neither repeat nor compress, and trying costs more than
/// writing them.
fn properties(batch: &RecordBatch) -> WriterProperties {
    let mut builder = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk);
    for field in batch.schema_ref().fields() {
        let mut path = vec![field.name().clone()];
        let mut leaf = field.data_type();
        if let DataType::List(item) = leaf {
            path.extend(["list".to_owned(), item.name().clone()]);
            leaf = item.data_type();
        }
        if matches!(leaf, DataType::Float32 | DataType::Binary) && field.name() != "target" {
            let path = ColumnPath::new(path);
            builder = builder
                .set_column_dictionary_enabled(path.clone(), false)
                .set_column_statistics_enabled(path.clone(), EnabledStatistics::None)
                .set_column_compression(path, Compression::UNCOMPRESSED);
        } else if leaf.is_numeric() && field.name() == "student_id" {
            // There are too many for a dictionary to pay.
            builder = builder.set_column_dictionary_enabled(ColumnPath::new(path), false);
        }
    }
    builder.build()
}

pub fn write_table(path: &Path, columns: Columns) -> Result<()> {
    let mut writer = ParquetWriter::new(path);
    writer.write(columns)?;
    writer.finish()
}

/// Rows read from a file, which errors can name.
#[derive(Clone)]
pub struct TableBatch {
    pub(super) path: PathBuf,
    pub(super) rows: RecordBatch,
}

impl TableBatch {
    pub fn into_batch(self) -> RecordBatch {
        self.rows
    }

    pub fn column(&self, name: &str) -> Result<&ArrayRef> {
        let column = self.rows.column_by_name(name);
        let column = column.ok_or_else(|| format!("it has no column `{name}`"));
        column.or_cannot("read", &self.path)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.rows.schema_ref().fields().iter().map(|field| field.name().as_str())
    }

    pub fn typed<A: Array + 'static>(&self, name: &str) -> Result<&A> {
        self.downcast(self.column(name)?, name)
    }

    pub(super) fn downcast<'b, A: 'static>(&self, of: &'b ArrayRef, name: &str) -> Result<&'b A> {
        let typed = of.as_any().downcast_ref();
        let typed = typed.ok_or_else(|| format!("column `{name}` has the wrong type"));
        typed.or_cannot("read", &self.path)
    }
}

fn open(path: &Path, columns: Option<&[&str]>) -> Result<ParquetRecordBatchReaderBuilder<File>> {
    let file = File::open(path).or_cannot("read", path)?;
    let builder = ParquetRecordBatchReaderBuilder::try_new(file).or_cannot("read", path)?;
    let named =
        |names: &[&str]| ProjectionMask::columns(builder.parquet_schema(), names.iter().copied());
    let mask = columns.map_or(ProjectionMask::all(), named);
    Ok(builder.with_projection(mask))
}

/// Streams the named columns of a file.
pub fn read_batches<'a>(
    path: &'a Path,
    columns: &[&str],
) -> Result<impl Iterator<Item = Result<TableBatch>> + use<'a>> {
    let reader = open(path, Some(columns))?.with_batch_size(BATCH_ROWS).build();
    let batch = move |rows| TableBatch { path: path.to_owned(), rows };
    Ok(reader.or_cannot("read", path)?.map(move |rows| rows.map(batch).or_cannot("read", path)))
}

/// Reads the named columns of a file whole, or with `None`, all of them.
pub fn read_table(path: &Path, columns: Option<&[&str]>) -> Result<TableBatch> {
    // The builder cuts the batch size down to the number of rows.
    let reader = open(path, columns)?.with_batch_size(usize::MAX).build();
    let mut reader = reader.or_cannot("read", path)?;
    let empty = RecordBatch::new_empty(arrow::array::RecordBatchReader::schema(&reader));
    let rows = reader.next().unwrap_or(Ok(empty)).or_cannot("read", path)?;
    Ok(TableBatch { path: path.to_owned(), rows })
}
