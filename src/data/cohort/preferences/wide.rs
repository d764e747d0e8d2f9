//! Tables with one list a row: a column for each place on it, or one column that holds it whole.

use std::sync::LazyLock;

use regex::Regex;

use super::grid::holds_ranks;
use crate::cohort::joiner::Joiner;
use crate::cohort::links::Joined;
use crate::cohort::reading::Choices;
use crate::error::Result;
use crate::input::text::{ListReader, ordinal_word};
use crate::input::{Field, Ids, Table, folded};

pub const KEY: &str = "preferences.choices";

/// Matches a range of numbers in a glob, as in `choice_[1-12]`.
static RANGE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[([0-9]{1,4})-([0-9]{1,4})\]").expect("a fixed pattern"));

/// The links and, if any choices tie, the rank of each cell. Without ranks, a student's earlier
/// cell is the better choice.
pub fn join(
    table: &Table,
    choices: &Choices,
    joiner: &Joiner,
) -> Result<(Joined, Option<Vec<f64>>)> {
    let (mut ties, key, noun) = (Vec::new(), joiner.key("choices"), joiner.nouns()[1]);
    let cells = || match (choices, &fields(table, choices, &key)?[..]) {
        (Choices::One(name), &[field]) if table.is_list(field) || table.has(name) => {
            let reader = ListReader::new(&joiner.names());
            let cells;
            (cells, ties) = Ids::of_lists(table, field, &reader)?;
            match reader.ambiguous.get() {
                Some(name) => Err(table.fault(format!(
                    "column `{}`: `{name}` is one {noun}, and also a list of others; separate the \
                     names in a list by `;`",
                    table.name(field)
                ))),
                None => Ok(vec![cells]),
            }
        }
        (_, fields) => {
            let is_open = joiner.keys.by.is_none() && 2 * fields.len() >= joiner.members();
            if is_open && holds_ranks(table, fields) {
                return Err(table.fault(format!(
                    "the cells of `{key}` look like ranks; if each column is a {noun}, set `{}` in \
                     its place, and if the cells are ids, set `{} = \"id\"`",
                    joiner.key("options"),
                    joiner.key("by")
                )));
            }
            fields.iter().map(|&field| Ids::read(table, field)).collect()
        }
    };
    let joined = joiner.join_cells(table, cells)?;
    let ranks = ties.iter().scan(0.0, |rank, &is_tied| {
        *rank += f64::from(!is_tied);
        Some(*rank)
    });
    Ok((joined, (!ties.is_empty()).then(|| ranks.collect())))
}

/// The patterns that a glob stands for. A glob's own ranges are of single characters, so a range of
/// numbers becomes one pattern for each. A hyphen in any other range must not be folded into `_`.
fn patterns(glob: &str) -> Vec<glob::Pattern> {
    let globs = match RANGE.captures(glob).map(|x| [1, 2].map(|at| x[at].to_owned())) {
        Some([first, last]) => {
            let [from, to] = [&first, &last].map(|end| end.parse::<u32>().expect("four digits"));
            let number = |x| format!("{x:0width$}", width = first.len());
            (from..=to).map(|x| RANGE.replace(glob, number(x)).into_owned()).collect()
        }
        None => vec![glob.to_owned()],
    };
    let fold = |glob: &String| {
        let mut is_in_range = false;
        let each = folded(&glob.replace('-', "\0")).replace('\0', "-");
        String::from_iter(each.chars().map(|letter| {
            is_in_range = letter == '[' || is_in_range && letter != ']';
            if letter == '-' && !is_in_range { '_' } else { letter }
        }))
    };
    globs.iter().filter_map(|glob| glob::Pattern::new(&fold(glob)).ok()).collect()
}

/// The columns that the setting `key` names, best choice first.
pub fn fields(table: &Table, choices: &Choices, key: &str) -> Result<Vec<Field>> {
    let name = match choices {
        Choices::Many(names) => return names.iter().map(|name| table.find(name, key)).collect(),
        Choices::One(name) => name,
    };
    let exact = table.find(name, key);
    let is_glob = exact.is_err() && name.contains(['*', '?', '[']);
    let patterns = if is_glob { patterns(name) } else { Vec::new() };
    if patterns.is_empty() {
        return Ok(vec![exact?]);
    }
    let matches = |name: String| patterns.iter().any(|pattern| pattern.matches(&name));
    let matching = Vec::from_iter(table.data_fields().filter(|&x| matches(folded(table.name(x)))));
    match (in_order(table, &matching), matching.first()) {
        (_, None) => Err(table.misnamed(format!("no column matches `{name}`; check `{key}`"))),
        (Ok(fields), _) => Ok(fields),
        (Err(column), _) => Err(table.fault(format!(
            "`{name}` matches `{}`, whose name gives it no place of its own in a list; \
             name the columns in order in `{key}`",
            table.name(column)
        ))),
    }
}

/// Sorts columns by the numbers in their names, or by the ordinals where the numbers are alike, as
/// in `Top 5 [first]`. The error is a column that has no place of its own.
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
