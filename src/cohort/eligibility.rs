//! The table of open colleges, and the signs that a cohort needs a rule of eligibility.

use foldhash::HashSet;
use rayon::prelude::*;

use super::{choice::Lists, links::Joiner, periods::Period, profiles::Side};
use crate::input::{Field, Table, folded, match_key};
use crate::{error::Result, index::CollegeIndex, ragged::Ragged};

/// The colleges that the table opens to each student, in order.
pub(super) fn read(table: &Table, joiner: &Joiner) -> Result<Ragged<CollegeIndex>> {
    let joined = joiner.join(table)?;
    let mut links = joined.links;
    if let Some(name) = &joiner.roles.open {
        let field = table.find(name, "eligibility.open")?;
        let flags = table.numbers(field)?;
        let gaps = links.iter().filter(|link| flags[link.cell as usize].is_nan());
        table.check(
            field,
            gaps.map(|link| (link.cell as usize, "")),
            "are empty",
            "give true or false",
        )?;
        links.retain(|link| flags[link.cell as usize] != 0.0);
    } else {
        for field in
            table.data_fields().filter(|x| !joined.keys.contains(x) && has_two_values(table, *x))
        {
            table.warn(format!(
                "column `{}` is not used, so every row opens its pair; if it says which are \
                 open, name it in `eligibility.open`",
                table.name(field)
            ));
        }
    }
    links.par_sort_unstable();
    links.dedup_by_key(|link| (link.student, link.college));
    Ok(joiner.by_student(&links, |links, out| out.extend(links.iter().map(|link| link.college))))
}

fn has_two_values(table: &Table, field: Field) -> bool {
    let (Ok(texts), mut seen) = (table.texts(field), HashSet::default()) else { return false };
    texts.iter().flatten().filter(|text| seen.insert(*text)).take(3).count() == 2
}

/// A column of the preferences that says, by its name and its values, which pairs were on offer.
pub(super) fn availability(table: &Table) -> Option<Field> {
    let names =
        ["av", "avail", "available", "availability", "eligible", "eligibility", "open", "offered"];
    let is_flag = |field| {
        table
            .numbers(field)
            .is_ok_and(|all| all.contains(&0.0) && all.iter().all(|x| [0.0, 1.0].contains(x)))
    };
    let is_named = |field| names.contains(&folded(table.name(field)).trim_start_matches("is_"));
    table.data_fields().find(|&field| is_named(field) && is_flag(field))
}

/// Whether the two sides are the same people. Ids that count from 1 are equal by chance too, so
/// either the tables have the same columns, or there are so many choices that some student would
/// have chosen the college with their own id.
pub(super) fn is_one_pool(
    tables: [&Table; 2],
    ids: [&HashSet<u64>; 2],
    choices: usize,
    own_choices: usize,
) -> bool {
    let [ours, theirs] =
        tables.map(|table| Vec::from_iter(table.data_fields().map(|x| folded(table.name(x)))));
    10 * ids[0].intersection(ids[1]).count() >= 9 * ids[0].len().max(ids[1].len())
        && own_choices == 0
        && (ours == theirs || choices >= 5 * ids[1].len())
}

/// For a cohort that has no table of eligibility.
pub(super) fn warn_of_rules(
    preferences: &Table,
    sides: [Side; 2],
    joiner: &Joiner,
    period: &Period,
    lists: &Lists,
) {
    if let Some(field) = availability(preferences) {
        preferences.warn(format!(
            "column `{}` is not used; if it says which pairs are open, give this table as \
             `eligibility.table`, \
             and name the column in `eligibility.open`",
            preferences.name(field)
        ));
    }
    if !joiner.roles.different.is_empty() || period.students.len() > 2 * period.colleges.len() {
        return;
    }
    let keys = |side: usize, rows: &[u32]| {
        Vec::from_iter(rows.iter().map(|&row| match_key(sides[side].profiles.ids.key(row))))
    };
    let (students, colleges) = (keys(0, &period.students), keys(1, &period.colleges));
    let lists = || {
        period
            .students
            .iter()
            .zip(&students)
            .flat_map(|(&row, id)| lists[row as usize].iter().map(move |x| (id, x)))
    };
    let own = lists().filter(|(id, choice)| colleges[choice.college] == **id).count();
    let ids = [&students, &colleges].map(|ids| HashSet::from_iter(ids.iter().copied()));
    if is_one_pool(sides.map(|side| side.table), ids.each_ref(), lists().count(), own) {
        let [ours, theirs] = sides.map(|side| &side.profiles.id_name);
        preferences.warn(format!(
            "the students and the colleges seem to be the same people, who may then be \
             recommended to themselves; \
             set `eligibility.different = [[{ours:?}, {theirs:?}]]`"
        ));
    }
}
