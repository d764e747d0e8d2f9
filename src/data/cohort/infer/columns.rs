//! What one profile column is, by its name and its values.

use super::forms::distinct;
use super::roles::{KnownColumn, Role, free_fields, is_named};
use crate::cohort::split::Split;
use crate::features::{NAMING_SHARE, is_in_range, why_unique};
use crate::input::{Declared, Field, Table, Values, prose_or_set, text::TermKind};

const PERSONAL_WORDS: &str =
    "firstname lastname surname forename email mail phone telephone mobile ssn passport";
const NAMING_WORDS: &str = "name address street url website link";
/// Prose that is longer, or ends a sentence, is a description.
const MAX_LABEL_LENGTH: usize = 60;
const CODE_WORDS: &str =
    "id code zip zipcode postcode postal plz fips district region type category";

pub fn coordinates(table: &Table) -> Option<[Field; 2]> {
    let find = |axis, words| {
        let in_range = |degrees: Vec<f64>| degrees.into_iter().all(|x| is_in_range(axis, x));
        let mut named = table.data_fields().filter(|&field| is_named(table, field, words));
        named.find(|&field| table.numbers(field).is_ok_and(in_range))
    };
    Some([find(0, "lat latitude")?, find(1, "lon lng long longitude")?])
}

pub fn split(table: &Table, known: &[KnownColumn]) -> Option<KnownColumn> {
    let holds_splits = |&field: &Field| {
        let Ok(texts) = table.texts(field) else { return false };
        let splits = || texts.iter().flatten().map(Split::parse);
        splits().all(|split| split.is_some()) && splits().any(|x| x == Some(Split::Train))
    };
    let field = free_fields(table, known).find(holds_splits)?;
    Some((field, Role::Split, "its values are train, validation and test"))
}

pub fn label(table: &Table, known: &[KnownColumn]) -> Option<KnownColumn> {
    let texts = free_fields(table, known).filter(|&x| {
        matches!(table.values(x, Declared::Nothing), Ok(Some(Values::Categories { .. })))
    });
    let is_label = |x: &str| x.chars().count() <= MAX_LABEL_LENGTH && !x.ends_with(['.', '。']);
    let is_brief = |x| table.texts(x).is_ok_and(|all| all.iter().flatten().all(is_label));
    let texts = texts.filter(|&x| {
        is_named(table, x, "name title label")
            || term_kind(table, x).is_none_or(|kind| kind == TermKind::Words && is_brief(x))
    });
    let rated =
        texts.map(|x| ((is_named(table, x, "name title label"), distinct(table, x).len()), x));
    let ((is_name, values), field) = rated.max_by_key(|column| column.0)?;
    let share = values as f64 / table.height() as f64;
    let is_telling = share > if is_name { 0.25 } else { NAMING_SHARE };
    is_telling.then_some((field, Role::Label, "it reads like the colleges' names"))
}

/// The kind of terms that a column of text seems to hold. A name or an address may have many words.
fn term_kind(table: &Table, field: Field) -> Option<TermKind> {
    let cells = table.texts(field).ok().filter(|_| !is_named(table, field, NAMING_WORDS))?;
    prose_or_set(&Vec::from_iter(cells.iter().flatten()))
}

pub fn capacity(table: &Table, known: &[KnownColumn]) -> Option<KnownColumn> {
    let words = "capacity seats places quota openings vacancies headcount";
    let mut named = free_fields(table, known).filter(|&field| is_named(table, field, words));
    let field = named.find(|&field| table.numbers(field).is_ok())?;
    Some((field, Role::Capacity, "by its name, a number of seats"))
}

pub fn feature(table: &Table, field: Field) -> (Role, String) {
    let ignored = |why: &str| (Role::Ignored, why.to_owned());
    let values = match table.values(field, Declared::Nothing) {
        Ok(Some(values)) => values,
        Ok(None) => {
            return ignored(&format!("its type, {}, cannot be a feature", table.type_name(field)));
        }
        Err(problem) => return ignored(&format!("{problem}; then move it to `columns`")),
    };
    let present = (0..table.height()).filter(|&row| !values.is_missing(row)).count();
    let count = match &values {
        Values::Categories { names, .. } => names.len(),
        Values::Numbers(all) | Values::Dates(all) => {
            let finite = all.iter().filter(|x| x.is_finite());
            foldhash::HashSet::from_iter(finite.map(|x| x.to_bits())).len()
        }
        Values::Vectors { .. } | Values::Terms { .. } => present,
    };
    let is_naming = count as f64 > NAMING_SHARE * present as f64;
    let named = |words| is_named(table, field, words);
    let is_own_name = named("name") && named("first last full given family")
        || table.name(field).eq_ignore_ascii_case("name");
    let is_whole = |x: &f64| !x.is_finite() || x.fract() == 0.0;
    let terms = matches!(values, Values::Categories { .. }).then(|| term_kind(table, field));
    match values {
        _ if present == 0 => ignored("it is always missing"),
        _ if count == 1 && present == table.height() => ignored("it is constant"),
        _ if count > 2 && (is_own_name || named(PERSONAL_WORDS)) => {
            ignored("by its name, it identifies a person")
        }
        Values::Terms { .. } => (Role::Set, "lists of text".to_owned()),
        _ if terms == Some(Some(TermKind::Set)) => (Role::Set, "several values a cell".to_owned()),
        _ if terms == Some(Some(TermKind::Words)) => (Role::Text, "it reads like prose".to_owned()),
        Values::Categories { names, .. } if is_naming => ignored(why_unique(&names)),
        Values::Categories { .. } => (Role::Category, format!("text with {count} values")),
        Values::Numbers(all) if count > 2 && named(CODE_WORDS) && all.iter().all(is_whole) => {
            match is_naming {
                true => ignored("a code that seldom repeats, like an id"),
                false => (Role::Code, format!("{count} whole numbers, named like a code")),
            }
        }
        Values::Numbers(_) if count == 2 => (Role::Number, "it has two values".to_owned()),
        Values::Numbers(_) => (Role::Number, format!("{count} different numbers")),
        Values::Dates(_) => (Role::Date, "every value is a date or a time".to_owned()),
        Values::Vectors { width, .. } => (Role::Vector, format!("lists of {width} numbers")),
    }
}
