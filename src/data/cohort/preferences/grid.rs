//! A grid: a row for each member of one side, a column for each of the other, and ranks in the
//! cells.

use std::collections::BTreeSet;

use arrow::array::LargeStringArray;

use super::ranks;
use crate::cohort::joiner::Joiner;
use crate::cohort::links::Joined;
use crate::cohort::reading::{PreferenceRoles, UnknownIds};
use crate::error::Result;
use crate::input::text::NamePattern;
use crate::input::{Field, Ids, Table, folded};

pub const KEY: &str = "preferences.options";
const MAX_HINTS: usize = 10;

/// The columns that match, each with what it may call its college, the likeliest first.
pub fn columns<'t>(table: &'t Table, pattern: &str) -> Vec<(Field, Vec<&'t str>)> {
    let pattern = NamePattern::new(pattern);
    let questions =
        foldhash::HashMap::from_iter(table.style.questions.iter().map(|x| (&*x.0, &*x.1)));
    let named = |field| {
        let question = questions.get(table.name(field)).copied();
        let rest = pattern.rest(table.name(field)).or_else(|| pattern.rest(question?))?;
        let inner =
            rest.strip_prefix(['[', '(', '{']).and_then(|x| x.strip_suffix([']', ')', '}']));
        // Qualtrics numbers its columns, and names the college after the question and a dash.
        let endings =
            question.into_iter().flat_map(|x| x.match_indices(" - ").map(|(at, _)| &x[at + 3..]));
        Some((field, endings.chain(inner).chain([rest]).map(str::trim).collect()))
    };
    table.data_fields().filter_map(named).collect()
}

/// The links, and the rank of each of their cells.
pub fn join(table: &Table, pattern: &str, joiner: &Joiner) -> Result<(Joined, Vec<f64>)> {
    let (roles, noun, key) = (&joiner.keys, joiner.nouns()[1], joiner.key("options"));
    let keys = table.get_all([joiner.owner_column()].into_iter().chain(joiner.period));
    let mut all = columns(table, pattern);
    all.retain(|column| !keys.contains(&column.0));
    let (mut cells, mut all_ranks, width) = (Vec::new(), Vec::new(), all.len());
    let (mut unknown, mut ticks) = (0, BTreeSet::new());
    for (field, names) in all {
        let (column, ranks) = (table.name(field), ranks::of_column(table, field, joiner));
        let known = names.iter().find(|name| joiner.is_name(name));
        if known.is_none()
            && !ranks.as_ref().is_ok_and(|ranks| could_be_answers(names[0], ranks, width, roles))
        {
            table.warn(format!(
                "column `{column}` names no {noun} and holds no ranks, so it is skipped"
            ));
            continue;
        } else if known.is_none() && roles.unknown_ids == UnknownIds::Refuse {
            let drop_key = joiner.key("unknown_ids");
            let advice = format!(r#"correct it, narrow `{key}`, or set `{drop_key} = "drop"`"#);
            // Finding the nearest name takes a look at every college.
            unknown += 1;
            let hint =
                if unknown <= MAX_HINTS { joiner.hint(names[0]) + "; " } else { String::new() };
            let problem =
                format!("column `{column}`: `{}` names no {noun}; {hint}{advice}", names[0]);
            table.diagnostics.reject(table.fault(problem));
            continue;
        }
        let Some(ranks) = table.diagnostics.keep(ranks) else { continue };
        let is_answer = |rank: f64| rank.is_finite() || rank == ranks::UNDER_LEAST;
        let rows =
            Vec::from_iter((0..ranks.len() as u32).filter(|&x| is_answer(ranks[x as usize])));
        ticks.extend(ranks::likes(table, field, &ranks)?);
        all_ranks.extend(rows.iter().map(|&row| ranks[row as usize]));
        let name =
            LargeStringArray::from_iter_values(rows.iter().map(|_| known.unwrap_or(&names[0])));
        cells.push(Ids::of_texts(table, field, name, None, Some(rows))?);
    }
    table.diagnostics.keep(ranks::check_words(table, pattern, ticks, joiner));
    if width == 0 {
        return Err(table.misnamed(format!("no column matches `{pattern}`; check `{key}`")));
    }
    Ok((joiner.join_cells(table, || Ok(cells))?, all_ranks))
}

/// Whether a column that names no college may be a misspelt one. A form's own columns, such as the
/// number of a response, are not.
fn could_be_answers(name: &str, ranks: &[f64], columns: usize, roles: &PreferenceRoles) -> bool {
    let most = if roles.is_high_first() { 100 } else { columns };
    let given = || ranks.iter().filter(|rank| rank.is_finite());
    !["id", "total", "grand_total", "all"].contains(&&*folded(name))
        && given().any(|&rank| rank <= most as f64)
        && (roles.ranked || !["timestamp", "email", "name"].contains(&&*folded(name)))
}

/// Whether numbered columns are the colleges, with ranks in them, rather than the places of a list.
/// Each row then holds just the numbers from 1 up, and leaves gaps between them unless it ranks
/// all.
pub fn holds_ranks(table: &Table, fields: &[Field]) -> bool {
    const SAMPLE_ROWS: usize = 1000;
    let read = |&field: &Field| {
        let ranks = ranks::plain(table, field)?;
        Some(Vec::from_iter(ranks.into_iter().take(SAMPLE_ROWS)))
    };
    let Some(columns) = fields.iter().map(read).collect::<Option<Vec<_>>>().filter(|x| x.len() > 2)
    else {
        return false;
    };
    let (mut lists, mut counting, mut with_gaps) = (0, 0, 0);
    for row in 0..columns[0].len() {
        let cells = || columns.iter().map(|column| column[row]);
        let mut given = Vec::from_iter(cells().filter(|&rank| rank > 0.0));
        given.sort_unstable_by(f64::total_cmp);
        lists += usize::from(!given.is_empty());
        counting +=
            usize::from(!given.is_empty() && (1..).zip(&given).all(|(at, &x)| x <= f64::from(at)));
        with_gaps += usize::from(cells().take_while(|&rank| rank > 0.0).count() < given.len());
    }
    let name = table.name(fields[0]).to_lowercase();
    let words = ["choice", "pref", "wish", "pick", "place", "first", "1st"];
    let names_places = words.iter().any(|word| name.contains(word));
    lists > 0 && 10 * counting >= 9 * lists && (10 * with_gaps > lists || !names_places)
}
