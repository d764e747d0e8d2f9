//! Numbers and dates that can be read in two ways, and how one is chosen.

use std::collections::BTreeMap;

use chrono::DateTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::dates::parse_date;
use super::numbers::{Reading, parse_number};

/// The `[input]` section. It settles only what the text itself leaves open.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Spelling {
    pub decimal: Option<Decimal>,
    pub date_order: Option<DateOrder>,
}

/// How each column of numbers or dates that was given as text was read, by folded name.
pub type ColumnSpellings = BTreeMap<String, Spelling>;

impl Spelling {
    /// Whether the two read some text differently.
    pub fn contradicts(self, other: Self) -> bool {
        self.decimal.zip(other.decimal).is_some_and(|(a, b)| a != b)
            || self.date_order.zip(other.date_order).is_some_and(|(a, b)| a != b)
    }

    /// Respells a cell that follows this spelling, so that it can be read in one way only.
    pub fn plain(self, text: &str) -> Option<String> {
        let value = |kind: Quantity| settle(kind.read(text), Some(kind.stated(self)?));
        let date = |days: f64| DateTime::from_timestamp_micros((days * 86_400e6).round() as i64);
        let number = value(Quantity::Number);
        let days = value(Quantity::Date).filter(|x| !x.is_nan());
        number.map(|x| x.to_string()).or(days.and_then(date).map(|x| x.naive_utc().to_string()))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Decimal {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quantity {
    Number,
    Date,
}

impl Quantity {
    pub fn read(self, text: &str) -> Reading {
        match self {
            _ if is_gap(text) => [Some(f64::NAN); 2],
            Self::Number => parse_number(text),
            Self::Date => parse_date(text),
        }
    }

    /// The convention that the pipeline file names.
    pub fn stated(self, spelling: Spelling) -> Option<usize> {
        match self {
            Self::Number => spelling.decimal.map(|decimal| decimal as usize),
            Self::Date => spelling.date_order.map(|order| order as usize),
        }
    }

    /// The spelling that names a convention: the inverse of [`stated`](Self::stated).
    pub fn spelling(self, convention: usize) -> Spelling {
        Spelling {
            decimal: (self == Self::Number).then_some([Decimal::Point, Decimal::Comma][convention]),
            date_order: (self == Self::Date)
                .then_some([DateOrder::Dmy, DateOrder::Mdy][convention]),
        }
    }

    /// The problem and the advice for a text that cannot be read, and for one that has two
    /// readings.
    pub fn complaints(self) -> [(&'static str, &'static str); 2] {
        let (unreadable, ambiguous) = match self {
            Self::Number => ("are not a number", "could hold a decimal mark or a thousands mark"),
            Self::Date => ("are not a date", "could have the day or the month first"),
        };
        let setting = match self {
            Self::Number => r#"set `input.decimal` to "." or ",""#,
            Self::Date => r#"set `input.date_order` to "dmy" or "mdy""#,
        };
        [(unreadable, "correct them"), (ambiguous, setting)]
    }
}

/// The convention that some readings demand and none rules out.
pub fn evident<'a>(readings: impl IntoIterator<Item = &'a Reading>) -> Option<usize> {
    let mut demanded = [false; 2];
    for [first, second] in readings {
        demanded[0] |= first.is_some() && second.is_none();
        demanded[1] |= second.is_some() && first.is_none();
    }
    (demanded[0] != demanded[1]).then_some(usize::from(demanded[1]))
}

/// A reading's value. `None` if it has none, or has two and no convention chooses between them.
pub fn settle(reading: Reading, convention: Option<usize>) -> Option<f64> {
    match reading {
        [Some(first), Some(second)] if first.to_bits() != second.to_bits() => reading[convention?],
        [first, second] => first.or(second),
    }
}

/// Whether the text is what databases, spreadsheets and pandas write for null, which nobody means
/// as a value.
pub fn is_null(text: &str) -> bool {
    matches!(text, "" | "\\N" | "NULL" | "null" | "(null)")
        || matches!(text, "#N/A" | "N/A" | "n/a" | "NaN" | "nan" | "NaT" | "<NA>")
}

/// Whether the text stands for null among numbers or dates. Among words it may be a value: NA is
/// Namibia.
pub fn is_gap(text: &str) -> bool {
    let words = ["na", "n.a.", "n/a", "nan", "none", "null", "missing", "unknown"];
    is_null(text)
        || matches!(text, "-" | "--" | "–" | "—" | "?" | "." | "#DIV/0!" | "#VALUE!" | "#NUM!")
        || words.iter().any(|word| word.eq_ignore_ascii_case(text))
}
