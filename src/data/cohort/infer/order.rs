//! Which column orders the choices, and which of its values are no choice.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use toml::Value;

use super::forms::{ValueSet, value_key};
use super::roles::{InferredKey, KnownColumn, Role, free_fields, is_named};
use crate::cohort::preferences::{meaning::Meaning, ranks};
use crate::error::Result;
use crate::input::text::parse_verdict;
use crate::input::{Field, Ids, Table, whole_number};

pub const SCORE_WORDS: &str = "score rating rate stars points weight";
const AS_SCORE: &str = "by its name; check that the highest is the best";
/// About this many rows are sampled to judge what the ranks mean.
const SAMPLE_ROWS: usize = 200_000;

/// Matches a scale that says which end is the best, as in `5 = most preferred`.
static HIGH_IS_BEST: LazyLock<Regex> = LazyLock::new(|| {
    let best = "most|best|highest|excellent|very (much|interested|good|likely)";
    let pattern = format!(r"(?i)\b([3-9]|10+)\s*(=|-|:|\(|is|being)\s*(the )?({best})");
    Regex::new(&pattern).expect("a fixed pattern")
});

/// The `not_chosen` key for marks, such as -99, that columns of choices hold in place of a college.
pub fn of_places(table: &Table, fields: &[Field], colleges: &ValueSet) -> Vec<InferredKey> {
    let texts = Vec::from_iter(fields.iter().filter_map(|&field| table.texts(field).ok()));
    let is_mark = |text: &&str| {
        let is_code = whole_number(text).is_some_and(|x| x <= 0 || [99, 999, 9999].contains(&x));
        (is_code || parse_verdict(text) == Some(false)) && !colleges.contains(&value_key(text))
    };
    let cells = BTreeSet::from_iter(texts.iter().flatten().flatten());
    keys(None, false, cells.into_iter().filter(is_mark).map(str::to_owned).collect())
}

/// The column of ranks, if there is one, and the keys of a table with a row for each choice.
pub fn of_rows(
    table: &Table,
    known: &[KnownColumn],
) -> Result<(Option<KnownColumn>, Vec<InferredKey>)> {
    let Some(column) = rank_column(table, known)? else {
        let reason = "no column gives an order, so each list is one tie";
        return Ok((None, vec![InferredKey::new("ranked", false, reason)]));
    };
    let high_first = column.1 == Role::Score;
    let (column, meaning, has_gaps) = judge(table, known, column)?;
    let words = BTreeSet::from_iter(has_gaps.then(String::new));
    Ok((Some(column), keys(meaning, high_first, words)))
}

/// The column of a log's ratings, if there is one, and its keys. Any other number in a log, such as
/// a price or a duration, gives no order. An empty rating is left for the run to ask about, since
/// `not_chosen` would make it a refusal.
pub fn of_ratings(
    table: &Table,
    known: &[KnownColumn],
) -> Result<(Option<KnownColumn>, Vec<InferredKey>)> {
    let field = match scores(table, &numeric(table, known))[..] {
        [] => return Ok((None, Vec::new())),
        [field] => field,
        [first, second, ..] => {
            let [first, second] = [first, second].map(|field| table.name(field));
            return Err(table.fault(format!(
                "`{first}` and `{second}` could each be the rating of an event; keep one, or \
                 replace them by a column `event` that says what happened, such as `view` or `apply`"
            )));
        }
    };
    let (column, meaning, _) = judge(table, known, (field, Role::Score, AS_SCORE))?;
    Ok((Some(column), keys(meaning, true, BTreeSet::new())))
}

/// A column of ranks as its values show it to be, what they mean, and whether any is missing.
fn judge(
    table: &Table,
    known: &[KnownColumn],
    (field, role, reason): KnownColumn,
) -> Result<(KnownColumn, Option<Meaning>, bool)> {
    let ranks = ranks::plain(table, field).expect("it was read");
    let (students, colleges) = (Ids::read(table, known[0].0)?, Ids::read(table, known[1].0)?);
    let (mut lists, mut has_gaps) = (BTreeMap::<_, Vec<_>>::new(), false);
    let step = ranks.len().div_ceil(SAMPLE_ROWS) as u64;
    for row in (0..ranks.len()).filter(|&row| students.has(row) && colleges.has(row)) {
        has_gaps |= ranks[row].is_nan();
        if students.hash(row as u32).is_multiple_of(step) {
            lists.entry(students.hash(row as u32)).or_default().push(ranks[row]);
        }
    }
    let meaning = Meaning::of(lists.into_values(), table.name(field), role == Role::Score);
    let column = match meaning {
        Some(Meaning::Flags) => (field, Role::Score, "1 is chosen, and 0 is not"),
        _ => (field, role, reason),
    };
    Ok((column, meaning, has_gaps))
}

/// The keys for a grid.
pub fn of_grid(table: &Table, fields: &[Field], holds_ranks: bool) -> Vec<InferredKey> {
    let columns = Vec::from_iter(fields.iter().filter_map(|&field| ranks::plain(table, field)));
    let lists = (0..table.height()).map(|row| columns.iter().map(|column| column[row]).collect());
    let (name, cells) = (table.name(fields[0]), table.texts(fields[0]));
    let questions = table.style.questions.iter().filter(|x| x.0 == name).map(|x| &*x.1);
    let mut wording = questions.chain([name]).chain(cells.iter().flatten().flatten());
    let high_first = wording.any(|text| HIGH_IS_BEST.is_match(text))
        || !holds_ranks && fields.iter().all(|&field| is_named(table, field, SCORE_WORDS));
    keys(Meaning::of(lists, name, high_first), high_first, BTreeSet::new())
}

fn keys(meaning: Option<Meaning>, high_first: bool, words: BTreeSet<String>) -> Vec<InferredKey> {
    let (least, marks) = match &meaning {
        Some(Meaning::Flags) => (Some(1.0), &[][..]),
        Some(Meaning::Dislikes(least)) => (Some(*least), &[][..]),
        Some(Meaning::NotRanked(marks)) => (None, &marks[..]),
        None => (None, &[][..]),
    };
    let numbers = marks.iter().map(|&x| Value::from(x as i64));
    let marks = Vec::from_iter(numbers.chain(words.into_iter().map(Value::from)));
    let keys = [
        (high_first || least.is_some())
            .then(|| InferredKey::new("high_first", true, "the highest is the best")),
        least.map(|least| {
            InferredKey::new("least", least as i64, "a lower score seems to be no choice")
        }),
        (!marks.is_empty())
            .then(|| InferredKey::new("not_chosen", marks, "these seem to mean \"not ranked\"")),
    ];
    keys.into_iter().flatten().collect()
}

/// The free columns of numbers, and whether each holds only 0 and 1.
fn numeric(table: &Table, known: &[KnownColumn]) -> Vec<(Field, bool)> {
    let read = |field| {
        Some((field, ranks::plain(table, field)?)).filter(|x| x.1.iter().any(|x| x.is_finite()))
    };
    let is_flag = |ranks: Vec<f64>| ranks.iter().all(|x| !x.is_finite() || [0.0, 1.0].contains(x));
    free_fields(table, known).filter_map(read).map(|x| (x.0, is_flag(x.1))).collect()
}

/// The `numeric` columns that are named like a score, or like a flag for a choice.
fn scores(table: &Table, numeric: &[(Field, bool)]) -> Vec<Field> {
    let liked =
        "chosen choose chose selected like liked likes applied clicked click match decision label";
    let is_score = |&&(field, is_flag): &&(Field, bool)| {
        is_named(table, field, SCORE_WORDS) || is_flag && is_named(table, field, liked)
    };
    numeric.iter().filter(is_score).map(|column| column.0).collect()
}

fn rank_column(table: &Table, known: &[KnownColumn]) -> Result<Option<KnownColumn>> {
    let numeric = numeric(table, known);
    let having = |holds: &dyn Fn(Field) -> bool| {
        Vec::from_iter(numeric.iter().map(|x| x.0).filter(|&field| holds(field)))
    };
    let words = "rank ranking position order priority place choice preference pref";
    let is_rank = |field, word: &str| {
        is_named(table, field, word)
            && (word.starts_with("rank") || !is_named(table, field, SCORE_WORDS))
    };
    if let Some(field) = words.split(' ').flat_map(|word| having(&|x| is_rank(x, word))).next() {
        return Ok(Some((field, Role::Rank, "by its name; the lowest number is the best")));
    }
    let scores = scores(table, &numeric);
    let is_unread = free_fields(table, known).any(|field| is_named(table, field, "rank ranking"));
    let others = having(&|field| !is_named(table, field, "id time timestamp date"));
    let as_rank = "the only other number; if the highest is best, set `high_first`";
    match (&scores[..], &others[..]) {
        ([field], _) => Ok(Some((*field, Role::Score, AS_SCORE))),
        ([], [field]) => Ok(Some((*field, Role::Rank, as_rank))),
        ([], []) if !is_unread => Ok(None),
        _ => Err(table.fault(
            "no column is clearly a rank; call a column of numbers `rank` if 1 is the best choice, \
             or `score` if the highest is; number columns of choices, as in `choice_1`; leave out \
             the other numbers if there is no order; or give the tables in the order students, \
             colleges, preferences",
        )),
    }
}
