//! Ids: joined by their spelling as text, and written back in the type that they came in.

use std::borrow::Cow;
use std::sync::OnceLock;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, LargeStringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use xxhash_rust::xxh3::xxh3_64;

use super::table::{Field, IdCells, Table};
use crate::error::Result;
use crate::input::text::{is_code, is_gap, parse_number, without_noise};
use crate::store::columns::{numbers, texts};

/// An id as a whole number, if it is one, and as text.
pub type IdKey<'a> = (Option<i128>, &'a str);

/// A column of ids.
pub struct Ids {
    /// The ids as integers, if they are that. Integers join far faster than their spellings.
    pub integers: Option<Int64Array>,
    /// The ids as text. Integers are spelled only when something asks for them.
    keys: OnceLock<LargeStringArray>,
    data_type: DataType,
    pub field: Field,
}

impl Ids {
    pub fn read(table: &Table, field: Field) -> Result<Self> {
        Self::of_cells(table, field, table.ids(field)?, |cell| cell)
    }

    /// Checks the `cells` of a column of ids. `row_of` gives a cell's row, since a row may hold a
    /// list.
    pub fn of_cells(
        table: &Table,
        field: Field,
        cells: IdCells,
        row_of: impl Fn(usize) -> usize,
    ) -> Result<Self> {
        let of_integers =
            |all, data_type| Self { integers: Some(all), keys: OnceLock::new(), data_type, field };
        let (keys, stored) = match cells {
            IdCells::Integers(all, stored) => return Ok(of_integers(all, stored)),
            IdCells::Texts(keys, stored) => (keys, stored),
        };
        let too_large =
            |key: &str, digits: u32| whole_number(key).is_some_and(|id| id.abs() >= 1 << digits);
        let is_rounded = |key: &str| match stored {
            Some(DataType::Float32) => too_large(key, f32::MANTISSA_DIGITS),
            Some(DataType::Float64) => too_large(key, f64::MANTISSA_DIGITS),
            Some(_) => false,
            // A spreadsheet's short form of a long number.
            None => key.contains("E+") && parse_number(key) != [None; 2],
        };
        let cells = keys.iter().enumerate().filter_map(|(cell, key)| Some((cell, key?)));
        let rounded =
            cells.filter(|cell| is_rounded(cell.1)).map(|(cell, key)| (row_of(cell), key));
        let problem = "hold an id that a float has rounded, or may have";
        table.check(field, rounded, problem, "export ids as integers or text")?;
        if let Some(integers) = stored.is_none().then(|| as_integers(&keys)).flatten() {
            return Ok(of_integers(integers, DataType::Int64));
        }
        let data_type = stored.unwrap_or(DataType::Utf8);
        Ok(Self { integers: None, keys: keys.into(), data_type, field })
    }

    fn keys(&self) -> &LargeStringArray {
        let spell =
            |integers| cast(integers, &DataType::LargeUtf8).expect("any number has a spelling");
        self.keys.get_or_init(|| spell(self.cells()).as_string().clone())
    }

    fn cells(&self) -> &dyn Array {
        match &self.integers {
            Some(integers) => integers,
            None => self.keys.get().expect("one form is there from the start"),
        }
    }

    pub fn len(&self) -> usize {
        self.cells().len()
    }

    pub fn has(&self, row: usize) -> bool {
        self.cells().is_valid(row)
    }

    pub fn get(&self, row: usize) -> Option<Cow<'_, str>> {
        self.has(row).then(|| match &self.integers {
            Some(integers) => integers.value(row).to_string().into(),
            None => self.keys().value(row).into(),
        })
    }

    pub fn key(&self, row: u32) -> &str {
        self.keys().value(row as usize)
    }

    /// XXH3 of the id's spelling.
    pub fn hash(&self, row: u32) -> u64 {
        match &self.integers {
            Some(all) => xxh3_64(itoa::Buffer::new().format(all.value(row as usize)).as_bytes()),
            None => xxh3_64(self.key(row).as_bytes()),
        }
    }

    /// The ids of `rows`, in their own type.
    pub fn column(&self, rows: &[u32]) -> ArrayRef {
        let rows = rows.iter().copied();
        let ids = match &self.integers {
            Some(all) => numbers::<Int64Type>(rows.map(|row| all.value(row as usize))),
            None => texts(rows.map(|row| self.key(row))),
        };
        cast(&ids, &self.data_type).expect("the ids came from this type")
    }

    pub fn is_numeric(&self) -> bool {
        self.data_type != DataType::Utf8
    }

    /// Puts rows in [`id_order`].
    pub fn sort(&self, rows: &mut [u32]) {
        match &self.integers {
            Some(integers) => rows.sort_by_cached_key(|&row| integers.value(row as usize)),
            None => rows.sort_by_cached_key(|&row| id_order(self.key(row))),
        }
    }
}

/// The ids of a file without types, as integers if all of them are that.
fn as_integers(keys: &LargeStringArray) -> Option<Int64Array> {
    // Where every id has a dot, as in 11.101, it is part of a code and marks no thousands.
    let dots_group = keys.iter().flatten().any(|key| !key.contains('.'));
    let integer = |key: &str| -> Option<i64> {
        if is_code(key) || key.starts_with('+') {
            return None;
        }
        if let Some(plain) = whole_number(key).filter(|_| !(dots_group && key.ends_with(".000"))) {
            return plain.try_into().ok();
        }
        let is_spelled_out = key.contains("e+")
            || key.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || ",.'".contains(c));
        let [point, comma] = parse_number(key)
            .map(|x| x.map(without_noise).filter(|x| x.fract() == 0.0 && *x < 1e15));
        let value = match key.contains('.') && !key.contains([',', 'e']) {
            // A dot among so many digits can only be that of a float with noise.
            true if key.len() > 16 && point.is_some() => point,
            true => comma.filter(|_| dots_group),
            false => point.or(comma),
        };
        value.filter(|_| is_spelled_out).map(|value| value as i64)
    };
    let present = keys.iter().map(|key| key.filter(|key| !is_gap(key)));
    present.map(|key| key.map_or(Some(None), |key| integer(key).map(Some))).collect()
}

pub fn whole_number(text: &str) -> Option<i128> {
    let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    let whole = whole.parse().ok()?;
    fraction.bytes().all(|digit| digit == b'0').then_some(whole)
}

/// The text without the spaces around it, or the `.0` that a float gave a whole number.
pub fn plain_spelling(text: &str) -> &str {
    let whole = text.split_once('.').filter(|_| whole_number(text).is_some());
    whole.map_or(text, |(whole, _)| whole).trim()
}

/// Sorts numbers by value and other ids by spelling, whichever type stored them.
pub fn id_order(key: &str) -> IdKey<'_> {
    (whole_number(key), key)
}
