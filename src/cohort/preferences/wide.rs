//! Preferences with one row a student: a column for each choice, or one column of lists.

use super::grid::holds_ranks;
use crate::cohort::links::{CollegeCells, Joined, Joiner};
use crate::cohort::roles::Choices;
use crate::error::Result;
use crate::input::text::{ListReader, ordinal_word};
use crate::input::{Field, Ids, Table, folded};

pub const KEY: &str = "preferences.choices";

/// The links, and where any tie, the rank of each of their cells. Otherwise, among one student's
/// links, the earlier cell is the better choice.
pub fn join(
    table: &Table,
    choices: &Choices,
    joiner: &Joiner,
) -> Result<(Joined, Option<Vec<f64>>)> {
    let mut ties = Vec::new();
    let cells = || match (choices, &fields(table, choices)?[..]) {
        (Choices::One(name), &[field]) if table.is_list(field) || table.find(name, "").is_ok() => {
            let (cells, reader);
            reader = ListReader::new(&joiner.college_names());
            (cells, ties) = of_lists(table, field, &reader)?;
            if let Some(name) = reader.ambiguous.get() {
                table.warn(format!(
                    "`{name}` is one college, and also a list of others, as \
                 which it is read; separate the choices by `;`"
                ));
            }
            Ok(vec![cells])
        }
        (_, fields) => {
            if 2 * fields.len() >= joiner.colleges() && holds_ranks(table, fields) {
                table.warn(format!(
                    "the cells of `{KEY}` look like ranks, and are read as college ids; if each \
                     column is a college, set `preferences.options` in its place"
                ));
            }
            fields.iter().map(|&field| CollegeCells::of_column(table, field, true)).collect()
        }
    };
    let joined = joiner.join_cells(table, cells)?;
    let ranks = ties.iter().scan(0.0, |rank, &is_tied| {
        *rank += f64::from(!is_tied);
        Some(*rank)
    });
    Ok((joined, (!ties.is_empty()).then(|| ranks.collect())))
}

fn is_glob(name: &str) -> bool {
    name.contains(['*', '?', '['])
}

/// The columns, best choice first.
pub fn fields(table: &Table, choices: &Choices) -> Result<Vec<Field>> {
    let name = match choices {
        Choices::Many(names) => return names.iter().map(|name| table.find(name, KEY)).collect(),
        Choices::One(name) => name,
    };
    let exact = table.find(name, KEY);
    let pattern =
        glob::Pattern::new(&folded(name)).ok().filter(|_| exact.is_err() && is_glob(name));
    let Some(pattern) = pattern else { return Ok(vec![exact?]) };
    let matching = table.data_fields().filter(|&field| pattern.matches(&folded(table.name(field))));
    let matching = Vec::from_iter(matching);
    match (in_order(table, &matching), matching.first()) {
        (_, None) => Err(table.misnamed(format!("no column matches `{name}`; check `{KEY}`"))),
        (Ok(fields), _) => Ok(fields),
        (Err(column), _) => Err(table.fault(format!(
            "`{name}` matches `{}`, whose name gives it no place of its own in a list; \
             name the columns in order in `{KEY}`",
            table.name(column)
        ))),
    }
}

/// By the numbers in their names, or by the ordinals where those are alike, as in `Top 5 [first]`.
/// The error is a column that has no place of its own.
pub fn in_order(table: &Table, fields: &[Field]) -> Result<Vec<Field>, Field> {
    let by = |place: fn(&str) -> Option<u64>| {
        let mut numbered =
            Vec::from_iter(fields.iter().map(|&field| (place(table.name(field)), field)));
        numbered.sort();
        match numbered.windows(2).find(|pair| pair[0].0.is_none() || pair[0].0 == pair[1].0) {
            Some(pair) => Err(pair[0].1),
            None => Ok(numbered.into_iter().map(|column| column.1).collect()),
        }
    };
    by(place).or_else(|unclear| by(ordinal_word).or(Err(unclear)))
}

/// The last number in a column's name, or else its ordinal: `choice_10` comes after `choice_2`.
pub fn place(name: &str) -> Option<u64> {
    let number = name.rsplit(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok());
    number.or_else(|| ordinal_word(name))
}

/// The cells, and if any tie, whether each ties with the one before.
pub fn of_lists(
    table: &Table,
    field: Field,
    reader: &ListReader,
) -> Result<(CollegeCells, Vec<bool>)> {
    let (cells, lengths, ties) = table.id_lists(field, reader)?;
    let rows: Vec<_> =
        (0..).zip(lengths).flat_map(|(row, length)| std::iter::repeat_n(row, length)).collect();
    let ids = Ids::of_cells(table, field, cells, |cell| rows[cell] as usize)?;
    Ok((CollegeCells { ids, rows: Some(rows), are_choices: true }, ties))
}
