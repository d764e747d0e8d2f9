//! One student's profile, given by a program rather than read from a table.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

use super::encoder::{ColumnRule, Encoder, Rule};
use super::rows::Rows;
use crate::cohort::{Column, Values};
use crate::error::{Error, Result};

/// What is known of a student: columns, by name in any letter case, and any choices so far.
///
/// A column that is not given counts as missing; one that the model does not use is ignored.
///
/// ```
/// let profile = matchrank::Profile::new()
///     .with("gpa", 3.4)
///     .with("region", "North")
///     .with("first_generation", true)
///     .with("born", "2007-03-14")
///     .with_choices([104, 117]);
/// ```
#[derive(Debug, Clone, Default)]
pub struct Profile {
    /// By lower-case name.
    values: BTreeMap<String, String>,
    pub(crate) choices: Vec<String>,
}

impl Profile {
    /// A profile with nothing known.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a column to a number, a boolean, a category, or a date or time in ISO 8601.
    #[must_use]
    pub fn with(mut self, column: &str, value: impl ToString) -> Self {
        self.values.insert(column.trim().to_lowercase(), value.to_string());
        self
    }

    /// Sets the ids of the colleges that the student has already chosen, best first.
    #[must_use]
    pub fn with_choices(mut self, ids: impl IntoIterator<Item = impl ToString>) -> Self {
        self.choices = ids.into_iter().map(|id| id.to_string()).collect();
        self
    }

    pub(super) fn get(&self, column: &str) -> Option<&str> {
        let value = self.values.get(&column.trim().to_lowercase())?.trim();
        (!value.is_empty()).then_some(value)
    }
}

impl Encoder {
    pub(super) fn encode_profile(&self, profile: &Profile) -> Result<Rows> {
        let columns = self.columns.iter().map(|ColumnRule { name, rule }| {
            let given = profile.get(name);
            let parsed = |parse: fn(&str) -> Option<f64>, missing, wanted| match given {
                None => Ok(Values::Numbers(vec![missing])),
                Some(text) => parse(text).map(|x| Values::Numbers(vec![x])).ok_or_else(|| {
                    Error::input(format!("profile column `{name}`: `{text}` is not {wanted}"))
                }),
            };
            let values = match rule {
                Rule::Category(_) => Values::categories([given]),
                Rule::Number(rule) if rule.is_date => {
                    parsed(days, f64::NAN, "a date like 2007-03-14")?
                }
                Rule::Number(_) => parsed(number, f64::NAN, "a number")?,
                Rule::Raw => parsed(finite_number, 0.0, "a finite number")?,
            };
            let name = name.clone();
            Ok(Column { name, values })
        });
        Ok(self.encode_columns(&columns.collect::<Result<Vec<_>>>()?, &[0], |_| ""))
    }
}

pub(super) fn number(text: &str) -> Option<f64> {
    let flag = || text.to_lowercase().parse::<bool>().ok().map(f64::from);
    text.parse().ok().or_else(flag)
}

fn finite_number(text: &str) -> Option<f64> {
    number(text).filter(|&x| (x as f32).is_finite())
}

fn days(text: &str) -> Option<f64> {
    let time = text
        .parse::<NaiveDate>()
        .map(|date| date.and_time(NaiveTime::MIN))
        .or_else(|_| text.replacen(' ', "T", 1).parse::<NaiveDateTime>())
        .or_else(|_| text.parse::<DateTime<chrono::Utc>>().map(|time| time.naive_utc()));
    Some(time.ok()?.and_utc().timestamp_micros() as f64 / 86_400e6)
}
