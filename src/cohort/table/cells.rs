//! A polars column's cells, as plain values.

use arrow::array::{Int64Array, LargeStringArray};
use arrow::datatypes::DataType as Arrow;
use polars::prelude::{Column, DataType, IntoColumn, ListChunked, PolarsResult, Series, TimeUnit};

/// NaN where null. A date or time is in days since 1970.
pub fn numbers(column: &Column) -> PolarsResult<Vec<f64>> {
    let ticks_a_unit = match column.dtype() {
        DataType::Datetime(TimeUnit::Milliseconds, _) => 86_400e3,
        DataType::Datetime(TimeUnit::Microseconds, _) => 86_400e6,
        DataType::Datetime(TimeUnit::Nanoseconds, _) => 86_400e9,
        _ => 1.0,
    };
    let column = match column.dtype() {
        DataType::Decimal(..) => column.cast(&DataType::Float64)?,
        _ => column.to_physical_repr().cast(&DataType::Float64)?,
    };
    let mut numbers = Vec::with_capacity(column.len());
    for chunk in column.f64()?.downcast_iter() {
        match chunk.validity() {
            None => numbers.extend(chunk.values().iter().map(|x| x / ticks_a_unit)),
            Some(_) => {
                numbers.extend(chunk.iter().map(|x| x.map_or(f64::NAN, |x| x / ticks_a_unit)))
            }
        }
    }
    Ok(numbers)
}

pub fn integers(column: &Column) -> PolarsResult<Int64Array> {
    let column = column.cast(&DataType::Int64)?;
    if column.has_nulls() {
        return Ok(column.i64()?.iter().collect());
    }
    let chunks: Vec<_> = column.i64()?.downcast_iter().map(|chunk| &chunk.values()[..]).collect();
    Ok(chunks.concat().into())
}

/// Every value as text, with whole numbers spelled alike whatever their type: 17, not 17.0.
pub fn texts(column: &Column) -> PolarsResult<LargeStringArray> {
    let dtype = column.dtype();
    if dtype.is_float() {
        let single = *dtype == DataType::Float32;
        let spell = |x: f64| if single { (x as f32).to_string() } else { x.to_string() };
        return Ok(numbers(column)?
            .into_iter()
            .map(|x| x.is_finite().then(|| spell(x + 0.0)))
            .collect());
    }
    let has_fraction = matches!(dtype, DataType::Decimal(_, scale) if *scale > 0);
    let column = column.cast(&DataType::String)?;
    let texts = column.str()?.iter().map(|text| match text {
        Some(text) if has_fraction => Some(text.trim_end_matches('0').trim_end_matches('.')),
        text => text.filter(|text| !text.trim().is_empty()),
    });
    Ok(texts.collect())
}

/// All the items of a list column, end to end, and the length of each row's list.
pub fn items(column: &Column) -> PolarsResult<(Column, Vec<usize>)> {
    let lists = column.list()?;
    let (mut items, mut lengths) = (Series::new_empty("".into(), lists.inner_dtype()), Vec::new());
    for chunk in lists.downcast_iter() {
        let ranges = chunk.offsets().offset_and_length_iter().enumerate();
        let ranges: Vec<_> = ranges
            .map(|(row, (start, length))| {
                (start, if chunk.validity().is_none_or(|x| x.get_bit(row)) { length } else { 0 })
            })
            .collect();
        let inner = ListChunked::from_chunk_iter_like(lists, [chunk.clone()]).get_inner();
        // A null may cover items, which are then stepped over.
        for run in ranges.chunk_by(|a, b| a.0 + a.1 == b.0) {
            items.append(&inner.slice(run[0].0 as i64, run.iter().map(|range| range.1).sum()))?;
        }
        lengths.extend(ranges.iter().map(|range| range.1));
    }
    Ok((items.into_column(), lengths))
}

/// NaN where null.
pub fn singles(column: &Column) -> PolarsResult<Vec<f32>> {
    let (column, mut singles) =
        (column.cast(&DataType::Float32)?, Vec::with_capacity(column.len()));
    for chunk in column.f32()?.downcast_iter() {
        singles.extend(chunk.iter().map(|x| x.copied().unwrap_or(f32::NAN)));
    }
    Ok(singles)
}

/// The type in which ids of this type are written back, if they can be ids.
pub fn id_type(dtype: &DataType) -> Option<Arrow> {
    Some(match dtype {
        DataType::Int8 => Arrow::Int8,
        DataType::Int16 => Arrow::Int16,
        DataType::Int32 => Arrow::Int32,
        DataType::Int64 => Arrow::Int64,
        DataType::UInt8 => Arrow::UInt8,
        DataType::UInt16 => Arrow::UInt16,
        DataType::UInt32 => Arrow::UInt32,
        DataType::UInt64 => Arrow::UInt64,
        DataType::Float32 => Arrow::Float32,
        DataType::Float64 => Arrow::Float64,
        DataType::Decimal(digits, scale) => Arrow::Decimal128(*digits as u8, *scale as i8),
        DataType::String | DataType::Categorical(..) | DataType::Enum(..) | DataType::Null => {
            Arrow::Utf8
        }
        _ => return None,
    })
}
