//! Ids: joined by their spelling as text, and written back in the type that they came in.

use std::cell::OnceCell;

use arrow::array::{Array, ArrayRef, AsArray, LargeStringArray, StringArray};
use arrow::datatypes::DataType;
use foldhash::HashMap;

use super::table::{Field, IdCells, Table};
use super::text;
use crate::error::Result;

/// An id as a whole number, if it is one, and as text.
type Spelling<'a> = (Option<i128>, &'a str);

/// A column of ids.
pub struct Ids {
    keys: LargeStringArray,
    data_type: DataType,
    pub(super) field: Field,
}

impl Ids {
    pub(super) fn read(table: &Table, field: Field) -> Result<Self> {
        Self::of_cells(table, field, table.ids(field)?, |cell| cell)
    }

    /// `row_of` gives a cell's row, where a row holds a list of ids.
    pub(super) fn of_cells(
        table: &Table,
        field: Field,
        (keys, stored): IdCells,
        row_of: impl Fn(usize) -> usize,
    ) -> Result<Self> {
        let too_large =
            |key: &str, digits: u32| whole_number(key).is_some_and(|id| id.abs() >= 1 << digits);
        let is_rounded = |key: &str| match stored {
            Some(DataType::Float32) => too_large(key, f32::MANTISSA_DIGITS),
            Some(DataType::Float64) => too_large(key, f64::MANTISSA_DIGITS),
            Some(_) => false,
            // A spreadsheet's short form of a long number.
            None => key.contains("E+") && text::number(key) != [None; 2],
        };
        let cells = keys.iter().enumerate().filter_map(|(cell, key)| Some((cell, key?)));
        let rounded =
            cells.filter(|cell| is_rounded(cell.1)).map(|(cell, key)| (row_of(cell), key));
        let complaint =
            ("hold an id that a float has rounded, or may have", "export ids as integers or text");
        table.check(field, rounded, complaint)?;
        let (keys, data_type) = match stored {
            Some(data_type) => (keys, data_type),
            None => as_integers(&keys).map_or((keys, DataType::Utf8), |x| (x, DataType::Int64)),
        };
        Ok(Self { keys, data_type, field })
    }

    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn get(&self, row: usize) -> Option<&str> {
        self.keys.is_valid(row).then(|| self.keys.value(row))
    }

    pub fn key(&self, row: u32) -> &str {
        self.keys.value(row as usize)
    }

    /// The ids of `rows`, in their own type.
    pub fn column(&self, rows: &[u32]) -> ArrayRef {
        let keys = StringArray::from_iter_values(rows.iter().map(|&row| self.key(row)));
        arrow::compute::cast(&keys, &self.data_type).expect("the keys were spelled from this type")
    }

    fn is_numeric(&self) -> bool {
        self.data_type != DataType::Utf8
    }

    /// Indexes `rows` of `table`, and notes any whose id is not their own.
    pub(super) fn lookup<'a>(&'a self, table: &Table, rows: &'a [u32]) -> Lookup<'a> {
        let mut exact = HashMap::with_capacity_and_hasher(rows.len(), Default::default());
        let repeats =
            (0..).zip(rows).filter(|&(at, &row)| *exact.entry(self.key(row)).or_insert(at) != at);
        let repeats = repeats.map(|(_, &row)| (row as usize, self.key(row)));
        table.note(self.field, repeats, ("repeat an id", "keep one row for each id"));
        Lookup { ids: self, rows, exact, loose: Default::default() }
    }
}

/// The ids of a file without types, respelled as integers if all of them are that.
fn as_integers(keys: &LargeStringArray) -> Option<LargeStringArray> {
    // Where every id has a dot, as in 11.101, it is part of a code and marks no thousands.
    let dots_group = keys.iter().flatten().any(|key| !key.contains('.'));
    let integer = |key: &str| -> Option<i64> {
        if text::is_code(key) || key.starts_with('+') {
            return None;
        }
        if let Some(plain) = whole_number(key).filter(|_| !(dots_group && key.ends_with(".000"))) {
            return plain.try_into().ok();
        }
        let is_spelled_out = key.contains("e+")
            || key.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || ",.'".contains(c));
        let [point, comma] = text::number(key).map(|x| x.filter(|x| x.fract() == 0.0 && *x < 1e15));
        let value = match key.contains('.') && !key.contains([',', 'e']) {
            true => comma.filter(|_| dots_group),
            false => point.or(comma),
        };
        value.filter(|_| is_spelled_out).map(|value| value as i64)
    };
    let respelled = keys.iter().map(|key| match key.filter(|key| !text::is_gap(key)) {
        Some(key) => integer(key).map(|id| Some(id.to_string())),
        None => Some(None),
    });
    respelled.collect()
}

/// Finds the position, among `rows`, of an id from another table.
pub(super) struct Lookup<'a> {
    ids: &'a Ids,
    pub rows: &'a [u32],
    exact: HashMap<&'a str, u32>,
    /// By loose spelling, as text and by value; `None` where two ids share one.
    loose: [OnceCell<HashMap<Spelling<'a>, Option<u32>>>; 2],
}

impl Lookup<'_> {
    /// Spaces around an id mean nothing. Where either table holds numbers, `007`, `7` and `7.0`
    /// are one id; between two columns of text, they are three.
    pub fn find(&self, key: &str, from: &Ids) -> Option<u32> {
        if let Some(&position) = self.exact.get(key) {
            return Some(position);
        }
        let by_value = self.ids.is_numeric() || from.is_numeric();
        fn loosely(key: &str, by_value: bool) -> Spelling<'_> {
            match whole_number(key).filter(|_| by_value) {
                None => (None, key.trim()),
                number => (number, ""),
            }
        }
        let loose = self.loose[usize::from(by_value)].get_or_init(|| {
            let mut loose = HashMap::default();
            for (&key, &position) in &self.exact {
                let entry = loose.entry(loosely(key, by_value));
                entry.and_modify(|x| *x = None).or_insert(Some(position));
            }
            loose
        });
        *loose.get(&loosely(key, by_value))?
    }
}

/// Finds ids that a person or a program typed among those of a run.
pub struct IdIndex {
    /// Each id as text.
    pub texts: Vec<String>,
    pub is_numeric: bool,
    positions: HashMap<String, u32>,
}

impl IdIndex {
    pub fn new(ids: &ArrayRef) -> Self {
        let is_numeric = ids.data_type() != &DataType::Utf8;
        let texts = arrow::compute::cast(ids, &DataType::Utf8).expect("ids are numbers or text");
        let texts =
            texts.as_string::<i32>().iter().map(|id| Self::spelled(id.unwrap_or(""), is_numeric));
        let texts: Vec<_> = texts.collect();
        Self { positions: texts.iter().cloned().zip(0..).collect(), texts, is_numeric }
    }

    fn spelled(id: &str, is_numeric: bool) -> String {
        whole_number(id).filter(|_| is_numeric).map_or_else(|| id.to_owned(), |x| x.to_string())
    }

    pub fn find(&self, id: &str) -> Option<u32> {
        let find = |id| self.positions.get(&Self::spelled(id, self.is_numeric)).copied();
        find(id).or_else(|| find(id.trim()))
    }
}

fn whole_number(text: &str) -> Option<i128> {
    let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    let whole = whole.parse().ok()?;
    fraction.bytes().all(|digit| digit == b'0').then_some(whole)
}

/// Without the spaces around it, or the `.0` that a float gave a whole number.
pub(super) fn plain_spelling(text: &str) -> &str {
    let whole = text.split_once('.').filter(|_| whole_number(text).is_some());
    whole.map_or(text, |(whole, _)| whole).trim()
}

/// Sorts numbers by value and other ids by spelling, whichever type stored them.
pub fn id_order(key: &str) -> Spelling<'_> {
    (whole_number(key), key)
}
