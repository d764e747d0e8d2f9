//! A column of a table, made of the pieces that its parts hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, LargeStringArray, new_null_array};
use arrow::compute::concat;
use arrow::datatypes::{DECIMAL256_MAX_PRECISION, DataType};
use foldhash::HashSet;

use super::arrays::{Converted, strict_cast};
use super::origin::Origin;
use super::source::{Cells, ColumnFlaw, ColumnReader, Expected, Part, folded, unreadable};
use super::text::{parse_number, settle};
use super::time_units::{Frequency, TimeReading};
use crate::{error::Error, error::Result, monitor::Warning};

pub struct StackedColumn {
    pub name: String,
    /// Each part's cells, and their frequency if they are pandas' Periods.
    pieces: Vec<(ColumnReader, Option<Frequency>)>,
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
            let frequency = part.frequencies.iter().find(|x| x.0 == name).map(|x| x.1);
            if columns[slot].1[at].replace((piece, frequency)).is_some() {
                return Err(format!("two columns are called `{name}`; rename one"));
            }
        }
    }
    let whole = |(name, pieces): (String, Vec<Option<_>>)| {
        let lacking = pieces.iter().filter(|piece| piece.is_none()).count();
        let message = format!("part(s) lack the column `{name}`, which counts as missing there");
        Warning::counted(lacking, &message).map(&warn);
        let pieces = pieces.into_iter().zip(&heights);
        let pieces =
            pieces.map(|(x, &height)| x.unwrap_or_else(|| (constant_column(None, height), None)));
        StackedColumn { name, pieces: pieces.collect() }
    };
    Ok(columns.into_iter().map(whole).collect())
}

/// The flaws of all the parts of the table `name`. A column that some part lacks has one too, if it
/// names students or colleges, or if that part has a column which another lacks and so may have it
/// under another name.
pub fn flaws_of(name: &str, parts: &[Part], expected: &Expected) -> Vec<ColumnFlaw> {
    let parts = Vec::from_iter(parts.iter().filter(|part| part.height > 0));
    let mut flaws = Vec::from_iter(parts.iter().flat_map(|part| part.style.flaws.clone()));
    let names = parts.iter().map(|x| x.columns.iter().map(|x| (folded(&x.0), &x.0)).collect());
    let mut layouts: Vec<(BTreeMap<_, _>, _)> = names.zip(&parts).collect();
    layouts.sort_by(|a, b| a.0.cmp(&b.0));
    layouts.dedup_by(|a, b| a.0 == b.0);
    let college = expected.with.iter().filter(|_| expected.with.len() == 1);
    let ids = Vec::from_iter(college.chain([&expected.id]).map(|x| folded(x)));
    let pairs = layouts.iter().flat_map(|a| layouts.iter().map(move |b| (a, b)));
    let mut seen = HashSet::default();
    for ((own, part), (other, _)) in pairs {
        let has_its_own = own.keys().any(|key| !other.contains_key(key));
        for (key, &column) in other.iter().filter(|x| !own.contains_key(x.0)) {
            if (has_its_own || ids.contains(key)) && seen.insert(key) {
                let problem = format!(
                    "{} lacks the column `{column}`; give every part that column, under one name",
                    part.name
                );
                let message = Error::in_table(name, problem).to_string();
                flaws.push(ColumnFlaw { column: column.clone(), message, spares_features: true });
            }
        }
    }
    flaws
}

impl StackedColumn {
    pub fn read(&self, origin: &Origin, times: TimeReading) -> Result<Cells> {
        let pieces = self.pieces.iter().map(|(read, frequency)| {
            let cells = read()?;
            let array = times.convert(cells.array, *frequency);
            let array = array.map_err(|cause| unreadable(&origin.name, &self.name, cause))?;
            Ok(Cells { array, is_untyped: cells.is_untyped })
        });
        match &pieces.collect::<Result<Vec<_>>>()?[..] {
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
    let texts = || filled().filter_map(|x| x.array.as_string_opt::<i64>()).flatten().flatten();
    let has_fractions =
        |x: &Cells| x.array.data_type().is_numeric() && !x.array.data_type().is_integer();
    let may_have_commas = kind.is_string()
        && filled().any(has_fractions)
        && (texts().any(|x| x.contains(',')) || !texts().any(|x| x.contains('.')));
    let arrays = pieces.iter().map(|piece| match is_filled(&piece) {
        true if may_have_commas && has_fractions(piece) => without_doubtful_points(&piece.array),
        true => strict_cast(&piece.array, &kind),
        false => Ok(new_null_array(&kind, piece.array.len())),
    });
    let arrays = arrays.collect::<Converted<Vec<_>>>()?;
    Ok(Cells { array: concat(&Vec::from_iter(arrays.iter().map(AsRef::as_ref)))?, is_untyped })
}

/// Stored numbers as text, to stand among text that may have a decimal comma. `1.234` could be
/// taken for thousands there, so it is spelled `1234e-3`.
fn without_doubtful_points(numbers: &ArrayRef) -> Converted<ArrayRef> {
    let respell = |text: &str| match settle(parse_number(text), None) {
        None if text.contains('.') => text.replace('.', "") + "e-3",
        _ => text.to_owned(),
    };
    let texts = strict_cast(numbers, &DataType::LargeUtf8)?;
    let respelled = texts.as_string::<i64>().iter().map(|text| text.map(respell));
    Ok(Arc::new(LargeStringArray::from_iter(respelled)))
}

/// How many digits a type has after the point, if it is a decimal.
fn scale(kind: &DataType) -> Option<i8> {
    match *kind {
        DataType::Decimal32(_, scale)
        | DataType::Decimal64(_, scale)
        | DataType::Decimal128(_, scale)
        | DataType::Decimal256(_, scale) => Some(scale),
        _ => None,
    }
}

/// A type that holds the values of both. Text holds any number or date exactly, and is typed again
/// as a whole.
fn shared_type(a: DataType, b: DataType) -> DataType {
    match (a, b) {
        (a, b) if a == b => a,
        (DataType::LargeList(a), DataType::LargeList(b)) => {
            let (a, b) = (a.data_type().clone(), b.data_type().clone());
            let has_floats = a.is_floating() || b.is_floating();
            let item = if has_floats { DataType::Float64 } else { shared_type(a, b) };
            DataType::new_large_list(item, true)
        }
        (a, b) if a.is_signed_integer() && b.is_signed_integer() => DataType::Int64,
        (a, b) if a.is_floating() && b.is_numeric() => DataType::Float64,
        (a, b) if b.is_floating() && a.is_numeric() => DataType::Float64,
        (a, b) if a.is_numeric() && b.is_numeric() && scale(&a).max(scale(&b)) > Some(0) => {
            DataType::Decimal256(DECIMAL256_MAX_PRECISION, scale(&a).max(scale(&b)).unwrap_or(0))
        }
        (a, b) if a.is_nested() || b.is_nested() => DataType::Null,
        _ => DataType::LargeUtf8,
    }
}
