//! The two ways in which a log counts time, and how a time or a span is read and written.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use serde::{Deserialize, Serialize};

use crate::input::text::{Quantity, Spelling, settle};

const SECOND: f64 = 1e6;
pub const DAY: f64 = 86_400.0 * SECOND;
/// The spellings of each unit of a span, longest unit first. `m` could be minutes or months.
const UNITS: [(f64, &str); 5] = [
    (7.0 * DAY, "w week weeks"),
    (DAY, "d day days"),
    (3600.0 * SECOND, "h hr hrs hour hours"),
    (60.0 * SECOND, "min mins minute minutes"),
    (SECOND, "s sec secs second seconds"),
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeScale {
    /// Whole microseconds since 1970, in UTC.
    #[default]
    Dates,
    /// Any number that rises.
    Numbers,
}

/// How to read numbers of this size as dates: as digits like 20260301 or 20260301120000, or as Unix
/// time in any unit. The function gives NaN for digits that are no date.
pub fn date_unit(typical: f64) -> Option<fn(f64) -> f64> {
    fn of_digits(number: f64) -> f64 {
        let text = number.to_string();
        let day = NaiveDate::parse_from_str(&text, "%Y%m%d").map(|x| x.and_time(NaiveTime::MIN));
        let time = day.or_else(|_| NaiveDateTime::parse_from_str(&text, "%Y%m%d%H%M%S"));
        time.map_or(f64::NAN, |time| time.and_utc().timestamp_micros() as f64)
    }
    Some(match typical {
        1.9e7..2.2e7 | 1.9e13..2.2e13 => of_digits,
        6e8..4e9 => |seconds| (seconds * SECOND).round(),
        6e11..4e12 => |milliseconds| (milliseconds * 1e3).round(),
        6e14..4e15 => f64::round,
        6e17..4e18 => |nanoseconds| (nanoseconds / 1e3).round(),
        _ => return None,
    })
}

impl TimeScale {
    /// Reads one time. The error says what is wrong with the text.
    pub fn read(self, text: &str, spelling: Spelling) -> Result<f64, String> {
        let number = text.trim().parse::<f64>().ok();
        let reading = Quantity::Date.read(text.trim());
        let days = settle(reading, Quantity::Date.stated(spelling));
        let time = match self {
            Self::Numbers => number,
            Self::Dates => match number {
                Some(number) => date_unit(number).map(|to_date| to_date(number)),
                None => days.map(|days| (days * DAY).round()),
            },
        };
        time.filter(|time| time.is_finite()).ok_or_else(|| {
            let problem = match self {
                Self::Numbers => "is not a number, as the log's times are",
                Self::Dates if days.is_none() && reading != [None; 2] => {
                    "could have the day or the month first; write it as in 2026-03-01"
                }
                Self::Dates => "is not a date or a time; write it as in 2026-03-01 14:30",
            };
            format!("`{text:.40}` {problem}")
        })
    }

    /// Reads a span of time, which must be above 0. The error says what is wrong with the text.
    pub fn read_span(self, text: &str) -> Result<f64, String> {
        let lower = text.trim().to_lowercase();
        let count = lower.trim_end_matches(char::is_alphabetic);
        let unit = UNITS.iter().find(|x| x.1.split(' ').any(|name| name == &lower[count.len()..]));
        let (span, advice) = match self {
            Self::Numbers => {
                (lower.parse().ok(), "the log's times are numbers, so give a number above 0")
            }
            Self::Dates => (
                unit.zip(count.trim().parse::<f64>().ok()).map(|(unit, x)| (unit.0 * x).round()),
                r#"the log's times are dates, so give a span such as "14d", "36h", "2w" or "30min""#,
            ),
        };
        span.filter(|span: &f64| span.is_finite() && *span > 0.0)
            .ok_or_else(|| format!("is `{text:.40}`; {advice}"))
    }

    /// A time as [`read`](Self::read) takes it.
    pub fn spell(self, time: f64) -> String {
        match DateTime::from_timestamp_micros(time as i64).filter(|_| self == Self::Dates) {
            Some(date) if time % DAY == 0.0 => date.date_naive().to_string(),
            Some(date) => date.naive_utc().to_string(),
            None => time.to_string(),
        }
    }

    /// A span as [`read_span`](Self::read_span) takes it.
    pub fn spell_span(self, span: f64) -> String {
        if self == Self::Numbers {
            return span.to_string();
        }
        let (unit, names) = UNITS[1..].iter().find(|x| span % x.0 == 0.0).unwrap_or(&UNITS[4]);
        format!("{}{}", span / unit, names.split(' ').next().unwrap_or_default())
    }
}
