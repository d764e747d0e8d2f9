//! A column of ranks or scores, with the cells that are no choice marked as such.

use crate::cohort::{marks::Marks, roles::PreferenceRoles};
use crate::error::Result;
use crate::input::text::{parse_rank, parse_verdict};
use crate::input::{Field, Table, whole_number};

/// In place of a rank. An empty cell is NaN.
pub const NOT_CHOSEN: f64 = f64::INFINITY;
/// From here on, a float cannot tell neighbouring whole numbers apart.
const EXACT_BELOW: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

pub fn read(table: &Table, field: Field, roles: &PreferenceRoles) -> Result<Vec<f64>> {
    // These stand in for words until the column is read.
    const MARKED: f64 = f64::MIN;
    const TICKED: f64 = f64::MAX;
    let marks = Marks::new(&roles.not_chosen);
    let read = |takes_ticks: bool| {
        let worded = |text: &str| match parse_verdict(text) {
            verdict if marks.has_text(text) || verdict == Some(false) => Some(MARKED),
            verdict => parse_rank(text)
                .or((takes_ticks && (verdict.is_some() || !roles.ranked)).then_some(TICKED)),
        };
        table.worded_numbers(field, worded, ", or add them to `preferences.not_chosen`")
    };
    // Among ranks, a tick has no place.
    let is_sound = |all: &Vec<f64>| {
        !roles.ranked || all.iter().all(|x| x.is_nan() || [MARKED, TICKED].contains(x))
    };
    let mut ranks =
        read(false).or_else(|problem| read(true).ok().filter(is_sound).ok_or(problem))?;
    for rank in &mut ranks {
        if *rank == TICKED {
            *rank = 1.0;
        }
        let is_low =
            roles.least.is_some_and(|least| *rank < least) || !roles.ranked && *rank <= 0.0;
        *rank = match rank.is_finite() {
            true if *rank == MARKED || is_low || marks.has_number(*rank) => NOT_CHOSEN,
            true => *rank,
            false => {
                if marks.has_blank {
                    NOT_CHOSEN
                } else {
                    f64::NAN
                }
            }
        };
    }
    Ok(ranks)
}

/// Gives whole numbers that are too large for a float their places in order instead.
pub fn keep_order(table: &Table, field: Field, ranks: &mut [f64]) -> Result<()> {
    if !ranks.iter().any(|rank| rank.is_finite() && rank.abs() >= EXACT_BELOW) {
        return Ok(());
    }
    let texts = table.texts(field)?;
    let key = |row: usize| (ranks[row], whole_number(texts.value(row)), row);
    let mut keys = Vec::from_iter((0..ranks.len()).filter(|&row| ranks[row].is_finite()).map(key));
    keys.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    for (place, tie) in keys.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).enumerate() {
        tie.iter().for_each(|key| ranks[key.2] = 1.0 + place as f64);
    }
    Ok(())
}
