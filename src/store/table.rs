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

use super::durable::create;
use crate::error::{AtPath, Result};

/// Bounds a writer's memory.
const ROW_GROUP_BYTES: usize = 32 << 20;
const BATCH_ROWS: usize = 1 << 16;

/// A Parquet file being written. The first batch gives the schema, so write at least one.
pub struct TableWriter {
    path: PathBuf,
    writer: Option<ArrowWriter<File>>,
}

impl TableWriter {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { path, writer: None }
    }

    pub fn write(&mut self, columns: Vec<(&str, ArrayRef)>) -> Result<()> {
        // Every column may hold nulls, so that all shards of a table have one schema.
        let columns = columns.into_iter().map(|(name, array)| (name, array, true));
        let batch = RecordBatch::try_from_iter_with_nullable(columns);
        let batch = batch.or_cannot("write", &self.path)?;
        let writer = match &mut self.writer {
            Some(writer) => writer,
            empty => {
                let file = create(&self.path)?;
                let writer = ArrowWriter::try_new(file, batch.schema(), Some(properties(&batch)));
                empty.insert(writer.or_cannot("write", &self.path)?)
            }
        };
        writer.write(&batch).or_cannot("write", &self.path)?;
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

/// Learned floats neither repeat nor compress, and trying costs more than writing them.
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
        }
    }
    builder.build()
}

pub fn write_table(path: &Path, columns: Vec<(&str, ArrayRef)>) -> Result<()> {
    let mut writer = TableWriter::new(path);
    writer.write(columns)?;
    writer.finish()
}

/// Rows read from a file, which errors can name.
pub struct Batch<'a> {
    pub(super) path: &'a Path,
    rows: RecordBatch,
}

impl Batch<'_> {
    pub fn column(&self, name: &str) -> Result<&ArrayRef> {
        let column = self.rows.column_by_name(name);
        let column = column.ok_or_else(|| format!("it has no column `{name}`"));
        column.or_cannot("read", self.path)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.rows.schema_ref().fields().iter().map(|field| field.name().as_str())
    }

    pub fn typed<A: Array + 'static>(&self, name: &str) -> Result<&A> {
        self.downcast(self.column(name)?, name)
    }

    pub(super) fn downcast<'b, A: 'static>(
        &self,
        array: &'b ArrayRef,
        name: &str,
    ) -> Result<&'b A> {
        let typed = array.as_any().downcast_ref();
        let typed = typed.ok_or_else(|| format!("column `{name}` has the wrong type"));
        typed.or_cannot("read", self.path)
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
) -> Result<impl Iterator<Item = Result<Batch<'a>>> + use<'a>> {
    let reader = open(path, Some(columns))?.with_batch_size(BATCH_ROWS).build();
    Ok(reader.or_cannot("read", path)?.map(move |rows| {
        let rows = rows.or_cannot("read", path)?;
        Ok(Batch { path, rows })
    }))
}

/// Reads the named columns of a file whole.
pub fn read_table<'a>(path: &'a Path, columns: &[&str]) -> Result<Batch<'a>> {
    read(path, Some(columns))
}

pub fn read_whole(path: &Path) -> Result<Batch<'_>> {
    read(path, None)
}

fn read<'a>(path: &'a Path, columns: Option<&[&str]>) -> Result<Batch<'a>> {
    // The builder cuts the batch size down to the number of rows.
    let reader = open(path, columns)?.with_batch_size(usize::MAX).build();
    let mut reader = reader.or_cannot("read", path)?;
    let empty = RecordBatch::new_empty(arrow::array::RecordBatchReader::schema(&reader));
    let rows = reader.next().unwrap_or(Ok(empty)).or_cannot("read", path)?;
    Ok(Batch { path, rows })
}
