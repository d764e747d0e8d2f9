//! A column of the students by which colleges give priority.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, StringArray};
use arrow::datatypes::{Float64Type, TimestampMicrosecondType};

use super::preferences::ranks::EXACT_BELOW;
use crate::error::{Result, bail};
use crate::input::text::{has_word, is_gap, is_null, parse_number};
use crate::input::{Field, Table, whole_number};
use crate::store::columns::{concatenated, optional_numbers};

/// In a column with one of these words in its name, the lowest value is often the best.
const RANK_WORDS: &str = "rank ranking classrank position order priority tier lottery tiebreak \
                          tiebreaker queue waitlist place distance dist km miles";
/// If this share of a column's cells are numbers, the others are mistakes and not codes.
const NUMBER_SHARE: f64 = 0.8;

/// A column with fewer different codes than this holds grades, and not lottery tickets.
const MIN_CODES: usize = 10;
/// Times and dates that are written with these do not sort as text.
const CALENDAR_WORDS: &str = "am pm jan feb mar apr may jun jul aug sep oct nov dec";

const TICKS: [&str; 6] = ["x", "X", "✓", "✔", "☑", "✅"];
const MICROSECONDS_A_DAY: f64 = 86_400e6;

/// One column's values for all the students of a market.
pub struct PriorityColumn {
    /// Each student's value, NaN where blank.
    pub values: Vec<f64>,
    /// Whether the values are amounts. If not, the column holds codes, and the values only give
    /// their order.
    pub has_unit: bool,
    /// Whether they are days since 1970.
    pub is_date: bool,
}

impl PriorityColumn {
    /// Joins the `parts` that [`read_column`] gave, one for each shard.
    pub(super) fn of_parts(name: &str, parts: &[ArrayRef]) -> Result<Self> {
        let Ok(whole) = concatenated(parts) else {
            bail!(
                "column `{name}` of `priority_by` holds numbers in some shards and codes in others"
            );
        };
        if let Some(times) = whole.as_primitive_opt::<TimestampMicrosecondType>() {
            let days = |time: Option<i64>| time.map_or(f64::NAN, |x| x as f64 / MICROSECONDS_A_DAY);
            return Ok(Self {
                values: times.iter().map(days).collect(),
                has_unit: true,
                is_date: true,
            });
        }
        let Some(codes) = whole.as_string_opt::<i32>() else {
            let values = whole.as_primitive::<Float64Type>().values().to_vec();
            return Ok(Self { values, has_unit: true, is_date: false });
        };
        let mut sorted = Vec::from_iter(codes.iter().flatten());
        sorted.sort_unstable();
        let place = |code: &str| sorted.partition_point(|&other| other < code) as f64;
        let values = codes.iter().map(|x| x.map_or(f64::NAN, place)).collect();
        Ok(Self { values, has_unit: false, is_date: false })
    }
}

/// A column's numbers. One in which each cell is a tick or is empty gives 1 and 0.
pub(super) fn numbers_or_ticks(table: &Table, field: Field) -> Result<Vec<f64>> {
    table.numbers(field).or_else(|cause| {
        let flag = |cell: Option<&str>| match cell.unwrap_or("").trim() {
            cell if is_gap(cell) => Some(0.0),
            cell => TICKS.contains(&cell).then_some(1.0),
        };
        table.texts(field).ok().and_then(|cells| cells.iter().map(flag).collect()).ok_or(cause)
    })
}

/// Reads the column `name`, whose `sign` may say if the lowest comes first. Some student among `rows`
/// must have a value, unless there are no rows.
pub(super) fn read_column(
    table: &Table,
    name: &str,
    sign: Option<bool>,
    rows: &[u32],
) -> Result<ArrayRef> {
    let field = table.find(name, "priority_by")?;
    table.check_sound(field)?;
    let check_sign = |is_doubtful: bool, doubt: &str, [low, high]: [&str; 2]| match sign {
        None if is_doubtful => Err(table.fault(format!(
            "column `{name}` of `priority_by` {doubt}, so say which end wins: \"-{name}\" puts the \
             {low} first, and \"+{name}\" the {high}"
        ))),
        _ => Ok(()),
    };
    let is_rank = has_word(name, RANK_WORDS) && !has_word(name, "score points percentile");
    let days = table.dates(field);
    let is_date = days.is_some();
    check_sign(is_date, "holds dates", ["earliest", "latest"])?;
    let numbers = days.map_or_else(|| numbers_or_ticks(table, field), Ok);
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
        let time =
            |days: &f64| (!days.is_nan()).then(|| (days * MICROSECONDS_A_DAY).round() as i64);
        match is_date {
            true => {
                (optional_numbers::<TimestampMicrosecondType>(numbers.iter().map(time)), has_value)
            }
            false => (Arc::new(Float64Array::from(numbers)), has_value),
        }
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
