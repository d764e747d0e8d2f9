//! Arrow has several types for one kind of value. Every source hands on the same few.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, GenericByteViewArray, LargeListArray, LargeStringArray,
};
use arrow::compute::{CastOptions, cast, cast_with_options, take};
use arrow::datatypes::{ByteViewType, DataType, Field as ArrowField, TimeUnit};
use arrow::error::ArrowError;
use arrow::util::display::FormatOptions;

pub type Converted<T> = Result<T, ArrowError>;

/// The limit on a column's text once repeats are spelled out, unless as much is stored or its cells
/// are short. A few long texts that a dictionary repeats would otherwise fill the memory from a
/// tiny file.
const MAX_REPEATED_BYTES: usize = 256 << 20;
const SHORT_CELL_BYTES: usize = 1 << 10;

/// Opens a struct into a column for each field.
pub fn opened(name: &str, array: ArrayRef) -> Vec<(String, ArrayRef)> {
    let Some(whole) = array.as_struct_opt() else { return vec![(name.to_owned(), array)] };
    let (fields, arrays) = whole.flatten();
    let fields = fields.iter().zip(arrays);
    fields.flat_map(|(x, array)| opened(&format!("{name}.{}", x.name()), array)).collect()
}

/// Gives text, lists and times one type each.
pub fn plain(array: &ArrayRef) -> Converted<ArrayRef> {
    let kind = match array.data_type() {
        DataType::Dictionary(_, values) => {
            let shared = match **values {
                DataType::Utf8 | DataType::LargeUtf8 => &DataType::Utf8View,
                DataType::Binary | DataType::LargeBinary => &DataType::BinaryView,
                _ => values,
            };
            let dictionary = array.as_any_dictionary();
            return plain(&take(&cast(dictionary.values(), shared)?, dictionary.keys(), None)?);
        }
        DataType::RunEndEncoded(_, values) => return plain(&cast(array, values.data_type())?),
        DataType::Binary
        | DataType::LargeBinary
        | DataType::BinaryView
        | DataType::FixedSizeBinary(_) => {
            array.as_binary_view_opt().map_or(Ok(()), check_repeats)?;
            let bytes = cast(array, &DataType::LargeBinary)?;
            return Ok(binary_as_text(&bytes).unwrap_or(bytes));
        }
        DataType::Utf8 | DataType::Utf8View => {
            array.as_string_view_opt().map_or(Ok(()), check_repeats)?;
            DataType::LargeUtf8
        }
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::FixedSizeList(item, _)
        | DataType::ListView(item)
        | DataType::LargeListView(item) => {
            let lists = cast(array, &DataType::LargeList(item.clone()))?;
            let (_, offsets, items, nulls) = lists.as_list::<i64>().clone().into_parts();
            let items = plain(&items)?;
            let item = ArrowField::new_list_field(items.data_type().clone(), true).into();
            return Ok(Arc::new(LargeListArray::try_new(item, offsets, items, nulls)?));
        }
        DataType::Float16 => DataType::Float64,
        DataType::Date64 => DataType::Date32,
        DataType::Time32(_) | DataType::Time64(_) => DataType::Time64(TimeUnit::Nanosecond),
        // A time with a zone is stored in UTC, which is kept.
        DataType::Timestamp(unit, _) => {
            DataType::Timestamp(*unit.max(&TimeUnit::Millisecond), None)
        }
        other => other.clone(),
    };
    cast(array, &kind)
}

fn check_repeats<T: ByteViewType>(cells: &GenericByteViewArray<T>) -> Converted<()> {
    let stored: usize = cells.data_buffers().iter().map(|buffer| buffer.len()).sum();
    let most = MAX_REPEATED_BYTES.max(16 * stored).max(SHORT_CELL_BYTES * cells.len());
    match cells.lengths().map(|length| length as usize).sum::<usize>() {
        bytes if bytes <= most => Ok(()),
        bytes => Err(ArrowError::MemoryError(format!(
            "it repeats long texts, {} MiB in all, past the limit of {} MiB",
            bytes >> 20,
            most >> 20
        ))),
    }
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
