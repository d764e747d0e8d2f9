//! The preferences table, as one ordered list a student.

use super::choice::{Choice, Lists};
use super::links::{Joined, Joiner, Link, Seen};
use super::wide;
use crate::{error::Result, index::CollegeIndex, input::Table};

/// A list's pairs grow with the square of its length.
const MAX_LIST_LENGTH: usize = 50_000;

/// The lists, and how many choices were dropped for an id with no profile.
pub(super) fn read(table: &Table, joiner: &Joiner) -> Result<(Lists, usize)> {
    let (joined, ranks) = match &joiner.roles.preferences.choices {
        Some(choices) => (wide::join(table, choices, joiner)?, None),
        None => long(table, joiner)?,
    };
    table.warn_of(joined.dropped, "choice(s) hold an id that has no profile, and are dropped");
    let sign = if ranks.is_some() && joiner.roles.preferences.high_first { -1.0 } else { 1.0 };
    let rank =
        |link: &Link| ranks.as_ref().map_or(link.cell.into(), |ranks| ranks[link.cell as usize]);
    let (mut ranked, mut seen) = (Vec::new(), Seen::default());
    let lists = joiner.by_student(&joined.links, |links, list| {
        ranked.clear();
        ranked.extend(links.iter().map(|link| (link.college, sign * rank(link) + 0.0)));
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

/// A row for each choice, and the rows' ranks.
fn long(table: &Table, joiner: &Joiner) -> Result<(Joined, Option<Vec<f64>>)> {
    let field = table.find(&joiner.roles.preferences.rank, "preferences.rank");
    let ranks = table.diagnostics.keep(field.and_then(|field| Ok((field, table.numbers(field)?))));
    let joined = joiner.join(table)?;
    if let Some((field, ranks)) = &ranks {
        let rows = joined.links.iter().map(|link| link.cell as usize);
        let mut gaps: Vec<_> =
            rows.filter(|&row| !ranks[row].is_finite()).map(|row| (row, "")).collect();
        gaps.sort_unstable();
        table.note(*field, gaps, "have no rank", "fill it in or drop the row");
    }
    table.warn_of(joined.without_college, "row(s) name no college and are skipped");
    Ok((joined, ranks.map(|ranks| ranks.1)))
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
