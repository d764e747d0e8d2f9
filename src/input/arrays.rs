//! Arrow has several types for one kind of value. Every source hands on the same few.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, LargeStringArray};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, TimeUnit};
use arrow::error::ArrowError;
use arrow::util::display::FormatOptions;

pub type Converted<T> = Result<T, ArrowError>;

/// Opens a struct into a column for each field, and gives text, lists and times one type each.
pub fn plain_columns(name: &str, array: ArrayRef) -> Converted<Vec<(String, ArrayRef)>> {
    let plain = match array.data_type() {
        DataType::Struct(_) => {
            let (fields, arrays) = array.as_struct().flatten();
            let fields = fields.iter().zip(arrays);
            let each =
                fields.map(|(x, array)| plain_columns(&format!("{name}.{}", x.name()), array));
            return Ok(each.collect::<Converted<Vec<_>>>()?.concat());
        }
        DataType::Dictionary(_, values) => return plain_columns(name, cast(&array, values)?),
        DataType::Binary
        | DataType::LargeBinary
        | DataType::BinaryView
        | DataType::FixedSizeBinary(_) => {
            let bytes = cast(&array, &DataType::LargeBinary)?;
            return Ok(vec![(name.to_owned(), binary_as_text(&bytes).unwrap_or(bytes))]);
        }
        DataType::Utf8 | DataType::Utf8View => DataType::LargeUtf8,
        DataType::List(item)
        | DataType::FixedSizeList(item, _)
        | DataType::ListView(item)
        | DataType::LargeListView(item) => DataType::LargeList(item.clone()),
        DataType::Date64 => DataType::Date32,
        DataType::Time32(_) | DataType::Time64(_) => DataType::Time64(TimeUnit::Nanosecond),
        // A time with a zone is stored in UTC, which is kept.
        DataType::Timestamp(unit, _) => {
            DataType::Timestamp(*unit.max(&TimeUnit::Millisecond), None)
        }
        other => other.clone(),
    };
    Ok(vec![(name.to_owned(), cast(&array, &plain)?)])
}

/// A cast that fails where a value does not fit. Times are spelled as stored models name them.
pub fn strict_cast(array: &dyn Array, to: &DataType) -> Converted<ArrayRef> {
    let timestamp = match array.data_type() {
        DataType::Timestamp(TimeUnit::Millisecond, _) => "%F %T%.3f",
        DataType::Timestamp(TimeUnit::Microsecond, _) => "%F %T%.6f",
        _ => "%F %T%.9f",
    };
    let format = FormatOptions::new().with_timestamp_format(Some(timestamp));
    let options = CastOptions { safe: false, format_options: format.with_time_format(Some("%T")) };
    cast_with_options(array, to, &options)
}

/// Older writers store text with no mark that it is text; a UUID is 16 bytes.
fn binary_as_text(array: &ArrayRef) -> Option<ArrayRef> {
    strict_cast(array, &DataType::LargeUtf8).ok().or_else(|| {
        let uuid = |bytes: &[u8]| {
            let hex = format!("{:032x}", u128::from_be_bytes(bytes.try_into().ok()?));
            Some([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
        };
        let cells = array.as_binary::<i64>().iter();
        let texts = cells.map(|cell| cell.map_or(Some(None), |bytes| uuid(bytes).map(Some)));
        Some(Arc::new(texts.collect::<Option<LargeStringArray>>()?))
    })
}
