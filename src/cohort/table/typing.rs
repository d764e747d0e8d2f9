//! A column's values, with the type of text worked out from all of its cells.

use polars::prelude::DataType;

use super::{Field, Table, cells};
use crate::cohort::column::{MISSING, Values, coded};
use crate::cohort::text::{self, Quantity, Reading, evident, is_gap, settle};
use crate::error::Result;

/// A column in which this share are numbers, or dates, is of that kind, and the rest are mistakes.
const CLEAR_SHARE: f64 = 0.9;
/// The rows that show a table's conventions.
const SAMPLE_ROWS: usize = 1000;
/// Text that holds more whole numbers than this, of several lengths, holds amounts and not codes.
const MOST_CODES: usize = 50;

/// A column of text as its distinct values, which are each read once.
struct Distinct {
    field: Field,
    codes: Vec<u32>,
    names: Vec<String>,
}

impl Distinct {
    fn spread(&self, values: &[f64]) -> Vec<f64> {
        self.codes
            .iter()
            .map(|&code| values.get(code as usize).copied().unwrap_or(f64::NAN))
            .collect()
    }

    fn cells_where(&self, holds: impl Fn(usize) -> bool) -> impl Iterator<Item = (usize, &str)> {
        let present = self.codes.iter().enumerate().filter(|x| *x.1 != MISSING);
        present
            .filter(move |x| holds(*x.1 as usize))
            .map(|(row, &code)| (row, &*self.names[code as usize]))
    }

    fn present(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str).filter(|name| !is_gap(name))
    }

    /// Booleans, if every value is one. T, F and N together are three categories.
    fn flags(&self) -> Option<Vec<f64>> {
        let uses =
            |letters: [&str; 2]| self.present().any(|x| letters.contains(&&*x.to_lowercase()));
        let read = |name: &String| match name.as_str() {
            "0" | "1" => name.parse().ok(),
            name => text::flag(name).map(f64::from).or(is_gap(name).then_some(f64::NAN)),
        };
        let values: Vec<_> = self.names.iter().map(read).collect::<Option<_>>()?;
        let has_word = self.present().any(|name| text::flag(name).is_some());
        (has_word && !(uses(["t", "f"]) && uses(["y", "n"]))).then(|| self.spread(&values))
    }

    /// Whether numbers that a typed file stores as text are amounts.
    fn holds_amounts(&self) -> bool {
        let mut lengths = self.present().map(str::len);
        let varies = lengths.next().is_some_and(|first| lengths.any(|length| length != first));
        self.present().any(|name| name.contains(['.', ',']))
            || varies && self.names.len() > MOST_CODES
    }
}

impl Table<'_> {
    fn distinct(&self, field: Field) -> Result<Distinct> {
        let (codes, names) = coded(&self.texts(field)?);
        Ok(Distinct { field, codes, names })
    }

    /// A column of numbers, which may have been stored as text. NaN where null.
    pub fn numbers(&self, field: Field) -> Result<Vec<f64>> {
        let dtype = self.column(field).dtype();
        if dtype.is_numeric() || dtype.is_bool() {
            return self.converted(field, cells::numbers);
        }
        let column = self.distinct(field)?;
        if let Some(flags) = column.flags() {
            return Ok(flags);
        }
        let readings: Vec<_> =
            column.names.iter().map(|name| Quantity::Number.read(name)).collect();
        self.settled(&column, Quantity::Number, &readings, "")
    }

    /// A profile column; `None` for a type that cannot be a feature.
    pub fn values(&self, field: Field, categorical: bool) -> Result<Option<Values>> {
        let numbers = || self.converted(field, cells::numbers);
        Ok(Some(match self.column(field).dtype() {
            DataType::List(item) if item.is_numeric() => {
                let (items, rows) = self.converted(field, cells::items)?;
                let items = self.converted(field, |_| cells::numbers(&items))?;
                self.vectors(
                    field,
                    rows.iter().map(|row| row.iter().map(|&at| items[at as usize]).collect()),
                )?
            }
            dtype if dtype.is_nested() || dtype.is_binary() => return Ok(None),
            dtype if categorical || dtype.is_null() => Values::categories(&self.texts(field)?),
            DataType::String => self.inferred(self.distinct(field)?)?,
            DataType::Date | DataType::Datetime(..) => Values::Dates(numbers()?),
            _ => Values::Numbers(numbers()?),
        }))
    }

    /// An empty list is a missing value.
    fn vectors(&self, field: Field, rows: impl Iterator<Item = Vec<f64>>) -> Result<Values> {
        let (mut width, mut values, mut uneven) = (0, Vec::new(), Vec::new());
        for (row, list) in rows.enumerate().filter(|row| !row.1.is_empty()) {
            width = if width == 0 { list.len() } else { width };
            if list.len() == width {
                values.resize(row * width, f32::NAN);
                values.extend(list.iter().map(|&x| x as f32));
            } else {
                uneven.push((row, ""));
            }
        }
        let problem = format!("hold a list that is not {width} long like the first");
        self.check(
            field,
            uneven,
            (&problem, "make the lists equally long, or put the column in `ignore`"),
        )?;
        values.resize(self.height * width, f32::NAN);
        Ok(Values::Vectors { width, values })
    }

    fn inferred(&self, column: Distinct) -> Result<Values> {
        if let Some(flags) = column.flags() {
            return Ok(Values::Numbers(flags));
        }
        let vector = |name: &String| text::vector(name).or(is_gap(name).then(Vec::new));
        let lists = column.names.iter().map(vector).collect::<Option<Vec<_>>>();
        if let Some(lists) = lists.filter(|_| column.present().next().is_some()) {
            let row = |&code: &u32| lists.get(code as usize).cloned().unwrap_or_default();
            return self.vectors(column.field, column.codes.iter().map(row));
        }
        let is_untyped = self.columns[column.field.0].is_untyped;
        let gaps: Vec<_> = column.names.iter().map(|name| is_gap(name)).collect();
        let present = column.cells_where(|code| !gaps[code]).count();
        for quantity in [Quantity::Date, Quantity::Number] {
            let is_number = quantity == Quantity::Number;
            if is_number
                && (column.present().any(text::is_code) || !(is_untyped || column.holds_amounts()))
            {
                continue;
            }
            let readings: Vec<_> = column.names.iter().map(|name| quantity.read(name)).collect();
            let strays = column.cells_where(|code| readings[code] == [None; 2]).count();
            let allowed = if is_untyped { (1.0 - CLEAR_SHARE) * present as f64 } else { 0.0 };
            if present > 0 && strays as f64 <= allowed {
                let advice = ", or put the column in `categorical` or `ignore`";
                let values = self.settled(&column, quantity, &readings, advice)?;
                if is_number && !is_untyped {
                    let name = self.name(column.field);
                    let warning = format!(
                        "column `{name}` is text but is read as numbers; if they are codes, put it in `categorical`"
                    );
                    self.findings.warn(self.fault(warning).to_string());
                }
                return Ok(if is_number { Values::Numbers(values) } else { Values::Dates(values) });
            }
        }
        Ok(Values::Categories { codes: column.codes, names: column.names })
    }

    /// The column's own cells choose the convention; failing that the pipeline file, then the table.
    fn settled(
        &self,
        column: &Distinct,
        quantity: Quantity,
        readings: &[Reading],
        advice: &str,
    ) -> Result<Vec<f64>> {
        let [(unreadable, remedy), ambiguous] = quantity.complaints();
        let strays = column.cells_where(|code| readings[code] == [None; 2]);
        self.check(column.field, strays, (unreadable, &format!("{remedy}{advice}")))?;
        let is_mixed =
            [0, 1].map(|x| readings.iter().any(|reading| reading[x].is_none())) == [true; 2];
        // Programs write 1.234 for a fraction, and separate by commas or store types.
        let is_by_program = quantity == Quantity::Number
            && self.separator.is_none_or(|separator| separator == b',')
            && column.present().all(|name| !name.contains(','));
        let convention = evident(readings).or(quantity.stated(self.spelling)).or_else(|| {
            if is_mixed { None } else { self.habit(quantity).or(is_by_program.then_some(0)) }
        });
        let values: Vec<_> = readings.iter().map(|&reading| settle(reading, convention)).collect();
        self.check(column.field, column.cells_where(|code| values[code].is_none()), ambiguous)?;
        Ok(column.spread(&values.into_iter().flatten().collect::<Vec<_>>()))
    }

    fn habit(&self, quantity: Quantity) -> Option<usize> {
        *self.habits[quantity as usize].get_or_init(|| {
            let columns = self.columns.iter().filter_map(|column| column.cells.str().ok());
            let readings = columns.filter_map(|column| {
                let sample = column.iter().take(SAMPLE_ROWS).flatten();
                let readings =
                    sample.map(|text| Some(quantity.read(text)).filter(|x| *x != [None; 2]));
                readings.collect::<Option<Vec<_>>>()
            });
            evident(&readings.flatten().collect::<Vec<_>>())
        })
    }
}
