//! polars has arrays of its own. This copies one into Arrow's, which the rest of the crate uses.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, LargeBinaryArray, LargeListArray, LargeStringArray, NullArray,
    PrimitiveArray, StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{self as types, ArrowPrimitiveType, DataType, Field as ArrowField};
use polars::prelude::{self as pl, DataType as Polars, PolarsNumericType, PolarsResult, Series};

fn nulls(series: &Series) -> Option<NullBuffer> {
    series.has_nulls().then(|| series.is_not_null().iter().map(|x| x == Some(true)).collect())
}

fn copied<P: PolarsNumericType, A: ArrowPrimitiveType<Native = P::Native>>(
    series: &Series,
) -> PolarsResult<PrimitiveArray<A>>
where
    P::Native: types::ArrowNativeType,
{
    let physical = series.to_physical_repr();
    let chunks = physical.unpack::<P>()?.downcast_iter().map(|chunk| &chunk.values()[..]);
    Ok(PrimitiveArray::new(chunks.collect::<Vec<_>>().concat().into(), nulls(series)))
}

pub fn to_arrow(mut series: Series) -> PolarsResult<ArrayRef> {
    macro_rules! copy {
        ($from:ident, $to:ident) => {
            Arc::new(copied::<pl::$from, types::$to>(&series)?)
        };
    }
    Ok(match series.dtype().clone() {
        Polars::Int8 => copy!(Int8Type, Int8Type),
        Polars::Int16 => copy!(Int16Type, Int16Type),
        Polars::Int32 => copy!(Int32Type, Int32Type),
        Polars::Int64 | Polars::Duration(_) => copy!(Int64Type, Int64Type),
        Polars::UInt8 => copy!(UInt8Type, UInt8Type),
        Polars::UInt16 => copy!(UInt16Type, UInt16Type),
        Polars::UInt32 => copy!(UInt32Type, UInt32Type),
        Polars::UInt64 => copy!(UInt64Type, UInt64Type),
        Polars::Float32 => copy!(Float32Type, Float32Type),
        Polars::Float64 => copy!(Float64Type, Float64Type),
        Polars::Date => copy!(Int32Type, Date32Type),
        Polars::Time => copy!(Int64Type, Time64NanosecondType),
        Polars::Datetime(pl::TimeUnit::Milliseconds, _) => {
            copy!(Int64Type, TimestampMillisecondType)
        }
        Polars::Datetime(pl::TimeUnit::Microseconds, _) => {
            copy!(Int64Type, TimestampMicrosecondType)
        }
        Polars::Datetime(pl::TimeUnit::Nanoseconds, _) => copy!(Int64Type, TimestampNanosecondType),
        Polars::Decimal(digits, scale) => {
            let kind = DataType::Decimal128(digits as u8, scale as i8);
            Arc::new(copied::<pl::Int128Type, types::Decimal128Type>(&series)?.with_data_type(kind))
        }
        Polars::Null => Arc::new(NullArray::new(series.len())),
        Polars::Boolean => Arc::new(series.bool()?.iter().collect::<BooleanArray>()),
        Polars::String => Arc::new(series.str()?.iter().collect::<LargeStringArray>()),
        Polars::Binary => Arc::new(series.binary()?.iter().collect::<LargeBinaryArray>()),
        Polars::Array(item, _) => to_arrow(series.cast(&Polars::List(item))?)?,
        Polars::List(_) => {
            series = series.rechunk();
            let offsets = series.list()?.downcast_as_array().offsets().as_slice().to_vec();
            let items = to_arrow(series.list()?.get_inner())?;
            let item = ArrowField::new_list_field(items.data_type().clone(), true).into();
            let offsets = OffsetBuffer::new(offsets.into());
            Arc::new(LargeListArray::new(item, offsets, items, nulls(&series)))
        }
        Polars::Struct(_) => {
            let (mut fields, mut arrays) = (Vec::new(), Vec::new());
            for field in series.struct_()?.fields_as_series() {
                let (name, array) = (field.name().to_string(), to_arrow(field)?);
                fields.push(ArrowField::new(name, array.data_type().clone(), true));
                arrays.push(array);
            }
            let height = series.len();
            let whole = StructArray::try_new_with_length(fields.into(), arrays, None, height);
            Arc::new(whole.expect("the fields are equally long"))
        }
        other if other.is_numeric() => to_arrow(series.cast(&Polars::Float64)?)?,
        _ => to_arrow(series.cast(&Polars::String)?)?,
    })
}
