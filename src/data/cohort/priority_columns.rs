//! The students' columns by which colleges give priority.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, StringArray};
use arrow::datatypes::Float64Type;

use super::preferences::ranks::EXACT_BELOW;
use crate::error::{Result, bail};
use crate::input::text::{has_word, is_gap, is_null, parse_number};
use crate::input::{Field, Table, folded, whole_number};
use crate::store::Store;
use crate::store::columns::{concatenated, take};

/// In a column with one of these words in its name, the lowest value is often the best.
const RANK_WORDS: &str = "rank ranking classrank position order priority tier lottery tiebreak \
                          tiebreaker queue waitlist place distance dist km miles";
/// If this share of a column's cells are numbers, the others are mistakes and not codes.
const NUMBER_SHARE: f64 = 0.8;

/// A column with fewer different codes than this holds grades, and not lottery tickets.
const MIN_CODES: usize = 10;
/// Times and dates that are written with these do not sort as text.
const CALENDAR_WORDS: &str = "am pm jan feb mar apr may jun jul aug sep oct nov dec";

/// One entry of `priority_by`: a name, after `+` for high first or `-` for low first.
#[derive(Clone, Copy)]
pub struct PriorityKey<'a> {
    pub name: &'a str,
    /// Whether the sign puts the lowest first. `None` without a sign.
    stated_low_first: Option<bool>,
}

impl<'a> PriorityKey<'a> {
    pub fn parse(key: &'a str) -> Self {
        let (key, signs) = (key.trim(), ['+', '-', '−']);
        let stated_low_first = key.starts_with(signs).then(|| !key.starts_with('+'));
        Self { name: key.strip_prefix(signs).unwrap_or(key).trim_start(), stated_low_first }
    }

    /// Whether it stands for the distance to the college, and not for a column.
    pub fn is_distance(self) -> bool {
        folded(self.name) == "distance"
    }

    pub fn is_low_first(self) -> bool {
        self.stated_low_first.unwrap_or(self.is_distance())
    }
}

/// One column's values for all the students of a market.
pub struct PriorityColumn {
    /// Each student's value, NaN where blank.
    pub values: Vec<f64>,
    /// Whether the values are amounts. If not, the column holds codes, and the values only give
    /// their order.
    pub has_unit: bool,
}

impl PriorityColumn {
    /// Joins the `parts` that [`PriorityColumns`] wrote, one for each shard.
    pub(super) fn of_parts(name: &str, parts: &[ArrayRef]) -> Result<Self> {
        let Ok(whole) = concatenated(parts) else {
            bail!(
                "column `{name}` of `priority_by` holds numbers in some shards and codes in others"
            );
        };
        let Some(codes) = whole.as_string_opt::<i32>() else {
            let values = whole.as_primitive::<Float64Type>().values().to_vec();
            return Ok(Self { values, has_unit: true });
        };
        let mut sorted = Vec::from_iter(codes.iter().flatten());
        sorted.sort_unstable();
        let place = |code: &str| sorted.partition_point(|&other| other < code) as f64;
        let values = codes.iter().map(|x| x.map_or(f64::NAN, place)).collect();
        Ok(Self { values, has_unit: false })
    }
}

/// Each column's name, and its number or code in each row of the student table.
#[derive(Default)]
pub struct PriorityColumns(Vec<(String, ArrayRef)>);

impl PriorityColumns {
    /// Reads the columns that `keys` name, and notes any problem. In each, some student among
    /// `rows` must have a value, unless there are no rows.
    pub(super) fn read(table: &Table, keys: &[String], rows: &[u32]) -> Self {
        let keys = keys.iter().map(|key| PriorityKey::parse(key)).filter(|key| !key.is_distance());
        let mut keys = Vec::from_iter(keys);
        // If two keys name one column, the one that may need a sign is checked.
        keys.sort_by_cached_key(|key| (folded(key.name), key.stated_low_first));
        keys.dedup_by_key(|key| folded(key.name));
        let read = |key: PriorityKey| Ok((folded(key.name), read_column(table, key, rows)?));
        Self(keys.into_iter().filter_map(|key| table.diagnostics.keep(read(key))).collect())
    }

    pub(super) fn write(&self, store: &Store, part: &str, rows: &[u32]) -> Result<()> {
        let columns =
            Vec::from_iter(self.0.iter().map(|x| (x.0.as_str(), take(&x.1, rows.to_vec()))));
        if columns.is_empty() { Ok(()) } else { store.write(part, columns) }
    }
}

fn read_column(table: &Table, key: PriorityKey, rows: &[u32]) -> Result<ArrayRef> {
    let (field, name) = (table.find(key.name, "priority_by")?, key.name);
    table.check_sound(field)?;
    let sign = key.stated_low_first;
    let check_sign = |is_doubtful: bool, doubt: &str, [low, high]: [&str; 2]| match sign {
        None if is_doubtful => Err(table.fault(format!(
            "column `{name}` of `priority_by` {doubt}, so say which end wins: \"-{name}\" puts the \
             {low} first, and \"+{name}\" the {high}"
        ))),
        _ => Ok(()),
    };
    let is_rank = has_word(name, RANK_WORDS) && !has_word(name, "score points percentile");
    let days = table.dates(field);
    check_sign(days.is_some(), "holds dates", ["earliest", "latest"])?;
    let numbers = days.map_or_else(|| table.numbers(field), Ok);
    let is_exact = |all: &Vec<f64>| all.iter().all(|x| !x.is_finite() || x.abs() < EXACT_BELOW);
    let codes = if numbers.as_ref().is_ok_and(is_exact) { None } else { codes(table, field) };
    let (column, has_value): (ArrayRef, _) = if let Some(codes) = codes {
        // Grades, bands and words, which many students share, are rarely best at the end of the
        // alphabet.
        let distinct = foldhash::HashSet::from_iter(codes.iter().flatten()).len();
        let is_doubtful =
            is_rank || 2 * distinct <= codes.iter().flatten().count() || distinct < MIN_CODES;
        check_sign(is_doubtful, "is put in alphabetical order", ["lowest", "highest"])?;
        let has_value = rows.iter().any(|&row| codes.is_valid(row as usize));
        (Arc::new(codes), has_value)
    } else {
        let advice = "`priority_by` takes numbers, dates, true and false, or codes of one length";
        let numbers = numbers.map_err(|cause| cause.advise(advice))?;
        table.check_finite(field, &numbers, "give a number")?;
        let is_flag = numbers.iter().all(|x| x.is_nan() || [0.0, 1.0].contains(x));
        check_sign(is_rank && !is_flag, "is named like a rank", ["lowest", "highest"])?;
        let has_value = rows.iter().any(|&row| !numbers[row as usize].is_nan());
        (Arc::new(Float64Array::from(numbers)), has_value)
    };
    if !has_value && !rows.is_empty() {
        return Err(table.fault(format!(
            "column `{name}` of `priority_by` is empty for every student who is to be placed, so the \
             lottery would decide; check the export, or take it out of `priority_by`"
        )));
    }
    Ok(column)
}

/// The cells as text that sorts in their order, if they are codes of one length, or whole numbers
/// that are too long for a float.
fn codes(table: &Table, field: Field) -> Option<StringArray> {
    let texts = table.texts(field).ok()?;
    let cells = || texts.iter().map(|text| text.map(str::trim).filter(|text| !is_null(text)));
    let present = || cells().flatten();
    if present().all(|text| is_gap(text) || whole_number(text).is_some_and(|x| x >= 0)) {
        return Some(cells().map(|text| Some(format!("{:039}", whole_number(text?)?))).collect());
    }
    let (length, count) = (present().next()?.chars().count(), present().count());
    let numbers = present().filter(|text| parse_number(text) != [None; 2]).count();
    let is_even = present().all(|text| text.chars().count() == length);
    if present().all(|text| text.contains('/') || has_word(text, CALENDAR_WORDS)) {
        return None;
    }
    // Letter case means nothing in hexadecimal digits.
    let is_hex = present().flat_map(str::chars).all(|x| x.is_ascii_hexdigit() || x == '-');
    let spell = |text: &str| if is_hex { text.to_uppercase() } else { text.to_owned() };
    (is_even && (numbers as f64) < NUMBER_SHARE * count as f64)
        .then(|| cells().map(|x| x.map(spell)).collect())
}
