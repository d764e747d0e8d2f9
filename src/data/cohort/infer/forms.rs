//! The ways in which a table of preferences might name students or colleges.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use crate::cohort::preferences::{grid, ranks, wide};
use crate::cohort::reading::Choices;
use crate::input::text::ListReader;
use crate::input::{Field, Ids, NO_KEY, Table, folded, match_key};

/// The values of a column, or of several that are read as one.
pub type ValueSet = HashSet<u64>;

pub fn value_key(text: &str) -> u64 {
    match_key(text.trim_start_matches('0'))
}

fn values_of(ids: &Ids) -> ValueSet {
    let keys = (0..ids.len()).filter_map(|cell| ids.get(cell));
    keys.map(|key| value_key(&key)).filter(|&key| key != NO_KEY).collect()
}

pub fn distinct(table: &Table, field: Field) -> ValueSet {
    Ids::read(table, field).map(|ids| values_of(&ids)).unwrap_or_default()
}

pub enum KeyForm {
    Column,
    /// One row a student, with this value of `preferences.choices`.
    Lists(toml::Value),
    /// One row a student, with `pattern` as `preferences.options`.
    Grid {
        pattern: String,
        holds_ranks: bool,
    },
}

pub struct ForeignKey {
    pub fields: Vec<Field>,
    pub values: ValueSet,
    pub form: KeyForm,
}

/// The ways in which a table with one row a student might name colleges: columns of lists, families
/// of numbered columns, and grids.
pub fn one_row_forms(table: &Table, student: Field, colleges: &Table) -> Vec<ForeignKey> {
    let others = Vec::from_iter(table.data_fields().filter(|&field| field != student));
    let texts =
        Vec::from_iter(colleges.data_fields().filter_map(|field| colleges.texts(field).ok()));
    let names = Vec::from_iter(texts.iter().flatten().flatten());
    let (mut forms, reader) = (Vec::new(), ListReader::new(&names));
    for &field in &others {
        if let Ok((ids, _)) = Ids::of_lists(table, field, &reader)
            && (table.is_list(field) || ids.has_long_list())
        {
            let form = KeyForm::Lists(table.name(field).into());
            forms.push(ForeignKey { fields: vec![field], values: values_of(&ids), form });
        }
    }
    let numbered = |&x: &Field| Some((stem(table.name(x)), wide::place(table.name(x))?, x));
    let mut numbered: Vec<_> = others.iter().filter_map(numbered).collect();
    numbered.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
    for family in numbered.chunk_by(|a, b| a.0 == b.0).filter(|family| family.len() > 1) {
        let fields = Vec::from_iter(family.iter().map(|member| member.2));
        forms.push(of_places(table, &fields, Some(&family[0].0)));
    }
    if 2 * distinct(table, student).len() > table.height() {
        for fields in naming_columns(table, &others, colleges) {
            forms.extend((fields.len() > 1).then(|| of_places(table, &fields, None)));
        }
    }
    forms.extend(grids(table, &others, &names.into_iter().map(value_key).collect()));
    forms
}

/// Reads `fields` as the places on a list, in the order of their names or else of the table.
fn of_places(table: &Table, fields: &[Field], glob: Option<&str>) -> ForeignKey {
    let fields = wide::in_order(table, fields).unwrap_or_else(|_| fields.to_vec());
    // A glob also takes in a further choice that a later export brings.
    let matched = |glob: &str| wide::fields(table, &Choices::One(glob.to_owned()), wide::KEY);
    let glob = glob.filter(|glob| matched(glob).is_ok_and(|matched| matched == fields));
    let names = Vec::from_iter(fields.iter().map(|&field| table.name(field)));
    let values = fields.iter().flat_map(|&field| distinct(table, field)).collect();
    ForeignKey { form: KeyForm::Lists(glob.map_or(names.into(), Into::into)), values, fields }
}

/// The `fields` that hold the values of a column of the colleges, whatever they are called: one
/// group for each column that tells the colleges apart. Numbers match by chance, so a column of
/// numbers counts only if it is named like a choice.
fn naming_columns(table: &Table, fields: &[Field], colleges: &Table) -> Vec<Vec<Field>> {
    let is_choice = |field| {
        let name = table.name(field).to_lowercase();
        ["choice", "pref", "wish", "wunsch", "pick"].iter().any(|x| name.contains(x))
            || table.numbers(field).is_err()
    };
    let values =
        Vec::from_iter(fields.iter().filter(|&&x| is_choice(x)).map(|&x| (x, distinct(table, x))));
    let keys = colleges.data_fields().map(|field| distinct(colleges, field));
    let naming = |known: ValueSet| {
        let holds = |own: &&(Field, ValueSet)| 2 * own.1.intersection(&known).count() > own.1.len();
        values.iter().filter(holds).map(|own| own.0).collect()
    };
    keys.filter(|known| 2 * known.len() > colleges.height()).map(naming).collect()
}

/// `choice_*` for `choice_1`, and `*_choice` for `1st_choice` or `first_choice`.
fn stem(name: &str) -> String {
    let mut words = Vec::from_iter(folded(name).split('_').map(str::to_owned));
    if let Some(word) = words.iter_mut().rfind(|word| wide::place(word).is_some()) {
        let start = word.trim_end_matches(|c: char| c.is_ascii_digit());
        *word = format!("{}*", if start == word { "" } else { start });
    }
    words.join("_")
}

/// Columns of ranks whose names start alike, and end in one of the colleges' `known` values.
fn grids(table: &Table, fields: &[Field], known: &ValueSet) -> Vec<ForeignKey> {
    let mut starts = BTreeMap::<_, usize>::new();
    for name in fields.iter().map(|&field| table.name(field)) {
        let names_college =
            |at: usize| known.contains(&value_key(name[at..].trim_matches(['[', ']'])));
        let is_boundary = |at: usize| {
            !name[..at].ends_with(char::is_alphanumeric)
                || !name[..at].ends_with(char::is_numeric)
                    && name[at..].starts_with(|c: char| !c.is_alphabetic())
        };
        let starts_name =
            |&at: &usize| is_boundary(at) && !name[at..].starts_with(' ') && names_college(at);
        let of_college = name.char_indices().map(|x| x.0).find(starts_name);
        let of_question =
            name.rfind('_').map(|at| at + 1).filter(|_| !table.style.questions.is_empty());
        for at in BTreeSet::from_iter(of_college.into_iter().chain(of_question)) {
            *starts.entry(&name[..at]).or_default() += 1;
        }
    }
    let grid = |start: &str| {
        let pattern = format!("{start}*");
        let columns = grid::columns(table, &pattern).into_iter().filter(|x| fields.contains(&x.0));
        let named = columns.filter_map(|(field, names)| {
            let key = names.into_iter().map(value_key).find(|key| known.contains(key))?;
            ranks::plain(table, field).map(|_| (field, key))
        });
        let (fields, values): (Vec<_>, ValueSet) = named.unzip();
        let holds_ranks = grid::holds_ranks(table, &fields);
        let form = KeyForm::Grid { pattern, holds_ranks };
        (fields.len() > 1).then_some(ForeignKey { fields, values, form })
    };
    starts.into_iter().filter(|x| x.1 > 1 && !x.0.contains('*')).filter_map(|x| grid(x.0)).collect()
}
