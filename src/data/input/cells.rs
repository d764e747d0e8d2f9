//! An Arrow array's cells, as plain values.

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, LargeStringArray};
use arrow::compute::filter;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Float32Type, Float64Type, Int64Type, TimeUnit,
};

use super::arrays::{Converted, strict_cast};

fn map_numbers<T: ArrowPrimitiveType, U: Copy>(
    array: &dyn Array,
    null: U,
    convert: impl Fn(T::Native) -> U,
) -> Vec<U> {
    let array = array.as_primitive::<T>();
    match array.null_count() {
        0 => array.values().iter().map(|&value| convert(value)).collect(),
        _ => array.iter().map(|value| value.map_or(null, &convert)).collect(),
    }
}

/// The cells as `f64`, NaN where null. A date or time is in days since 1970.
pub fn doubles(array: &dyn Array) -> Converted<Vec<f64>> {
    let ticks_a_unit = match array.data_type() {
        DataType::Float32 => return Ok(map_numbers::<Float32Type, _>(array, f64::NAN, f64::from)),
        DataType::Timestamp(TimeUnit::Millisecond, _) => 86_400e3,
        DataType::Timestamp(TimeUnit::Microsecond, _) => 86_400e6,
        DataType::Timestamp(TimeUnit::Nanosecond, _) => 86_400e9,
        kind if kind.is_temporal() || kind.is_signed_integer() => 1.0,
        _ => {
            let array = strict_cast(array, &DataType::Float64)?;
            return Ok(map_numbers::<Float64Type, _>(&array, f64::NAN, |value| value));
        }
    };
    Ok(map_numbers::<Int64Type, _>(&integers(array)?, f64::NAN, |x| x as f64 / ticks_a_unit))
}

/// The cells as `f32`, NaN where null.
pub fn singles(array: &dyn Array) -> Converted<Vec<f32>> {
    Ok(map_numbers::<Float32Type, _>(&strict_cast(array, &DataType::Float32)?, f32::NAN, |x| x))
}

pub fn integers(array: &dyn Array) -> Converted<Int64Array> {
    Ok(strict_cast(array, &DataType::Int64)?.as_primitive().clone())
}

/// Every value as text, with whole numbers spelled alike whatever their type: 17, not 17.0.
pub fn spelled(array: &dyn Array) -> Converted<LargeStringArray> {
    let kind = array.data_type();
    if kind.is_floating() {
        let is_single = *kind == DataType::Float32;
        let spell = |x: f64| if is_single { (x as f32).to_string() } else { x.to_string() };
        return Ok(doubles(array)?.iter().map(|x| x.is_finite().then(|| spell(x + 0.0))).collect());
    }
    let texts = strict_cast(array, &DataType::LargeUtf8)?.as_string::<i64>().clone();
    let has_fraction = |text: &str| kind.is_numeric() && text.contains('.');
    if !texts.iter().flatten().any(|text| has_fraction(text) || text.trim().is_empty()) {
        return Ok(texts);
    }
    let plain = texts.iter().map(|text| match text {
        Some(text) if has_fraction(text) => Some(text.trim_end_matches('0').trim_end_matches('.')),
        text => text.filter(|text| !text.trim().is_empty()),
    });
    Ok(plain.collect())
}

/// All the items of a list column, end to end, and the length of each row's list.
pub fn list_items(array: &dyn Array) -> Converted<(ArrayRef, Vec<usize>)> {
    let lists = array.as_list::<i64>();
    let spans = || lists.offsets().lengths().enumerate().map(|(row, x)| (lists.is_valid(row), x));
    let first = lists.value_offsets()[0] as usize;
    let mut items = lists.values().slice(first, spans().map(|span| span.1).sum());
    // A null may cover items.
    if spans().any(|(is_valid, length)| !is_valid && length > 0) {
        let kept = spans().flat_map(|(is_valid, length)| std::iter::repeat_n(is_valid, length));
        items = filter(&items, &kept.collect::<Vec<_>>().into())?;
    }
    Ok((items, spans().map(|(is_valid, length)| if is_valid { length } else { 0 }).collect()))
}

/// The type in which ids of this type are written back, if they can be ids.
pub fn id_type(kind: &DataType) -> Option<DataType> {
    match kind {
        DataType::Dictionary(_, values) => id_type(values),
        DataType::Float16 => None,
        _ if kind.is_numeric() => Some(kind.clone()),
        _ => (kind.is_string() || kind.is_null()).then_some(DataType::Utf8),
    }
}
