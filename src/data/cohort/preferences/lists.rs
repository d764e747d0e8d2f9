//! Turns the ranked pairs of the preferences into each student's list.

use super::{grid, ranked::RankedPairs, wide};
use crate::cohort::choice::{Choice, Declined, Lists};
use crate::cohort::joiner::Joiner;
use crate::cohort::links::{Dropped, Named};
use crate::{cohort::roles::Roles, error::Result, index::CollegeIndex, input::Table};

/// A list's pairs grow with the square of its length.
const MAX_LIST_LENGTH: usize = 50_000;

/// Each student's list; the colleges that each has declined, if `least` is set; and the dropped
/// choices, whose students are in order.
pub fn read(table: &Table, joiner: &Joiner) -> Result<(Lists, Option<Declined>, Dropped)> {
    let pairs = RankedPairs::read(table, joiner)?;
    let (mut ranked, mut seen) = (Vec::new(), Named::default());
    let lists = joiner.by_student(&pairs.joined.links, |links, list| {
        ranked.clear();
        ranked.extend(links.iter().map(|link| (link.college, pairs.rank(link))));
        order(&mut ranked, |college| seen.is_first(links[0].student, college), list);
    });
    let declined = joiner.keys.least.map(|_| {
        joiner.by_student(&pairs.declined, |links, declined| {
            // Of a college's several ranks the best counts, so one that is on the list is chosen.
            let list = links.first().map_or(&[][..], |link| &lists[link.student as usize]);
            let chosen = foldhash::HashSet::from_iter(list.iter().map(|choice| choice.college));
            declined.extend(links.iter().map(|x| x.college).filter(|x| !chosen.contains(x)));
            declined.sort_unstable();
            declined.dedup();
        })
    });
    let mut dropped = pairs.joined.dropped;
    dropped.students.sort_unstable();
    match lists.iter().map(<[_]>::len).max() {
        Some(longest) if longest > MAX_LIST_LENGTH => Err(table.fault(format!(
            "a list has {longest} colleges, past the limit of {MAX_LIST_LENGTH}; \
             check `preferences.student`, or export only the top of each list"
        ))),
        _ => Ok((lists, declined, dropped)),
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
    let choices = roles.choices.iter().flat_map(|x| wide::fields(table, x, wide::KEY)).flatten();
    let options =
        roles.options.iter().flat_map(|x| grid::columns(table, x)).map(|x| (grid::KEY, x.0));
    let named =
        choices.map(|field| (wide::KEY, field)).chain(options).map(|x| (x.0, table.name(x.1)));
    let id = students.get(&roles.student);
    named.filter(|x| students.get(x.1).is_some_and(|field| Some(field) != id)).collect()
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
    use crate::{cohort::choice::retain_choices, testing::list_of};

    #[test]
    fn ranks_give_order_only() {
        let (mut list, mut seen) = (Vec::new(), Named::default());
        let ranked = [(7, 30.0), (5, 40.0), (5, 10.0), (4, 30.0), (9, 31.0)];
        let mut ranked = ranked.map(|(college, rank)| (CollegeIndex(college), rank)).to_vec();
        order(&mut ranked, |college| seen.is_first(0, college), &mut list);
        assert_eq!(list, list_of([(5, 0), (4, 1), (7, 1), (9, 2)]));
        assert_eq!(retain_choices(&list, |x| x.0 != 5), list_of([(4, 0), (7, 0), (9, 1)]));
    }
}
