//! Reads a column of times on a log's scale.

use crate::error::Result;
use crate::history::{DAY, TimeScale, date_unit};
use crate::input::{Field, Table, text::Quantity};

/// A column of times as its table has them. A missing one is NaN.
pub struct TimeColumn {
    pub field: Field,
    values: Vec<f64>,
    quantity: Quantity,
    /// A value from the middle of the column, by whose size numbers are known to be dates.
    typical: Option<f64>,
}

impl TimeColumn {
    pub fn read(table: &Table, name: &str, key: &str) -> Result<Self> {
        let field = table.find(name, key)?;
        let (values, quantity) = table.times(field)?;
        let present = || values.iter().copied().filter(|time| time.is_finite() && *time != 0.0);
        let mut sample = Vec::from_iter(present().step_by(present().count() / 1000 + 1));
        sample.sort_unstable_by(f64::total_cmp);
        Ok(Self { field, typical: sample.get(sample.len() / 2).copied(), values, quantity })
    }

    /// The scale that the column is on. Numbers of the size of Unix times are dates, unless the
    /// horizon is a plain number too. Digits such as 20260301 are dates if all of them can be.
    pub fn scale(&self, is_horizon_a_number: bool) -> TimeScale {
        let are_dates = |to_date: fn(f64) -> f64| match to_date(0.0).is_nan() {
            true => {
                let sample = || {
                    self.values
                        .iter()
                        .filter(|x| x.is_finite())
                        .step_by(self.values.len() / 1000 + 1)
                };
                10 * sample().filter(|&&x| to_date(x).is_finite()).count() >= 9 * sample().count()
            }
            false => !is_horizon_a_number,
        };
        match self.quantity == Quantity::Date
            || self.typical.and_then(date_unit).is_some_and(are_dates)
        {
            true => TimeScale::Dates,
            false => TimeScale::Numbers,
        }
    }

    /// The times on `scale`, which is the log's.
    pub fn on(self, scale: TimeScale, table: &Table) -> Result<Vec<f64>> {
        let Self { field, values, quantity, typical } = self;
        table.check_finite(field, &values, "give a time, or leave the cell empty")?;
        let unlike = |ours, theirs| {
            let name = table.name(field);
            table.fault(format!(
                "column `{name}` holds {ours}, but the log's times are {theirs}; give both alike"
            ))
        };
        let to_date = match (scale, quantity, typical.map(date_unit)) {
            (TimeScale::Dates, Quantity::Date, _) => |days: f64| (days * DAY).round(),
            (_, _, None) | (TimeScale::Numbers, Quantity::Number, _) => return Ok(values),
            (TimeScale::Dates, Quantity::Number, Some(Some(to_date))) => to_date,
            (TimeScale::Dates, ..) => return Err(unlike("numbers", "dates")),
            (TimeScale::Numbers, ..) => return Err(unlike("dates", "numbers")),
        };
        let times = Vec::from_iter(values.iter().map(|&value| to_date(value)));
        let wrong = (0..times.len()).filter(|&row| times[row].is_nan() && !values[row].is_nan());
        let wrong = wrong.map(|row| (row, values[row].to_string()));
        table.check(field, wrong, "are not a date", "correct them").map(|()| times)
    }
}
