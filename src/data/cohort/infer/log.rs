//! Tells a log of events from lists of choices, and sets the keys of a log.

use super::forms::distinct;
use super::roles::{InferredKey, KnownColumn, Role, free_fields, is_named};
use super::times::{self, Times, by_owner};
use super::{events, order};
use crate::cohort::{eligibility::availability, preferences::ranks};
use crate::error::Result;
use crate::history::TimeScale;
use crate::input::{Field, Ids, MemorySource, Source, Table};

const STUDENT_WORDS: &str = "student user userid uid customer member visitor person seeker candidate \
    applicant reader viewer listener reviewer account client who session";

/// The times of the events, if a table with a row for each pair is a log. The first two `known`
/// columns are the student and the college.
pub fn recognise(table: &Table, known: &[KnownColumn]) -> Option<Times> {
    let [students, colleges] = [0, 1].map(|at| Ids::read(table, known[at].0).ok());
    let (students, colleges) = (students?, colleges?);
    let times = times::of_events(table, known, [&students, &colleges])?;
    let mut others = free_fields(table, known).filter(|&field| field != times.field);
    // A table that says which pairs were on offer has rows that are no events.
    let is_lists = others.any(|x| is_rank(table, x, &students)) || availability(table).is_some();
    (!is_lists).then_some(times)
}

/// Whether a column is clearly the rank on a list: by its name, or because it numbers nearly every
/// student's rows from the top. A `position` on a page of results does neither.
fn is_rank(table: &Table, field: Field, students: &Ids) -> bool {
    let named = |words| is_named(table, field, words);
    let Some(ranks) = ranks::plain(table, field) else { return named("rank ranking") };
    let is_numbered = |list: &mut Vec<f64>| {
        list.sort_unstable_by(f64::total_cmp);
        list[0] <= 1.0 && list.windows(2).all(|x| x[1] == x[0] + 1.0)
    };
    let numbers_rows = || {
        let mut lists = by_owner(&ranks, students);
        lists.retain(|list| list.len() > 1);
        let all = lists.len();
        10 * lists.iter_mut().map(is_numbered).filter(|&x| x).count() > 9 * all
    };
    named("rank ranking")
        || !named(order::SCORE_WORDS)
            && (named("choice preference pref priority") && !named("id")
                || !named("event step seq sequence visit") && numbers_rows())
}

/// Adds a log's time to the `known` columns, and its kinds or else its ratings. Returns the keys
/// that say how these are read.
pub fn keys(
    table: &Table,
    known: &mut Vec<KnownColumn>,
    times: &Times,
) -> Result<Vec<InferredKey>> {
    known.push((
        times.field,
        Role::Time,
        "students come back at different times, so this is a log",
    ));
    let (column, keys) = match events::kinds_of_log(table, known) {
        Some((column, levels)) => (Some(column), vec![levels]),
        None => order::of_ratings(table, known)?,
    };
    known.extend(column);
    Ok(keys)
}

/// A table of the students' ids, for a log that comes without one.
pub fn students_of(log: &Table, colleges: &Table) -> Result<Box<dyn Source>> {
    let fields = || log.data_fields();
    let mut named =
        STUDENT_WORDS.split(' ').flat_map(|word| fields().filter(move |&x| is_named(log, x, word)));
    // Of `user_id` and `user_country`, the first tells more students apart.
    let by_name = named.next().and_then(|first| {
        let word = STUDENT_WORDS.split(' ').find(|word| is_named(log, first, word))?;
        let alike = fields().filter(|&field| is_named(log, field, word));
        alike.max_by_key(|&field| (is_named(log, field, "id"), distinct(log, field).len()))
    });
    let Some(field) = by_name.or_else(|| only_other_ids(log, colleges)) else {
        return Err(log.misnamed(
            "no column is clearly the student; call it `student_id` or `user_id`, or give the \
             tables in the order students, colleges, preferences"
                .to_owned(),
        ));
    };
    Ok(MemorySource::of(
        &log.origin.name,
        vec![(log.name(field), Ids::read(log, field)?.distinct())],
    ))
}

/// The one column of ids that repeat, apart from the column that best matches the colleges.
fn only_other_ids(log: &Table, colleges: &Table) -> Option<Field> {
    let keys = Vec::from_iter(colleges.data_fields().map(|field| distinct(colleges, field)));
    let is_time = |field| {
        is_named(log, field, "time timestamp ts")
            || Times::read(log, field).is_some_and(|times| times.scale == TimeScale::Dates)
    };
    let mut columns = Vec::new();
    for field in log.data_fields().filter(|&field| !is_time(field)) {
        let own = distinct(log, field);
        let overlaps =
            keys.iter().map(|x| x.intersection(&own).count() as f64 / (x.len() + own.len()) as f64);
        columns.push((overlaps.fold(0.0, f64::max), field, own.len()));
    }
    columns.sort_by(|a, b| a.0.total_cmp(&b.0));
    columns.pop();
    columns.retain(|column| (events::MAX_KINDS + 1..log.height()).contains(&column.2));
    columns.first().filter(|_| columns.len() == 1).map(|column| column.1)
}
