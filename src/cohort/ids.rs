//! Ids: joined by their spelling as text, and written back in the type that they came in.

use std::collections::hash_map::Entry;

use arrow::array::{Array, ArrayRef, AsArray, LargeStringArray, StringArray};
use arrow::datatypes::DataType;
use foldhash::HashMap;

use super::table::{Field, Table};
use crate::error::{Error, Result, first_few};

/// An id as a whole number, if it is one, and as text.
type Spelling<'a> = (Option<i128>, &'a str);

/// A column of ids.
pub struct Ids {
    keys: LargeStringArray,
    data_type: DataType,
    /// The file and the column, for messages.
    pub(super) origin: String,
}

impl Ids {
    pub(super) fn read(table: &Table, field: Field) -> Result<Self> {
        let data_type = table.id_type(field)?;
        let keys = table.texts(field)?;
        let exact_below: Option<i128> = match data_type {
            DataType::Float32 => Some(1 << f32::MANTISSA_DIGITS),
            DataType::Float64 => Some(1 << f64::MANTISSA_DIGITS),
            _ => None,
        };
        if let Some(limit) = exact_below {
            let rounded = |key: &str| whole_number(key).is_some_and(|id| id.abs() >= limit);
            if let Some(row) = keys.iter().position(|key| key.is_some_and(rounded)) {
                let problem = "the id is too large for a float to hold exactly; \
                               export ids as integers or text";
                return Err(table.fault_at(field, row, problem));
            }
        }
        let origin = format!("{}: column `{}`", table.path.display(), table.name(field));
        Ok(Self { keys, data_type, origin })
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

    /// Indexes `rows`, whose ids must be unique.
    pub(super) fn lookup<'a>(&'a self, rows: &'a [u32]) -> Result<Lookup<'a>> {
        let mut exact = HashMap::with_capacity_and_hasher(rows.len(), Default::default());
        let mut repeats = Vec::new();
        for (position, &row) in (0..).zip(rows) {
            match exact.entry(self.key(row)) {
                Entry::Vacant(entry) => drop(entry.insert(position)),
                Entry::Occupied(entry) => {
                    repeats.push(format!("{} (row {})", entry.key(), row + 1))
                }
            }
        }
        if !repeats.is_empty() {
            return Err(Error::input(format!(
                "{}: {} row(s) repeat an id: {}; keep one row for each id",
                self.origin,
                repeats.len(),
                first_few(repeats)
            )));
        }
        Ok(Lookup { ids: self, rows, exact, loose: Default::default() })
    }
}

/// Finds the position, among `rows`, of an id from another table.
pub(super) struct Lookup<'a> {
    ids: &'a Ids,
    pub rows: &'a [u32],
    exact: HashMap<&'a str, u32>,
    /// By loose spelling; `None` where two ids share one.
    loose: std::cell::OnceCell<HashMap<Spelling<'a>, Option<u32>>>,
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
        let loose = self.loose.get_or_init(|| {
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
