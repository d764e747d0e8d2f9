//! A column of ranks or scores, with the cells that are no choice marked as such.

use std::collections::BTreeSet;

use crate::cohort::{joiner::Joiner, marks::Marks, reading::PreferenceRoles};
use crate::error::{Result, first_few};
use crate::input::text::{has_word, parse_flag, parse_number, parse_rank, parse_verdict};
use crate::input::{Field, Table, category_key, whole_number};

/// The rank of a cell that is no choice. An empty cell is NaN.
const NOT_CHOSEN: f64 = f64::INFINITY;
/// The rank of a cell under `least`, which is no choice either, and says no.
pub const UNDER_LEAST: f64 = f64::NEG_INFINITY;
/// A float tells neighbouring whole numbers apart only below this size.
pub const EXACT_BELOW: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// Whether a column's name says that the highest value is the best.
pub fn is_score_name(name: &str) -> bool {
    has_word(name, "score scores rating stars points") && !has_word(name, "rank ranking ranks")
}

/// Whether a column's name says that the lowest value is the best.
pub fn is_rank_name(name: &str) -> bool {
    has_word(name, "rank ranking ranks position order place") && !is_score_name(name)
}

/// A column's ranks under the default keys, as `init` tries it. `None` if it holds anything else.
pub fn plain(table: &Table, field: Field) -> Option<Vec<f64>> {
    read_numbers(table, field, &PreferenceRoles::default(), "preferences").ok()
}

/// The ranks of the table that `joiner` joins. A college may also order its applicants by a date.
pub fn of_column(table: &Table, field: Field, joiner: &Joiner) -> Result<Vec<f64>> {
    read_numbers(table, field, &joiner.keys, &joiner.section).or_else(|problem| {
        let may_be_dates = !joiner.has_choices && joiner.keys.is_long();
        may_be_dates.then(|| table.dates(field)).flatten().ok_or(problem)
    })
}

fn read_numbers(
    table: &Table,
    field: Field,
    roles: &PreferenceRoles,
    section: &str,
) -> Result<Vec<f64>> {
    // These stand in for words until the column is read. No table holds such numbers.
    const MARKED: f64 = -1.234_567_890_123e307;
    const TICKED: f64 = -MARKED;
    const REFUSED: f64 = MARKED / 2.0;
    let marks = Marks::new(roles.marks());
    let advice = format!(", or add them to `{section}.not_chosen`");
    let read = |takes_ticks: bool| {
        let worded = |text: &str| match parse_verdict(text) {
            _ if marks.has_text(text) => Some(MARKED),
            Some(false) => Some(REFUSED),
            verdict => parse_rank(text)
                .or((takes_ticks && (verdict.is_some() || !roles.ranked)).then_some(TICKED)),
        };
        table.worded_numbers(field, &worded, &advice)
    };
    // Ticks are accepted only in a column that has no ranks, or if the choices have no order.
    let is_sound = |all: &Vec<f64>| {
        !roles.ranked || all.iter().all(|x| x.is_nan() || [MARKED, TICKED, REFUSED].contains(x))
    };
    let mut ranks =
        read(false).or_else(|problem| read(true).ok().filter(is_sound).ok_or(problem))?;
    table.check_finite(field, &ranks, "give a number, or leave the cell empty")?;
    for rank in &mut ranks {
        if *rank == TICKED {
            *rank = 1.0;
        }
        *rank = match rank.is_finite() {
            true if *rank == MARKED || marks.has_number(*rank) => NOT_CHOSEN,
            true if roles.least.is_some_and(|least| *rank < least) => UNDER_LEAST,
            true if *rank == REFUSED || !roles.ranked && *rank <= 0.0 => NOT_CHOSEN,
            true => *rank,
            false if marks.has_blank => NOT_CHOSEN,
            false => f64::NAN,
        };
    }
    Ok(ranks)
}

/// The words in a column that were read as a plain "yes", less ticks and other signs, which all
/// mean the same.
pub fn likes(table: &Table, field: Field, ranks: &[f64]) -> Result<BTreeSet<String>> {
    if ranks.iter().any(|&rank| rank.is_finite() && rank != 1.0) {
        return Ok(BTreeSet::new());
    }
    let texts = table.texts(field)?;
    let cells = texts.iter().zip(ranks).filter(|cell| cell.1.is_finite()).filter_map(|cell| cell.0);
    let is_word = |text: &&str| {
        let is_sign = parse_verdict(text).is_some() && text.chars().count() <= 2;
        !is_sign
            && parse_flag(text).is_none()
            && parse_rank(text).is_none()
            && parse_number(text) == [None; 2]
    };
    let distinct = foldhash::HashSet::from_iter(cells.map(str::trim));
    Ok(distinct.into_iter().filter(is_word).map(category_key).collect())
}

/// Refuses several words that would all count alike, since they may be a scale, or one may be a no.
pub fn check_words(
    table: &Table,
    column: &str,
    words: BTreeSet<String>,
    joiner: &Joiner,
) -> Result<()> {
    let is_known = |word: &String| parse_verdict(word).is_some();
    let is_confirmed = match &joiner.keys.not_chosen {
        Some(marks) => marks.is_empty() || !joiner.keys.ranked,
        None => !joiner.keys.ranked && words.iter().all(is_known),
    };
    if words.len() < 2 || is_confirmed {
        return Ok(());
    }
    let words = first_few(words.iter().map(|x| format!("`{x:.40}`")));
    let key = joiner.key("not_chosen");
    Err(table.fault(format!(
        "column `{column}`: the different words {words} would each count as a like, with no order \
         among them; replace them by ranks, put any that is no like in `{key}`, or if they do \
         count alike, set `{key} = []`"
    )))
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
    if !keys.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1) {
        return Ok(());
    }
    for (place, tie) in keys.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).enumerate() {
        tie.iter().for_each(|key| ranks[key.2] = 1.0 + place as f64);
    }
    Ok(())
}
