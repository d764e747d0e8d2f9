//! One Parquet file, of which one column is read at a time.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use polars::io::parquet::metadata::FileMetadataRef;
use polars::prelude::{
    Column, DataType, IntoColumn, ParallelStrategy, ParquetReader, PolarsError, PolarsResult,
    SerReader,
};
use serde_json::Value;

use super::sheet::{MOST_COLUMNS, MOST_ROWS, Sheet};
use super::stack::{Piece, Stored};

struct Opened {
    path: PathBuf,
    footer: FileMetadataRef,
}

/// A column that is still in its file.
pub struct Unread {
    file: Arc<Opened>,
    /// Among the file's columns, and among the fields that this one opens into.
    position: (usize, usize),
}

fn guarded<T>(decode: impl FnOnce() -> PolarsResult<T>) -> Result<T, String> {
    // polars panics on some kinds of damage.
    let cause = match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(Ok(decoded)) => return Ok(decoded),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "its pages cannot be decoded".to_owned(),
    };
    Err(format!("the Parquet file is truncated or damaged ({cause}); export it again"))
}

fn reader(path: &Path) -> PolarsResult<ParquetReader<File>> {
    Ok(ParquetReader::new(File::open(path)?).read_parallel(ParallelStrategy::None))
}

fn miscounted(height: usize) -> PolarsError {
    PolarsError::ComputeError(format!("it claims {height} rows").into())
}

pub fn open(path: &Path) -> Result<Sheet, String> {
    guarded(|| {
        let mut reader = reader(path)?;
        let footer = reader.get_metadata()?.clone();
        let height = footer.row_groups.iter().map(|group| group.num_rows()).sum();
        if height != footer.num_rows || height > MOST_ROWS {
            return Err(miscounted(height));
        }
        if reader.schema()?.len() > MOST_COLUMNS {
            return Ok(Err(Sheet::too_wide()));
        }
        let (file, mut columns) = (Arc::new(Opened { path: path.to_owned(), footer }), Vec::new());
        for (top, empty) in
            reader.with_slice(Some((0, 0))).finish()?.into_columns().into_iter().enumerate()
        {
            let mut fields = Vec::new();
            add_plain(empty, &mut fields)?;
            columns.extend(fields.iter().enumerate().map(|(inner, field)| {
                (
                    field.name().to_string(),
                    Piece::Unread(Unread { file: file.clone(), position: (top, inner) }),
                )
            }));
        }
        let notes = file.footer.key_value_metadata().iter().flatten();
        let pandas =
            notes.filter(|note| note.key == "pandas").find_map(|note| note.value.as_deref());
        let index = pandas.and_then(|json| range_index(json, height));
        let index =
            index.filter(|index| columns.iter().all(|other| other.0 != index.name().as_str()));
        columns.extend(index.map(|cells| {
            (cells.name().to_string(), Piece::Read(Stored { cells, is_untyped: false }))
        }));
        Ok(Ok(Sheet { columns, height, lines: None, separator: None }))
    })?
}

impl Unread {
    /// The error names the file.
    pub fn read(&self) -> Result<Column, String> {
        let (Opened { path, footer }, (top, inner)) = (&*self.file, self.position);
        let read = guarded(|| {
            let (mut reader, mut fields) =
                (reader(path)?.with_projection(Some(vec![top])), Vec::new());
            reader.set_metadata(footer.clone());
            reader
                .finish()?
                .into_columns()
                .into_iter()
                .try_for_each(|x| add_plain(x, &mut fields))?;
            let field =
                fields.into_iter().nth(inner).filter(|field| field.len() == footer.num_rows);
            field.ok_or_else(|| miscounted(footer.num_rows))
        });
        read.map_err(|problem| format!("{}: {problem}", path.display()))
    }
}

/// Opens a struct into its fields, and gives categories and strings stored as bytes one type.
fn add_plain(column: Column, columns: &mut Vec<Column>) -> PolarsResult<()> {
    match column.dtype() {
        DataType::Struct(_) => {
            for field in column.struct_()?.fields_as_series() {
                let name = format!("{}.{}", column.name(), field.name());
                add_plain(field.with_name(name.into()).into_column(), columns)?;
            }
        }
        DataType::Categorical(..) | DataType::Enum(..) => {
            columns.push(column.cast(&DataType::String)?)
        }
        DataType::Array(item, _) => columns.push(column.cast(&DataType::List(item.clone()))?),
        DataType::Binary => columns.push(binary_as_text(&column).unwrap_or(column)),
        _ => columns.push(column),
    }
    Ok(())
}

/// Older writers store text with no mark that it is text; a UUID is 16 bytes.
fn binary_as_text(column: &Column) -> Option<Column> {
    column.strict_cast(&DataType::String).ok().or_else(|| {
        let uuid = |bytes: &[u8]| {
            let hex = format!("{:032x}", u128::from_be_bytes(bytes.try_into().ok()?));
            Some([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
        };
        let texts =
            column.binary().ok()?.iter().map(|x| x.map_or(Some(None), |x| uuid(x).map(Some)));
        Some(Column::new(column.name().clone(), texts.collect::<Option<Vec<_>>>()?))
    })
}

/// pandas stores an index of consecutive ids as its start and step alone.
fn range_index(json: &str, height: usize) -> Option<Column> {
    let json: Value = serde_json::from_str(json).ok()?;
    let index = &json["index_columns"][0];
    let [start, stop, step] = ["start", "stop", "step"].map(|key| index[key].as_i64());
    let (name, start, stop, step) = (index["name"].as_str()?, start?, stop?, step?);
    let ids = std::iter::successors(Some(start), |id| id.checked_add(step));
    let ids = ids.take_while(|&id| if step > 0 { id < stop } else { id > stop });
    let ids: Vec<_> = ids.take(height + 1).collect();
    // A tool that filtered the rows may have kept the note, which is then wrong.
    (ids.len() == height).then(|| Column::new(name.into(), ids))
}
