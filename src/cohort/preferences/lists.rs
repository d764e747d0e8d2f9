//! From the table's links and their ranks to lists.

use super::meaning::Meaning;
use super::ranks::NOT_CHOSEN;
use super::{grid, ranks, wide};
use crate::cohort::choice::{Choice, Lists};
use crate::cohort::links::{Joined, Joiner, Link, Seen};
use crate::cohort::roles::{Repeats, Roles};
use crate::input::{MISSING, Table};
use crate::{error::Result, index::CollegeIndex};

/// A list's pairs grow with the square of its length.
const MAX_LIST_LENGTH: usize = 50_000;

/// The lists, and how many choices were dropped for an id with no profile.
pub fn read(table: &Table, joiner: &Joiner) -> Result<(Lists, usize)> {
    let roles = &joiner.roles.preferences;
    let (mut joined, ranks) = match (&roles.options, &roles.choices) {
        (Some(pattern), _) => grid::join(table, pattern, joiner).map(|x| (x.0, Some(x.1)))?,
        (_, Some(choices)) => wide::join(table, choices, joiner)?,
        (None, None) => long(table, joiner)?,
    };
    match (roles.is_long(), roles.repeats) {
        (true, Repeats::Last) => keep_last_pairs(&mut joined.links),
        (true, Repeats::Refuse) => {}
        (false, repeats) => keep_last_rows(table, &mut joined, repeats),
    }
    table.warn_of(joined.dropped, "choice(s) hold an id that has no profile, and are dropped");
    let given = ranks.as_ref().filter(|_| roles.choices.is_none());
    if let Some(ranks) = given {
        joined.links.retain(|link| ranks[link.cell as usize] != NOT_CHOSEN);
        warn_of_meaning(table, joiner, &joined.links, ranks);
    }
    let sign = if given.is_some() && roles.high_first { -1.0 } else { 1.0 };
    let rank = |link: &Link| match &ranks {
        _ if !roles.ranked => 0.0,
        Some(ranks) => sign * ranks[link.cell as usize] + 0.0,
        None => link.cell.into(),
    };
    let (mut ranked, mut seen) = (Vec::new(), Seen::default());
    let lists = joiner.by_student(&joined.links, |links, list| {
        ranked.clear();
        ranked.extend(links.iter().map(|link| (link.college, rank(link))));
        order(&mut ranked, |college| seen.is_first(links[0].student, college), list);
    });
    match lists.iter().map(<[_]>::len).max() {
        Some(longest) if longest > MAX_LIST_LENGTH => Err(table.fault(format!(
            "a list has {longest} colleges, past the limit of {MAX_LIST_LENGTH}; \
             check `preferences.student`, or export only the top of each list"
        ))),
        _ => Ok((lists, joined.dropped)),
    }
}

/// The columns of choices that the students' table has too, as when one file is both tables.
/// As features, they would give the answer away.
pub fn among_profiles<'a>(
    table: &'a Table,
    roles: &Roles,
    students: &Table,
) -> Vec<(&'static str, &'a str)> {
    let roles = &roles.preferences;
    let choices = roles.choices.iter().flat_map(|x| wide::fields(table, x)).flatten();
    let options =
        roles.options.iter().flat_map(|x| grid::columns(table, x)).map(|x| (grid::KEY, x.0));
    let named =
        choices.map(|field| (wide::KEY, field)).chain(options).map(|x| (x.0, table.name(x.1)));
    let id = students.find(&roles.student, "").ok();
    named.filter(|x| students.find(x.1, "").is_ok_and(|field| Some(field) != id)).collect()
}

/// A row for each choice, and the rows' ranks.
fn long(table: &Table, joiner: &Joiner) -> Result<(Joined, Option<Vec<f64>>)> {
    let roles = &joiner.roles.preferences;
    let read = || {
        let field = table.find(&roles.rank, "preferences.rank").map_err(|problem| {
            problem.advise("if the choices have no order, set `preferences.ranked = false`")
        })?;
        let mut ranks = ranks::read(table, field, roles)?;
        ranks::keep_order(table, field, &mut ranks).map(|()| (field, ranks))
    };
    // The ranks are read once the ids are gone, so that the two are never in memory together.
    let joined = joiner.join_rows(table, true);
    let ranks = roles.ranked.then(read).and_then(|ranks| table.diagnostics.keep(ranks));
    let joined = joined?;
    if let Some((field, ranks)) = &ranks {
        let rows = joined.links.iter().map(|link| link.cell as usize);
        let mut gaps: Vec<_> =
            rows.filter(|&row| ranks[row].is_nan()).map(|row| (row, "")).collect();
        gaps.sort_unstable();
        let advice =
            r#"fill it in, or if they are not choices, set `preferences.not_chosen = [""]`"#;
        table.note(*field, gaps, "have no rank", advice);
    }
    table.warn_of(joined.without_college, "row(s) name no college and are skipped");
    Ok((joined, ranks.map(|ranks| ranks.1)))
}

/// Of several rows for one student and one college.
fn keep_last_pairs(links: &mut Vec<Link>) {
    let mut seen = Seen::default();
    links.reverse();
    links.retain(|link| seen.is_first(link.student, link.college));
    links.reverse();
}

/// For a table with one row a student.
fn keep_last_rows(table: &Table, joined: &mut Joined, repeats: Repeats) {
    let mut last = foldhash::HashMap::default();
    let rows = joined.students.iter().enumerate().filter(|row| *row.1 != MISSING);
    let repeated = Vec::from_iter(
        rows.filter(|&(row, &student)| last.insert(student, row).is_some()).map(|x| (x.0, "")),
    );
    if repeats == Repeats::Refuse {
        let advice = r#"keep one row for each student, or set `preferences.repeats = "last"`"#;
        table.note(joined.keys[0], repeated, "repeat a student", advice);
    } else if !repeated.is_empty() {
        let rows = std::mem::take(&mut joined.cell_rows);
        joined.links.retain(|link| last[&link.student] == rows[link.cell as usize] as usize);
    }
}

fn warn_of_meaning(table: &Table, joiner: &Joiner, links: &[Link], ranks: &[f64]) {
    let roles = &joiner.roles.preferences;
    let students = || links.chunk_by(|a, b| a.student == b.student);
    let lists =
        students().map(|links| links.iter().map(|link| ranks[link.cell as usize]).collect());
    let is_settled = roles.least.is_some() || !roles.ranked;
    let column = roles.options.as_ref().unwrap_or(&roles.rank);
    if let Some(meaning) = Meaning::of(lists, column, roles.high_first).filter(|_| !is_settled) {
        let covers_all = 10 * links.len() >= 9 * students().count() * joiner.colleges();
        // A choice model's table has a row for all that a student was offered.
        let is_backwards = meaning == Meaning::Flags && !roles.high_first;
        let last = if is_backwards { ", with the chosen last" } else { "" };
        let so = match covers_all || is_backwards {
            true => format!(
                "; as it is, the lists cover nearly everything on offer{last}, and no model can \
                 beat chance"
            ),
            false => String::new(),
        };
        table.warn(format!("column `{column}` {}{so}", meaning.warning()));
    }
}

/// Ranks give order only: equal ranks tie, gaps close, a repeated college keeps its best rank.
fn order(
    ranked: &mut Vec<(CollegeIndex, f64)>,
    mut is_kept: impl FnMut(CollegeIndex) -> bool,
    list: &mut Vec<Choice>,
) {
    ranked.sort_unstable_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)));
    ranked.retain(|choice| is_kept(choice.0));
    for (place, tier) in (0..).zip(ranked.chunk_by(|a, b| a.1 == b.1)) {
        list.extend(tier.iter().map(|&(college, _)| Choice { college, place }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cohort::choice::{list_of, retain_choices};

    #[test]
    fn ranks_give_order_only() {
        let (mut list, mut seen) = (Vec::new(), Seen::default());
        let ranked = [(7, 30.0), (5, 40.0), (5, 10.0), (4, 30.0), (9, 31.0)];
        let mut ranked = ranked.map(|(college, rank)| (CollegeIndex(college), rank)).to_vec();
        order(&mut ranked, |college| seen.is_first(0, college), &mut list);
        assert_eq!(list, list_of([(5, 0), (4, 1), (7, 1), (9, 2)]));
        assert_eq!(retain_choices(&list, |x| x.0 != 5), list_of([(4, 0), (7, 0), (9, 1)]));
    }
}
