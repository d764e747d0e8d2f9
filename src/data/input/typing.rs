//! A column's values, with the type of text worked out from all of its cells.

use arrow::array::{ArrayRef, AsArray, LargeStringArray};
use arrow::datatypes::DataType;
use rayon::prelude::*;

use super::cells::{doubles, list_items, singles, spelled};
use super::column::{MISSING, Values, coded};
use super::source::{Cells, folded};
use super::table::{Field, Table};
use crate::error::Result;
use crate::input::text::{
    Quantity, Reading, TermKind, evident, far_date, is_code, is_gap, parse_flag, parse_vector,
    plain_numbers, settle, unknown_zone_among_others, without_noise,
};

/// A column in which this share are numbers, or dates, is of that kind, and the rest are mistakes.
const CLEAR_SHARE: f64 = 0.9;
/// This many rows are sampled to find a table's conventions.
const SAMPLE_ROWS: usize = 1000;
/// Text that holds more whole numbers than this, of several lengths, holds amounts and not codes.
const MAX_CODES: usize = 50;

/// What the pipeline file says that a column is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Declared {
    Nothing,
    Category,
    Number,
    Terms(TermKind),
}

/// Gives the value of a text that is no number, if it has one.
type Worded<'a> = &'a dyn Fn(&str) -> Option<f64>;

/// The numbers of a column of text that is beyond doubt of that kind.
fn evident_numbers(stored: &Cells) -> Option<Vec<f64>> {
    plain_numbers(stored.array.as_string_opt::<i64>().filter(|_| stored.is_untyped)?.iter(), is_gap)
}

/// A column of text as its distinct values, which are each read once.
struct Distinct {
    field: Field,
    is_untyped: bool,
    codes: Vec<u32>,
    names: Vec<String>,
}

impl Distinct {
    fn spread(&self, values: &[f64]) -> Vec<f64> {
        let value = |&code: &u32| values.get(code as usize).copied().unwrap_or(f64::NAN);
        self.codes.iter().map(value).collect()
    }

    fn cells_where(&self, holds: impl Fn(usize) -> bool) -> impl Iterator<Item = (usize, &str)> {
        let present = self.codes.iter().enumerate().filter(|x| *x.1 != MISSING);
        let cells = present.map(|(row, &code)| (row, code as usize));
        cells.filter(move |x| holds(x.1)).map(|(row, code)| (row, &*self.names[code]))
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
            name => parse_flag(name).map(f64::from).or(is_gap(name).then_some(f64::NAN)),
        };
        let values: Vec<_> = self.names.iter().map(read).collect::<Option<_>>()?;
        let has_word = self.present().any(|name| parse_flag(name).is_some());
        (has_word && !(uses(["t", "f"]) && uses(["y", "n"]))).then(|| self.spread(&values))
    }

    /// Whether numbers that a typed file stores as text are amounts.
    fn holds_amounts(&self) -> bool {
        let mut lengths = self.present().map(str::len);
        let varies = lengths.next().is_some_and(|first| lengths.any(|length| length != first));
        self.present().any(|name| name.contains(['.', ',']))
            || varies && self.names.len() > MAX_CODES
    }
}

impl Table<'_> {
    fn distinct(&self, field: Field, stored: &Cells) -> Result<Distinct> {
        let (codes, names) = coded(&self.converted(field, &stored.array, spelled)?);
        Ok(Distinct { field, is_untyped: stored.is_untyped, codes, names })
    }

    /// A column of numbers, which may have been stored as text. NaN where null.
    pub fn numbers(&self, field: Field) -> Result<Vec<f64>> {
        self.worded_numbers(field, &|_| None, "")
    }

    /// Like [`numbers`](Self::numbers), but `advice` ends the error for a text that has no value.
    pub fn worded_numbers(&self, field: Field, worded: Worded, advice: &str) -> Result<Vec<f64>> {
        self.check_sound(field)?;
        Ok(self.any_numbers(field, worded, advice)?.into_iter().map(without_noise).collect())
    }

    /// The numbers of a column that only describes, in which `#N/A` is a missing value.
    pub fn feature_numbers(&self, field: Field) -> Result<Vec<f64>> {
        self.any_numbers(field, &|_| None, "")
    }

    fn any_numbers(&self, field: Field, worded: Worded, advice: &str) -> Result<Vec<f64>> {
        let stored = self.read(field)?;
        if stored.array.data_type().is_numeric() || stored.array.as_boolean_opt().is_some() {
            return self.converted(field, &stored.array, doubles);
        }
        if let Some(numbers) = evident_numbers(&stored) {
            return Ok(numbers);
        }
        let column = self.distinct(field, &stored)?;
        if let Some(flags) = column.flags() {
            return Ok(flags);
        }
        let read = |name: &String| match Quantity::Number.read(name) {
            [None, None] => [worded(name); 2],
            reading => reading,
        };
        let readings = Vec::from_iter(column.names.iter().map(read));
        self.settled(&column, Quantity::Number, &readings, advice)
    }

    /// A column's days since 1970, if it holds dates or times.
    pub fn dates(&self, field: Field) -> Option<Vec<f64>> {
        let Ok(Some(Values::Dates(days))) = self.values(field, Declared::Nothing) else {
            return None;
        };
        Some(days)
    }

    /// A column of times, NaN where missing, and whether they are days since 1970 or plain numbers.
    pub fn times(&self, field: Field) -> Result<(Vec<f64>, Quantity)> {
        self.check_sound(field)?;
        let stored = self.read(field)?;
        let kind = stored.array.data_type();
        if matches!(kind, DataType::Date32 | DataType::Timestamp(..)) {
            return Ok((self.converted(field, &stored.array, doubles)?, Quantity::Date));
        } else if kind.is_numeric() {
            return Ok((self.converted(field, &stored.array, doubles)?, Quantity::Number));
        } else if let Some(numbers) = evident_numbers(&stored) {
            return Ok((numbers, Quantity::Number));
        }
        let column = self.distinct(field, &stored)?;
        let is_number = |name: &&str| {
            Quantity::Date.read(name) == [None; 2] && Quantity::Number.read(name) != [None; 2]
        };
        let sample = || column.present().take(SAMPLE_ROWS);
        let has_numbers = 2 * sample().filter(is_number).count() > sample().count();
        let quantity = if has_numbers { Quantity::Number } else { Quantity::Date };
        let read = |name: &String| match quantity.read(name) {
            [None, None] if !has_numbers => [far_date(name); 2],
            reading => reading,
        };
        let readings: Vec<_> = column.names.par_iter().map(read).collect();
        Ok((self.settled(&column, quantity, &readings, "")?, quantity))
    }

    /// A profile column; `None` for a type that cannot be a feature.
    pub fn values(&self, field: Field, declared: Declared) -> Result<Option<Values>> {
        let stored = self.read(field)?;
        let numbers = || self.converted(field, &stored.array, doubles);
        let categories =
            || self.converted(field, &stored.array, spelled).map(|x| Values::categories(&x));
        let terms = |kind| {
            self.spelled_lists(field, &stored.array).map(|cells| Values::Terms { kind, cells })
        };
        if let Declared::Terms(kind) = declared {
            return terms(kind).map(Some);
        }
        Ok(Some(match stored.array.data_type() {
            DataType::LargeList(item) if item.data_type().is_string() => terms(TermKind::Set)?,
            DataType::LargeList(item) if item.data_type().is_numeric() => {
                let (items, lengths) = self.converted(field, &stored.array, list_items)?;
                self.vectors(field, self.converted(field, &items, singles)?, &lengths)?
            }
            kind if kind.is_nested() || *kind == DataType::LargeBinary => return Ok(None),
            DataType::Interval(_) => return Ok(None),
            DataType::LargeUtf8 if declared == Declared::Number => {
                Values::Numbers(self.feature_numbers(field)?)
            }
            kind if declared == Declared::Category || kind.is_null() => categories()?,
            DataType::LargeUtf8 => match evident_numbers(&stored) {
                Some(numbers) => Values::Numbers(numbers),
                None => self.inferred(self.distinct(field, &stored)?)?,
            },
            _ if declared == Declared::Nothing && self.is_stored_as_category(field) => {
                categories()?
            }
            DataType::Date32 | DataType::Timestamp(..) => Values::Dates(numbers()?),
            _ => Values::Numbers(numbers()?),
        }))
    }

    fn is_stored_as_category(&self, field: Field) -> bool {
        self.style.categories.iter().any(|name| name == self.name(field))
    }

    /// The cells of a column of sets or of text.
    pub fn term_cells(&self, field: Field) -> Result<LargeStringArray> {
        self.spelled_lists(field, &self.read(field)?.array)
    }

    /// Any column as text, in which a stored list is spelled as JSON.
    fn spelled_lists(&self, field: Field, array: &ArrayRef) -> Result<LargeStringArray> {
        if array.as_list_opt::<i64>().is_none() {
            return self.converted(field, array, spelled);
        }
        let (items, lengths) = self.converted(field, array, list_items)?;
        let items = self.converted(field, &items, spelled)?;
        let mut items = items.iter();
        let lists = lengths.into_iter().map(|length| {
            let list = Vec::from_iter(items.by_ref().take(length).flatten());
            (!list.is_empty()).then(|| serde_json::json!(list).to_string())
        });
        Ok(lists.collect())
    }

    /// Makes vectors from the lists' items, which lie end to end. An empty list is a missing value.
    fn vectors(&self, field: Field, mut values: Vec<f32>, lengths: &[usize]) -> Result<Values> {
        let width = lengths.iter().copied().find(|&length| length > 0).unwrap_or(0);
        let uneven = (0..lengths.len()).filter(|&row| ![0, width].contains(&lengths[row]));
        let problem = format!("hold a list that is not {width} long like the first");
        let advice = "make the lists equally long, or put the column in `ignore`, or in `sets` if they hold codes";
        self.check(field, uneven.map(|row| (row, "")), &problem, advice)?;
        // The lists are moved last first, so that none is overwritten before it has moved.
        let mut end = values.len();
        values.resize(lengths.len() * width, 0.0);
        for (row, &length) in lengths.iter().enumerate().rev() {
            values.copy_within(end - length..end, row * width);
            values[row * width..][length..width].fill(f32::NAN);
            end -= length;
        }
        Ok(Values::Vectors { width, values })
    }

    fn inferred(&self, column: Distinct) -> Result<Values> {
        if let Some(flags) = column.flags() {
            return Ok(Values::Numbers(flags));
        }
        let vector = |name: &String| parse_vector(name).or(is_gap(name).then(Vec::new));
        let lists = column.names.iter().map(vector).collect::<Option<Vec<_>>>();
        if let Some(lists) = lists.filter(|_| column.present().next().is_some()) {
            let list = |&code: &u32| lists.get(code as usize).map_or(&[][..], Vec::as_slice);
            let lengths: Vec<_> = column.codes.iter().map(|code| list(code).len()).collect();
            let items = column.codes.iter().flat_map(list).map(|&x| x as f32);
            return self.vectors(column.field, items.collect(), &lengths);
        }
        let is_untyped = column.is_untyped;
        let gaps: Vec<_> = column.names.iter().map(|name| is_gap(name)).collect();
        let present = column.cells_where(|code| !gaps[code]).count();
        for quantity in [Quantity::Date, Quantity::Number] {
            let is_number = quantity == Quantity::Number;
            let has_codes =
                || self.is_stored_as_category(column.field) || column.present().any(is_code);
            if is_number && (has_codes() || !(is_untyped || column.holds_amounts())) {
                continue;
            }
            let readings: Vec<_> = column.names.iter().map(|name| quantity.read(name)).collect();
            let strays = column.cells_where(|code| readings[code] == [None; 2]).count();
            // One mistyped cell makes pandas read a whole column as text, which must not pass for
            // hundreds of categories. Whole numbers among words may well be codes.
            let has_fractions = || column.present().any(|name| name.contains(['.', ',']));
            let is_many = column.names.len() > MAX_CODES && (!is_number || has_fractions());
            let allowed =
                if is_untyped || is_many { (1.0 - CLEAR_SHARE) * present as f64 } else { 0.0 };
            if present > 0 && strays as f64 <= allowed {
                let advice = ", or put the column in `categorical` or `ignore`";
                let values = self.settled(&column, quantity, &readings, advice)?;
                if is_number && !is_untyped {
                    let name = self.name(column.field);
                    self.warn(format!(
                        "column `{name}` is text but is read as numbers; if they are codes, put it in `categorical`"
                    ));
                }
                return Ok(if is_number { Values::Numbers(values) } else { Values::Dates(values) });
            }
        }
        Ok(Values::Categories { codes: column.codes, names: column.names })
    }

    /// Gives each cell one of its readings. The column's own cells choose the convention; failing
    /// that the pipeline file, then the table.
    fn settled(
        &self,
        column: &Distinct,
        quantity: Quantity,
        readings: &[Reading],
        advice: &str,
    ) -> Result<Vec<f64>> {
        let [(unreadable, remedy), (ambiguous, setting)] = quantity.complaints();
        let strays = column.cells_where(|code| readings[code] == [None; 2]);
        self.check(column.field, strays, unreadable, &format!("{remedy}{advice}"))?;
        let zone =
            (quantity == Quantity::Date).then(|| unknown_zone_among_others(column.present()));
        if let Some(zone) = zone.flatten() {
            let cells = column.cells_where(|code| column.names[code].contains(zone));
            let problem = format!("are in the time zone `{zone}`, which is unknown or ambiguous");
            self.check(column.field, cells, &problem, "give its offset instead, as in `+05:30`")?;
        }
        let is_mixed =
            [0, 1].map(|x| readings.iter().any(|reading| reading[x].is_none())) == [true; 2];
        // Programs write 1.234 for a fraction, and separate by commas or store types.
        let is_by_program = (quantity == Quantity::Number && !self.excerpt)
            && self.style.separator.is_none_or(|separator| separator == b',')
            && column.present().all(|name| !name.contains(','));
        let of_table = || self.table_convention(quantity).or(is_by_program.then_some(0));
        let stated = evident(readings).or(quantity.stated(self.spelling));
        let is_open = || readings.iter().any(|&reading| settle(reading, None).is_none());
        let convention = stated.or_else(|| (!is_mixed && is_open()).then(of_table)?);
        let values: Vec<_> = readings.iter().map(|&reading| settle(reading, convention)).collect();
        let unsettled = column.cells_where(|code| values[code].is_none());
        let advice = if self.excerpt { "give the column its type, not as text" } else { setting };
        self.check(column.field, unsettled, ambiguous, advice)?;
        if let Some(convention) = convention {
            let (name, spelling) = (folded(self.name(column.field)), quantity.spelling(convention));
            self.settled.lock().expect("held only to insert").insert(name, spelling);
        }
        Ok(column.spread(&values.into_iter().flatten().collect::<Vec<_>>()))
    }

    fn table_convention(&self, quantity: Quantity) -> Option<usize> {
        let shown = || self.convention_of(self.fields(), quantity);
        let at = quantity as usize;
        self.conventions[at].get_or_init(shown).or(self.style.conventions[at])
    }

    /// The convention that the first rows of some columns demand.
    pub fn convention_of(
        &self,
        fields: impl Iterator<Item = Field>,
        quantity: Quantity,
    ) -> Option<usize> {
        let readings = fields.filter_map(|field| {
            let cells = self.read(field).ok()?.array;
            let sample = cells.as_string_opt::<i64>()?.iter().take(SAMPLE_ROWS).flatten();
            let read = |text| Some(quantity.read(text)).filter(|reading| *reading != [None; 2]);
            sample.map(read).collect::<Option<Vec<_>>>()
        });
        evident(&readings.flatten().collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::input::{Diagnostics, Expected, MemorySource};
    use crate::{store::Spill, testing::*};

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn plain_numbers_are_those_that_the_full_reading_gives(
            cells in vec(r"-?[0-9]{1,4}(\.[0-9]{0,4})?([eE][-+]?[0-9]{1,2})?|-?[1-9]\.[0-9]{3}|2006030[1-9]|NA|nan|inf", 1..4),
        ) {
            let stored = Cells { array: Arc::new(LargeStringArray::from(cells)), is_untyped: true };
            let batches = vec![crate::store::record_batch(vec![("cells", stored.array.clone())])];
            let (source, diagnostics) = (MemorySource { name: String::new(), batches }, Diagnostics::default());
            // A decimal comma is the convention that is least like the fast path's.
            let spelling = Quantity::Number.spelling(1);
            let table = Table::parse(&source, &Expected::default(), spelling, &Spill::Memory, &diagnostics).unwrap();
            if let Some(fast) = evident_numbers(&stored) {
                let full = table.inferred(table.distinct(Field::default(), &stored).unwrap());
                let Ok(Values::Numbers(full)) = full else { panic!("they are not numbers") };
                prop_assert_eq!(format!("{fast:?}"), format!("{full:?}"));
            }
        }
    }
}
