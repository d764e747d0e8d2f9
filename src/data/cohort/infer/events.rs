//! The column that says what kind of event each row is, and the level of each kind.

use std::collections::BTreeSet;

use toml::Value;

use super::roles::{InferredKey, KnownColumn, Role, free_fields, is_named};
use crate::error::{Result, first_few};
use crate::input::{Field, Table, folded};

/// A column with more values than this names something other than kinds of event. In a log, one
/// that is named for them may have up to `MAX_NAMED_KINDS`.
pub const MAX_KINDS: usize = 20;
const MAX_NAMED_KINDS: usize = 200;
/// The starts of words that turn a college down.
const AGAINST: &str = "dismiss skip hid dislik unlik unsav unfav declin reject withdr remov block nope \
    ignor cancel not_interest not_relevant no_thanks swipe_left thumbs_down downvot";
/// The starts of words that show interest in a college, for the levels 1, 2 and 3.
const FOR: [&str; 3] = [
    "view click open visit watch play read",
    "sav bookmark lik lov fav wish short shar cart add",
    "appl enrol accept purchas buy bought order select cho submit",
];
/// The starts of words for a college that was only put before a student, who neither chose it nor
/// declined it.
const SHOWN: &str = "impress shown displayed served";

fn has_start(kind: &str, words: &str) -> bool {
    let kind = folded(kind);
    words.split(' ').any(|x| kind.starts_with(x) || kind.contains(&format!("_{x}")))
}

fn is_for(kind: &str) -> bool {
    FOR.iter().any(|words| has_start(kind, words)) && !has_start(kind, "not_ no_")
}

fn is_verb(kind: &str) -> bool {
    FOR.iter().chain([&AGAINST]).any(|words| has_start(kind, words))
}

/// `None` for a kind that no word judges, or that two words judge differently, as `view_cart`.
fn level(kind: &str) -> Option<i64> {
    if has_start(kind, AGAINST) {
        return Some(0);
    }
    let mut levels = (1..).zip(FOR).filter(|x| has_start(kind, x.1)).map(|x| x.0);
    let is_clear = is_for(kind) && !has_start(kind, SHOWN) && !has_start(kind, "undo");
    levels.next().filter(|_| is_clear && levels.next().is_none())
}

/// Whether a column's name says that it holds kinds of event.
fn names_events(table: &Table, field: Field, kinds: &BTreeSet<String>, has_ranks: bool) -> bool {
    let named = |words| is_named(table, field, words);
    let has_verb = kinds.iter().any(|kind| is_verb(kind));
    (!has_ranks || has_verb) && named("action interaction behavior behaviour swipe")
        || named("event") && named("type kind")
        || !has_ranks
            && table.numbers(field).is_err()
            && (named("event") || has_verb && named("kind"))
}

/// A log's column of kinds, and its `levels`. A kind that cannot be judged gets a question mark, on
/// which a run stops.
pub fn kinds_of_log(table: &Table, known: &[KnownColumn]) -> Option<(KnownColumn, InferredKey)> {
    let rated = |field| {
        let kinds = kinds_in(table, field, MAX_NAMED_KINDS)?;
        let verbs = kinds.iter().filter(|kind| is_verb(kind) || has_start(kind, SHOWN)).count();
        let is_mixed = kinds.iter().any(|x| level(x) == Some(0)) && kinds.iter().any(|x| is_for(x));
        let has_verbs = kinds.len() <= MAX_KINDS && (is_mixed || 2 * verbs > kinds.len());
        let is_plain = ["event", "kind", "type"].contains(&folded(table.name(field)).as_str());
        let is_called = (is_plain || names_events(table, field, &kinds, false))
            && !is_named(table, field, "time timestamp date day");
        (is_called || has_verbs).then_some(((has_verbs, is_called, verbs), field, kinds))
    };
    let (_, field, kinds) = free_fields(table, known).filter_map(rated).max_by_key(|x| x.0)?;
    let reason = match kinds.iter().all(|kind| level(kind).is_some()) {
        true => "by their words; a higher level is preferred, and 0 is declined",
        false => {
            "replace each \"?\" by a level: a higher one is preferred, and 0 is declined; if a kind \
             is neither, as an impression is, leave it out here and drop its rows"
        }
    };
    let entry = |kind: &String| (kind.clone(), level(kind).map_or(Value::from("?"), Value::from));
    let levels =
        InferredKey::new("levels", toml::Table::from_iter(kinds.iter().map(entry)), reason);
    Some(((field, Role::Kind, "it says what kind of event each row is"), levels))
}

/// Refuses lists with a row for each choice, if a column that nothing reads says that some rows are
/// no choice, or names kinds of event that may be none.
pub fn check_all_are_choices(table: &Table, known: &[KnownColumn]) -> Result<()> {
    // Beside a rank, `withdrawn` or `declined` is what became of a choice later.
    let is_ranked = |column: &KnownColumn| {
        column.1 == Role::Rank
            && is_named(table, column.0, "rank ranking choice preference pref priority order")
    };
    let has_ranks = known.iter().any(is_ranked);
    let guessed = known.iter().filter(|x| x.1 == Role::Rank && !has_ranks).map(|x| x.0);
    // Numbers that were taken for ranks only for want of others may be the codes of events.
    let guessed = guessed.filter(|&field| table.numbers(field).is_ok());
    for field in free_fields(table, known).chain(guessed) {
        let Some(kinds) = kinds_in(table, field, MAX_KINDS) else { continue };
        let names_events = names_events(table, field, &kinds, has_ranks);
        let is_doubtful = |kind: &&String| match names_events {
            true => has_start(kind, AGAINST) || !is_for(kind),
            false => !has_ranks && has_start(kind, AGAINST) && kinds.iter().any(|x| is_for(x)),
        };
        let doubtful = first_few(kinds.iter().filter(is_doubtful).map(|x| format!("`{x:.40}`")));
        if !doubtful.is_empty() {
            return Err(table.fault(format!(
                "column `{}` says what kind of event each row is, and every row would count as a \
                 choice, even {doubtful}; keep only the rows that are choices and leave the column \
                 out, or replace it by a column `score` that is 1 for a choice and 0 for none",
                table.name(field)
            )));
        }
    }
    Ok(())
}

fn kinds_in(table: &Table, field: Field, most: usize) -> Option<BTreeSet<String>> {
    let (texts, mut kinds) = (table.texts(field).ok()?, BTreeSet::new());
    for text in texts.iter().flatten() {
        kinds.insert(text);
        (kinds.len() <= most).then_some(())?;
    }
    (kinds.len() > 1).then(|| kinds.into_iter().map(str::to_owned).collect())
}
