//! Feature columns as they were before encoding, to and from Arrow arrays.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, LargeListArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field as ArrowField, Float32Type, Float64Type, UInt32Type};

use crate::input::{Column, MISSING, Values, coded, doubles, text::TermKind};
use crate::store::columns::{numbers, take, texts};

/// Prefixes that record a column's kind in its name, since dates are stored as numbers and sets as
/// text.
const DATE: &str = "date ";
const SET: &str = "set ";
const OTHER: &str = "column ";

/// A name that [`raw_column`] understands, and the column's array.
pub type RawArray = (String, ArrayRef);

/// Returns a function that picks rows of a column. Numbers are narrowed once, so that rows are
/// picked from less memory.
pub fn raw_rows(Column { name, values }: &Column) -> impl Fn(&[u32]) -> RawArray {
    let name = match values {
        Values::Dates(_) => format!("{DATE}{name}"),
        Values::Terms { kind: TermKind::Set, .. } => format!("{SET}{name}"),
        _ => format!("{OTHER}{name}"),
    };
    let all = if let Values::Numbers(all) | Values::Dates(all) = values { &all[..] } else { &[] };
    let whole = match all.iter().fold(true, |ok, &x| ok & (f64::from(x as f32) == x || x.is_nan()))
    {
        true => numbers::<Float32Type>(all.iter().map(|&x| x as f32)),
        false => numbers::<Float64Type>(all.iter().copied()),
    };
    move |rows| (name.clone(), select(values, &whole, rows))
}

fn select(values: &Values, all_numbers: &ArrayRef, wanted: &[u32]) -> ArrayRef {
    let rows = wanted.iter().map(|&row| row as usize);
    match values {
        Values::Numbers(_) | Values::Dates(_) => take(all_numbers, wanted.to_vec()),
        Values::Categories { codes, names } => {
            let (codes, names) = coded(rows.map(|x| names.get(codes[x] as usize).map(|x| &**x)));
            let codes = codes.into_iter().map(|code| (code != MISSING).then_some(code));
            Arc::new(DictionaryArray::<UInt32Type>::new(codes.collect(), texts(names)))
        }
        Values::Terms { cells, .. } => take(&(Arc::new(cells.clone()) as _), wanted.to_vec()),
        Values::Vectors { width, values } => {
            let offsets = OffsetBuffer::from_lengths(rows.clone().map(|_| *width));
            let items = Vec::from_iter(rows.map(|row| &values[row * width..][..*width])).concat();
            let item = ArrowField::new_list_field(DataType::Float32, true).into();
            Arc::new(LargeListArray::new(item, offsets, numbers::<Float32Type>(items), None))
        }
    }
}

pub fn raw_column(name: &str, array: &ArrayRef) -> Column {
    let values = if let Some(categories) = array.as_dictionary_opt::<UInt32Type>() {
        let names = categories.values().as_string::<i32>().iter().flatten().map(str::to_owned);
        let codes = categories.keys().iter().map(|code| code.unwrap_or(MISSING));
        Values::Categories { codes: codes.collect(), names: names.collect() }
    } else if let Some(cells) = array.as_string_opt::<i64>() {
        let kind = if name.starts_with(SET) { TermKind::Set } else { TermKind::Words };
        Values::Terms { kind, cells: cells.clone() }
    } else if let Some(lists) = array.as_list_opt::<i64>() {
        let values = lists.values().as_primitive::<Float32Type>().values().to_vec();
        Values::Vectors { width: values.len() / lists.len().max(1), values }
    } else {
        let all = doubles(array).expect("it was written as floats");
        if name.starts_with(DATE) { Values::Dates(all) } else { Values::Numbers(all) }
    };
    Column { name: name.split_once(' ').unwrap_or_default().1.to_owned(), values }
}
