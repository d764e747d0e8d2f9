//! Tells a log of events, in which not every row is a choice, from a table of choices.

use std::collections::BTreeSet;

use super::roles::{KnownColumn, Role, free_fields, is_named};
use crate::error::{Result, first_few};
use crate::input::{Field, Table, folded};

/// A column with more values than this names something other than kinds of event.
const MAX_KINDS: usize = 20;
/// The starts of words that turn a college down, and then of words that show interest in it.
const AGAINST: &str = "dismiss skip hid dislik unlik unsav unfav declin reject withdr remov block nope \
    ignor cancel not_interest not_relevant no_thanks swipe_left thumbs_down downvot";
const FOR: &str = "view click open visit sav bookmark appl lik lov fav wish short shar enrol accept \
    purchas buy bought order cart add watch play read select cho submit";

/// Refuses a table with a row for each choice, if a column that nothing reads says that some rows
/// are no choice, or names kinds of event that may be none.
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
        let Some(kinds) = kinds_in(table, field) else { continue };
        let starts = |kind: &str, words: &str| {
            let kind = folded(kind);
            words.split(' ').any(|x| kind.starts_with(x) || kind.contains(&format!("_{x}")))
        };
        let is_for = |kind: &str| starts(kind, FOR) && !starts(kind, "not_ no_");
        let has_verb = kinds.iter().any(|kind| starts(kind, FOR) || starts(kind, AGAINST));
        let is_text = || table.numbers(field).is_err();
        let names_events = (!has_ranks || has_verb)
            && is_named(table, field, "action interaction behavior behaviour swipe")
            || is_named(table, field, "event") && is_named(table, field, "type kind")
            || !has_ranks
                && is_text()
                && (is_named(table, field, "event") || has_verb && is_named(table, field, "kind"));
        let is_doubtful = |kind: &&String| match names_events {
            true => starts(kind, AGAINST) || !is_for(kind),
            false => !has_ranks && starts(kind, AGAINST) && kinds.iter().any(|x| is_for(x)),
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

fn kinds_in(table: &Table, field: Field) -> Option<BTreeSet<String>> {
    let (texts, mut kinds) = (table.texts(field).ok()?, BTreeSet::new());
    for text in texts.iter().flatten() {
        kinds.insert(text);
        (kinds.len() <= MAX_KINDS).then_some(())?;
    }
    (kinds.len() > 1).then(|| kinds.into_iter().map(str::to_owned).collect())
}
