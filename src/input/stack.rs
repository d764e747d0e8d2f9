//! A column of a table, made of the pieces that its parts hold.

use std::sync::Arc;

use arrow::array::{LargeStringArray, new_null_array};
use arrow::compute::concat;
use arrow::datatypes::DataType;

use super::arrays::{Converted, strict_cast};
use super::origin::Origin;
use super::source::{Cells, ColumnReader, Part, folded};
use crate::{error::Result, monitor::Warning};

pub struct StackedColumn {
    pub name: String,
    pieces: Vec<ColumnReader>,
}

/// The value in a folder's name, or null for a part that lacks the column.
pub fn constant_column(value: Option<String>, height: usize) -> ColumnReader {
    let cells = move || LargeStringArray::from_iter(std::iter::repeat_n(value.as_ref(), height));
    Box::new(move || Ok(Cells { array: Arc::new(cells()), is_untyped: true }))
}

/// Puts the parts one under another, matching columns by name.
pub fn stack(mut parts: Vec<Part>, warn: impl Fn(Warning)) -> Result<Vec<StackedColumn>, String> {
    parts.retain(|part| part.height > 0);
    let heights: Vec<_> = parts.iter().map(|part| part.height).collect();
    let (mut known, mut columns) = (foldhash::HashMap::default(), Vec::new());
    for (at, part) in parts.into_iter().enumerate() {
        for (name, piece) in part.columns {
            let key = if heights.len() == 1 { name.clone() } else { folded(&name) };
            let slot = *known.entry(key).or_insert(columns.len());
            if slot == columns.len() {
                columns.push((name.clone(), Vec::from_iter(heights.iter().map(|_| None))));
            }
            if columns[slot].1[at].replace(piece).is_some() {
                return Err(format!("two columns are called `{name}`; rename one"));
            }
        }
    }
    let whole = |(name, pieces): (String, Vec<Option<ColumnReader>>)| {
        let lacking = pieces.iter().filter(|piece| piece.is_none()).count();
        let message = format!("part(s) lack the column `{name}`, which counts as missing there");
        Warning::counted(lacking, &message).map(&warn);
        let pieces = pieces.into_iter().zip(&heights);
        let pieces = pieces.map(|(x, &height)| x.unwrap_or_else(|| constant_column(None, height)));
        StackedColumn { name, pieces: pieces.collect() }
    };
    Ok(columns.into_iter().map(whole).collect())
}

impl StackedColumn {
    pub fn read(&self, origin: &Origin) -> Result<Cells> {
        match &self.pieces.iter().map(|read| read()).collect::<Result<Vec<_>>>()?[..] {
            [only] => Ok(only.clone()),
            all => concatenate(all).map_err(|cause| {
                origin.fault(format!("the parts disagree on the type of `{}` ({cause})", self.name))
            }),
        }
    }
}

pub fn concatenate(pieces: &[Cells]) -> Converted<Cells> {
    // A writer has to guess the type of a part that is all null.
    let is_filled = |piece: &&Cells| piece.array.logical_null_count() < piece.array.len();
    let filled = || pieces.iter().filter(is_filled);
    let kinds = filled().map(|piece| piece.array.data_type().clone());
    let kind = kinds.reduce(shared_type).unwrap_or(DataType::Null);
    let is_untyped = match kind.is_string() {
        true => filled().any(|x| x.is_untyped || !x.array.data_type().is_string()),
        false => kind.is_integer() && filled().all(|x| x.is_untyped),
    };
    let arrays = pieces.iter().map(|piece| match is_filled(&piece) {
        true => strict_cast(&piece.array, &kind),
        false => Ok(new_null_array(&kind, piece.array.len())),
    });
    let arrays = arrays.collect::<Converted<Vec<_>>>()?;
    Ok(Cells { array: concat(&Vec::from_iter(arrays.iter().map(AsRef::as_ref)))?, is_untyped })
}

/// Text holds any number or date exactly, and is typed again as a whole.
fn shared_type(a: DataType, b: DataType) -> DataType {
    let is_plain_number = |kind: &DataType| kind.is_integer() || kind.is_floating();
    match (a, b) {
        (a, b) if a == b => a,
        (DataType::LargeList(a), DataType::LargeList(b)) => {
            let (a, b) = (a.data_type().clone(), b.data_type().clone());
            let has_floats = a.is_floating() || b.is_floating();
            let item = if has_floats { DataType::Float64 } else { shared_type(a, b) };
            DataType::new_large_list(item, true)
        }
        (a, b) if a.is_signed_integer() && b.is_signed_integer() => DataType::Int64,
        (a, b) if a.is_floating() && is_plain_number(&b) => DataType::Float64,
        (a, b) if b.is_floating() && is_plain_number(&a) => DataType::Float64,
        (a, b) if a.is_nested() || b.is_nested() => DataType::Null,
        _ => DataType::LargeUtf8,
    }
}
