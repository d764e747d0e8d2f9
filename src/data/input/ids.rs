//! Ids: joined by their spelling as text, and written back in the type that they came in.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, LargeStringArray, LargeStringBuilder,
};
use arrow::compute::{cast, nullif};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use xxhash_rust::xxh3::xxh3_64;

use super::cells::{id_type, integers, list_items, spelled};
use super::{source::Cells, table::Field, table::Table};
use crate::error::Result;
use crate::input::text::{ListReader, has_ties, is_code, is_gap, parse_number, without_noise};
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
    /// The row of each id. `None` if each row holds exactly one id.
    pub rows: Option<Vec<u32>>,
}

impl Ids {
    pub fn read(table: &Table, field: Field) -> Result<Self> {
        table.check_sound(field)?;
        Self::of_cells(table, field, table.read(field)?, None)
    }

    /// The ids in a column of lists, stored or spelled out, and if any tie, whether each id ties
    /// with the one before.
    pub fn of_lists(table: &Table, field: Field, reader: &ListReader) -> Result<(Self, Vec<bool>)> {
        table.check_sound(field)?;
        let array = table.read(field)?.array;
        if array.as_list_opt::<i64>().is_some() {
            let (array, lengths) = table.converted(field, &array, list_items)?;
            let rows = (0..).zip(lengths).flat_map(|(row, count)| std::iter::repeat_n(row, count));
            let cells = Cells { array, is_untyped: false };
            return Ok((Self::of_cells(table, field, cells, Some(rows.collect()))?, Vec::new()));
        }
        let texts = table.converted(field, &array, spelled)?;
        let has_ties = has_ties(texts.iter().flatten());
        let (mut ids, mut rows, mut ties) = (LargeStringBuilder::new(), Vec::new(), Vec::new());
        // Where other cells are cut at semicolons, a comma in a whole name separates nothing.
        let is_marked = texts.iter().flatten().any(|text| text.contains([';', '|']));
        let items = |text: &str| match is_marked && text.contains(',') && reader.is_name(text) {
            true => vec![(text.trim().to_owned(), false)],
            false => reader.items(text, has_ties),
        };
        for (row, text) in (0..).zip(&texts) {
            for (id, is_tied) in text.map(items).unwrap_or_default() {
                ids.append_value(id);
                rows.push(row);
                ties.push(is_tied);
            }
        }
        let ties = if ties.contains(&true) { ties } else { Vec::new() };
        Ok((Self::of_texts(table, field, ids.finish(), None, Some(rows))?, ties))
    }

    fn of_cells(table: &Table, field: Field, cells: Cells, rows: Option<Vec<u32>>) -> Result<Self> {
        let Cells { mut array, is_untyped } = cells;
        let stored = id_type(array.data_type()).ok_or_else(|| {
            let (name, kind) = (table.name(field), array.data_type());
            let advice = "export ids as whole numbers or text";
            table.fault(format!("column `{name}` has the type {kind}; {advice}"))
        })?;
        if let Some(floats) = array.as_primitive_opt::<Float64Type>() {
            array = Arc::new(floats.unary::<_, Float64Type>(without_noise));
        }
        if stored.is_integer() && stored != DataType::UInt64 {
            let integers = Some(table.converted(field, &array, integers)?);
            return Ok(Self { integers, keys: OnceLock::new(), data_type: stored, field, rows });
        }
        let keys = table.converted(field, &array, spelled)?;
        Self::of_texts(table, field, keys, (!is_untyped).then_some(stored), rows)
    }

    /// Checks ids that are given as text. `stored` is their type, unless their file has no types.
    pub fn of_texts(
        table: &Table,
        field: Field,
        keys: LargeStringArray,
        stored: Option<DataType>,
        rows: Option<Vec<u32>>,
    ) -> Result<Self> {
        let row_of = |cell: usize| rows.as_ref().map_or(cell, |rows| rows[cell] as usize);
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
        let integers = stored.is_none().then(|| as_integers(&keys)).flatten();
        let (keys, data_type) = match integers {
            Some(_) => (OnceLock::new(), DataType::Int64),
            None => (keys.into(), stored.unwrap_or(DataType::Utf8)),
        };
        Ok(Self { integers, keys, data_type, field, rows })
    }

    /// These ids, with none in the rows that `is_skipped`.
    pub fn without(self, is_skipped: &BooleanArray) -> Self {
        let cells = nullif(self.cells(), is_skipped).expect("both are as long as the table");
        match self.integers {
            Some(_) => {
                Self { integers: Some(cells.as_primitive().clone()), keys: OnceLock::new(), ..self }
            }
            None => Self { keys: cells.as_string().clone().into(), ..self },
        }
    }

    /// Whether some row holds more than one id.
    pub fn has_long_list(&self) -> bool {
        self.rows.iter().flat_map(|rows| rows.windows(2)).any(|two| two[0] == two[1])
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

    /// Each id once, in the order of their first rows.
    pub fn distinct(&self) -> ArrayRef {
        let mut seen = foldhash::HashSet::default();
        let is_first = |&row: &u32| self.has(row as usize) && seen.insert(self.hash(row));
        self.column(&Vec::from_iter((0..self.len() as u32).filter(is_first)))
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
