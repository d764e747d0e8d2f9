//! Durations and pandas' Periods, which are stored as counts of a unit that only their type names.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, LargeListArray};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Field as ArrowField, Float64Type, Int64Type, TimeUnit, TimestampMicrosecondType,
};
use arrow::error::ArrowError;
use chrono::{Month, NaiveDate, NaiveTime, Weekday};
use serde::{Deserialize, Serialize};

use super::arrays::Converted;

const NANOSECONDS_A_DAY: i128 = 86_400_000_000_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TimeReading {
    /// A duration is a number of seconds, and a Period is the time at which it starts.
    #[default]
    Units,
    /// Both are the stored counts, on which models of earlier releases were fitted.
    Counts,
}

impl TimeReading {
    /// Converts durations, and Periods, whose `frequency` is then given. Any other array is left as
    /// it is.
    pub fn convert(self, array: ArrayRef, frequency: Option<Frequency>) -> Converted<ArrayRef> {
        match (self, array.data_type(), frequency) {
            (Self::Counts, DataType::Duration(_), _) => cast(&array, &DataType::Int64),
            (Self::Units, &DataType::Duration(unit), _) => {
                let per_second = match unit {
                    TimeUnit::Second => 1,
                    TimeUnit::Millisecond => 1_000,
                    TimeUnit::Microsecond => 1_000_000,
                    TimeUnit::Nanosecond => 1_000_000_000,
                };
                // Whole seconds are taken apart, so that every unit gives the very same float.
                let seconds =
                    |x: i64| (x / per_second) as f64 + (x % per_second) as f64 / per_second as f64;
                let counts = cast(&array, &DataType::Int64)?;
                Ok(Arc::new(counts.as_primitive::<Int64Type>().unary::<_, Float64Type>(seconds)))
            }
            (Self::Units, DataType::Int64, Some(frequency)) => {
                let too_far = || ArrowError::CastError("a period is out of range".to_owned());
                let start = |ordinal| frequency.start(ordinal).ok_or_else(too_far);
                let ordinals = array.as_primitive::<Int64Type>();
                let starts = ordinals.try_unary::<_, TimestampMicrosecondType, _>(start)?;
                match frequency {
                    Frequency::Nanoseconds { length: ..NANOSECONDS_A_DAY, .. } => {
                        Ok(Arc::new(starts))
                    }
                    _ => cast(&starts, &DataType::Date32),
                }
            }
            (_, DataType::LargeList(item), _)
                if matches!(item.data_type(), DataType::Duration(_)) =>
            {
                let (_, offsets, items, nulls) = array.as_list::<i64>().clone().into_parts();
                let items = self.convert(items, None)?;
                let item = ArrowField::new_list_field(items.data_type().clone(), true).into();
                Ok(Arc::new(LargeListArray::try_new(item, offsets, items, nulls)?))
            }
            _ => Ok(array),
        }
    }
}

/// How long a Period is, and when the one with the ordinal 0 starts, counted from 1970.
#[derive(Clone, Copy)]
pub enum Frequency {
    Months { length: i64, first: i64 },
    Nanoseconds { length: i128, first: i128 },
    Weekdays,
}

impl Frequency {
    /// The frequency of a field's Periods. `None` unless the field holds Periods.
    pub fn of(field: &ArrowField) -> Option<Self> {
        field.extension_type_name().filter(|&name| name == "pandas.period")?;
        let note: serde_json::Value =
            serde_json::from_str(field.extension_type_metadata()?).ok()?;
        // A multiple, as in `15min`, changes a Period's end, and neither its start nor its ordinal.
        let name = note["freq"].as_str()?.trim_start_matches(|x: char| x.is_ascii_digit());
        let (unit, end) = name.split_once('-').unwrap_or((name, ""));
        // A fiscal year is numbered after the calendar year in which it ends.
        let first = end.parse().map_or(0, |end: Month| i64::from(end.number_from_month()) - 12);
        let fixed = |length| Self::Nanoseconds { length, first: 0 };
        Some(match unit {
            "Y" | "A" => Self::Months { length: 12, first },
            "Q" => Self::Months { length: 3, first },
            "M" => Self::Months { length: 1, first: 0 },
            "W" => {
                // The week 0 that ends on a Sunday starts on 22 December 1969.
                let days = end.parse().unwrap_or(Weekday::Sun).num_days_from_sunday();
                let first = (i128::from(days) - 10) * NANOSECONDS_A_DAY;
                Self::Nanoseconds { length: 7 * NANOSECONDS_A_DAY, first }
            }
            "B" => Self::Weekdays,
            "D" => fixed(NANOSECONDS_A_DAY),
            "h" | "H" => fixed(3_600_000_000_000),
            "min" | "T" => fixed(60_000_000_000),
            "s" | "S" => fixed(1_000_000_000),
            "ms" | "L" => fixed(1_000_000),
            "us" | "U" => fixed(1_000),
            "ns" | "N" => fixed(1),
            _ => return None,
        })
    }

    /// When the Period with this ordinal starts, in microseconds since 1970.
    fn start(self, ordinal: i64) -> Option<i64> {
        let nanoseconds = match self {
            Self::Months { length, first } => {
                let months = ordinal.checked_mul(length)?.checked_add(first)?;
                let year = i32::try_from(1970 + months.div_euclid(12)).ok()?;
                let day = NaiveDate::from_ymd_opt(year, months.rem_euclid(12) as u32 + 1, 1)?;
                return Some(day.and_time(NaiveTime::MIN).and_utc().timestamp_micros());
            }
            Self::Nanoseconds { length, first } => first + length * i128::from(ordinal),
            Self::Weekdays => {
                // The first day of 1970 was a Thursday, three days after a Monday.
                let from_monday = i128::from(ordinal) + 3;
                (from_monday.div_euclid(5) * 7 + from_monday.rem_euclid(5) - 3) * NANOSECONDS_A_DAY
            }
        };
        nanoseconds.div_euclid(1_000).try_into().ok()
    }
}
