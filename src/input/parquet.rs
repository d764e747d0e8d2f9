//! One Parquet file, of which polars reads one column at a time.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::Int64Type;
use polars::prelude::{ParallelStrategy, ParquetReader, SerReader};
use serde_json::Value;

use super::source::{Cells, ColumnReader, MAX_ROWS, Part, check_width, loaded};
use super::{arrays::plain_columns, polars_arrays::to_arrow};
use crate::error::{Error, Result};
use crate::store::columns::numbers;

type Decoded<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// `name` is what messages call the file.
fn guarded<T>(name: &str, decode: impl FnOnce() -> Decoded<T>) -> Result<T> {
    // polars panics on some kinds of damage.
    let outcome = catch_unwind(AssertUnwindSafe(decode));
    outcome.unwrap_or_else(|_| Err("its pages cannot be decoded".into())).map_err(|cause| {
        let problem = format!("the Parquet file is truncated or damaged ({cause})");
        Error::input(format!("{name}: {problem}; export it again")).caused_by(cause)
    })
}

fn reader(path: &Path) -> Decoded<ParquetReader<File>> {
    Ok(ParquetReader::new(File::open(path)?).read_parallel(ParallelStrategy::None))
}

/// For each of the file's columns that `reader` gives, the plain columns that it opens into.
fn decode(reader: ParquetReader<File>) -> Decoded<Vec<Vec<(String, ArrayRef)>>> {
    let columns = reader.finish()?.into_columns().into_iter().map(|column| {
        let name = column.name().to_string();
        Ok(plain_columns(&name, to_arrow(column.take_materialized_series())?)?)
    });
    columns.collect()
}

pub fn read_parquet(path: &Path, name: &str) -> Result<Part> {
    let (mut file, footer) = guarded(name, || {
        let mut file = reader(path)?;
        let footer = file.get_metadata()?.clone();
        let height = footer.row_groups.iter().map(|group| group.num_rows()).sum::<usize>();
        match height == footer.num_rows && height <= MAX_ROWS {
            true => Ok((file, footer)),
            false => Err(format!("it claims {height} rows").into()),
        }
    })?;
    check_width(guarded(name, || Ok(file.schema()?.len()))?)
        .map_err(|problem| Error::input(format!("{name}: {problem}")))?;
    let mut part = Part { height: footer.num_rows, ..Part::default() };
    let schema = guarded(name, || decode(file.with_slice(Some((0, 0)))))?;
    for (position, fields) in schema.into_iter().enumerate() {
        for (inner, (field, _)) in fields.into_iter().enumerate() {
            let (path, name, footer) = (path.to_owned(), name.to_owned(), footer.clone());
            let read = move || {
                let mut file = reader(&path)?.with_projection(Some(vec![position]));
                file.set_metadata(footer.clone());
                let column = decode(file)?.into_iter().flatten().nth(inner).map(|x| x.1);
                let array = column.filter(|array| array.len() == footer.num_rows);
                let array = array.ok_or(format!("it claims {} rows", footer.num_rows))?;
                Ok(Cells { array, is_untyped: false })
            };
            part.columns.push((field, Box::new(move || guarded(&name, &read))));
        }
    }
    let notes = footer.key_value_metadata().iter().flatten();
    let pandas = notes.filter(|note| note.key == "pandas").find_map(|note| note.value.as_deref());
    let index = pandas.and_then(|json| range_index(json, part.height));
    let index = index.filter(|index| part.columns.iter().all(|other| other.0 != index.0));
    part.columns.extend(index);
    Ok(part)
}

/// pandas stores an index of consecutive ids as its start and step alone.
fn range_index(json: &str, height: usize) -> Option<(String, ColumnReader)> {
    let json: Value = serde_json::from_str(json).ok()?;
    let index = &json["index_columns"][0];
    let [start, stop, step] = ["start", "stop", "step"].map(|key| index[key].as_i64());
    let (name, start, stop, step) = (index["name"].as_str()?, start?, stop?, step?);
    let ids = std::iter::successors(Some(start), |id| id.checked_add(step));
    let ids = ids.take_while(|&id| if step > 0 { id < stop } else { id > stop });
    let ids = numbers::<Int64Type>(ids.take(height + 1).collect::<Vec<_>>());
    // A tool that filtered the rows may have kept the note, which is then wrong.
    (ids.len() == height).then(|| (name.to_owned(), loaded(ids, false)))
}
