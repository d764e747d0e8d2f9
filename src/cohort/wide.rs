//! Preferences with one row a student: a column for each choice, or one column of lists.

use super::links::{CollegeCells, Joined, Joiner};
use super::roles::{Choices, Roles};
use crate::error::Result;
use crate::input::{Field, Ids, MISSING, Table, folded};

const KEY: &str = "preferences.choices";

/// Among one student's links, the earlier cell is the better choice.
pub(super) fn join(table: &Table, choices: &Choices, joiner: &Joiner) -> Result<Joined> {
    let column = |&field: &Field| Ok(CollegeCells { ids: Ids::read(table, field)?, rows: None });
    let cells = || match (choices, &fields(table, choices)?[..]) {
        (Choices::One(name), &[field]) if table.is_list(field) || !is_glob(name) => {
            Ok(vec![of_lists(table, field)?])
        }
        (_, fields) => fields.iter().map(column).collect(),
    };
    let joined = joiner.join_cells(table, cells)?;
    let mut seen = foldhash::HashSet::default();
    let rows = joined.students.iter().enumerate();
    let repeats = rows.filter(|&(_, &student)| student != MISSING && !seen.insert(student));
    let advice = format!("with `{KEY}`, keep one row for each student");
    table.note(joined.keys[0], repeats.map(|(row, _)| (row, "")), "repeat a student", &advice);
    Ok(joined)
}

/// The columns of choices that the students' table has too, as when one file is both tables.
/// As features, they would give the answer away.
pub(super) fn among_profiles<'a>(
    table: &'a Table,
    roles: &Roles,
    students: &Table,
) -> Vec<(&'static str, &'a str)> {
    let choices = roles.preferences.choices.iter().flat_map(|x| fields(table, x)).flatten();
    let names = choices.map(|field| table.name(field));
    names.filter(|name| students.find(name, "").is_ok()).map(|name| (KEY, name)).collect()
}

fn is_glob(name: &str) -> bool {
    name.contains(['*', '?', '['])
}

/// The columns, best choice first.
pub(super) fn fields(table: &Table, choices: &Choices) -> Result<Vec<Field>> {
    let name = match choices {
        Choices::Many(names) => return names.iter().map(|name| table.find(name, KEY)).collect(),
        Choices::One(name) => name,
    };
    let exact = table.find(name, KEY);
    let pattern =
        glob::Pattern::new(&folded(name)).ok().filter(|_| exact.is_err() && is_glob(name));
    let Some(pattern) = pattern else { return Ok(vec![exact?]) };
    let matching = table.data_fields().filter(|&field| pattern.matches(&folded(table.name(field))));
    let mut numbered: Vec<_> = matching.map(|field| (place(table.name(field)), field)).collect();
    numbered.sort_by_key(|column| column.0);
    let unclear = numbered.windows(2).find(|pair| pair[0].0.is_none() || pair[0].0 == pair[1].0);
    match unclear.map(|pair| table.name(pair[0].1)) {
        Some(column) => Err(table.fault(format!(
            "`{name}` matches `{column}`, whose name gives it no place of its own in a list; \
             name the columns in order in `{KEY}`"
        ))),
        None if numbered.is_empty() => {
            Err(table.fault(format!("no column matches `{name}`; check `{KEY}`")))
        }
        None => Ok(numbered.into_iter().map(|column| column.1).collect()),
    }
}

/// The last number in a column's name, or else its ordinal: `choice_10` comes after `choice_2`.
pub(super) fn place(name: &str) -> Option<u64> {
    let ordinals = "first second third fourth fifth sixth seventh eighth ninth tenth".split(' ');
    let number = name.rsplit(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok());
    number.or_else(|| (1..).zip(ordinals).find(|x| name.to_lowercase().contains(x.1)).map(|x| x.0))
}

pub(super) fn of_lists(table: &Table, field: Field) -> Result<CollegeCells> {
    let (cells, lengths) = table.id_lists(field)?;
    let rows: Vec<_> =
        (0..).zip(lengths).flat_map(|(row, length)| std::iter::repeat_n(row, length)).collect();
    let ids = Ids::of_cells(table, field, cells, |cell| rows[cell] as usize)?;
    Ok(CollegeCells { ids, rows: Some(rows) })
}
