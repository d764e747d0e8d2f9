//! The note that pandas leaves in Parquet and Arrow files.

use arrow::array::Array;
use arrow::datatypes::Int64Type;
use serde_json::Value;

use crate::input::source::{ColumnReader, Part, loaded};
use crate::store::columns::numbers;

pub const PANDAS_KEY: &str = "pandas";

/// Adds the column that only the `note` holds, if there is one.
pub fn add_index(part: &mut Part, note: Option<&str>) {
    let index = note.and_then(|json| range_index(json, part.height));
    let index = index.filter(|index| part.columns.iter().all(|other| other.0 != index.0));
    part.columns.extend(index);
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
