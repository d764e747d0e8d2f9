//! The table of open colleges, and the signs that a cohort needs a rule of eligibility.

use foldhash::HashSet;
use rayon::prelude::*;

use super::joiner::Joiner;
use super::links::Link;
use super::{choice::Lists, periods::Period, profiles::Side, roles::OpenPairs};
use super::{preferences::ranked::RankedPairs, reading::PreferenceRoles};
use crate::input::{Field, Table, coded, folded, match_key, whole_number};
use crate::{error::Result, features::are_truth_values, index::CollegeIndex, ragged::Ragged};

/// What a column that says which pairs are open may be called, with or without `is_` before it.
const OPEN_NAMES: [&str; 8] =
    ["av", "avail", "available", "availability", "eligible", "eligibility", "open", "offered"];
/// The names in [`OPEN_NAMES`] that may also record what became of a choice.
const OUTCOME_NAMES: [&str; 2] = ["open", "offered"];

/// The colleges that the table opens to each student, in order.
pub(super) fn read(table: &Table, joiner: &Joiner) -> Result<Ragged<CollegeIndex>> {
    let mut joiner = joiner.with_keys("eligibility.table", &joiner.roles.eligibility_keys);
    joiner.keys.ranked = false;
    let is_long = joiner.keys.is_long();
    let joined =
        if is_long { joiner.join(table)? } else { RankedPairs::read(table, &joiner)?.joined };
    let mut links = joined.links;
    links.par_sort_unstable();
    match &joiner.roles.open {
        Some(OpenPairs::Column(name)) => keep_open(table, name, &mut links)?,
        Some(OpenPairs::All(_)) => {}
        None if !is_long => {}
        None => {
            let rank = table.get(&joiner.roles.preferences.rank);
            let mut unused = table.data_fields().filter(|x| !joined.keys.contains(x));
            if let Some(field) = unused.find(|&x| Some(x) != rank && may_close(table, x, &links)) {
                return Err(table.fault(format!(
                    "column `{0}` is not used, but may say which pairs are open; set \
                     `eligibility.open = \"{0}\"`, or `eligibility.open = true` if every row opens its pair",
                    table.name(field)
                )));
            }
        }
    }
    links.dedup_by_key(|link| (link.student, link.college));
    Ok(joiner.by_student(&links, |links, out| out.extend(links.iter().map(|link| link.college))))
}

/// Drops the `links`, which are in order, that the column `name` closes.
fn keep_open(table: &Table, name: &str, links: &mut Vec<Link>) -> Result<()> {
    let field = table.find(name, "eligibility.open")?;
    let flags = table.numbers(field)?;
    let flag = |link: &Link| flags[link.cell as usize];
    let cell = |link: &Link| (link.cell as usize, flag(link).to_string());
    let gaps = links.iter().filter(|link| flag(link).is_nan()).map(|x| (x.cell as usize, ""));
    table.check(field, gaps, "are empty", "give true or false")?;
    // Surveys code yes and no as 1 and 2, or as 1 and -1, and either would open every pair.
    let is_one_or_two = links.iter().all(|link| [1.0, 2.0].contains(&flag(link)));
    let coded = links.iter().filter(|x| flag(x) < 0.0 || is_one_or_two && flag(x) == 2.0);
    table.check(field, coded.map(cell), "hold a code", "give true or false, or 1 or 0")?;
    let disagree = links.windows(2).filter(|two| {
        (two[0].student, two[0].college) == (two[1].student, two[1].college)
            && (flag(&two[0]) == 0.0) != (flag(&two[1]) == 0.0)
    });
    let problem = "contradict another row of the same pair";
    table.check(field, disagree.map(|two| cell(&two[1])), problem, "keep one row for each pair")?;
    links.retain(|link| flag(link) != 0.0);
    Ok(())
}

/// Whether a column's whole name, less any `is_` before it, is one of `names`.
fn is_called(table: &Table, field: Field, names: &[&str]) -> bool {
    names.contains(&folded(table.name(field)).trim_start_matches("is_"))
}

/// Whether a column of the table of eligibility may close some of its `links`.
fn may_close(table: &Table, field: Field, links: &[Link]) -> bool {
    let Ok(cells) = table.texts(field) else { return false };
    let (codes, values) = coded(&cells);
    let code = |link: &Link| codes[link.cell as usize];
    // An empty cell counts as a value here, since a tick may stand beside it.
    let mut seen = HashSet::default();
    let distinct = links.iter().filter(|link| seen.insert(code(link))).take(4).count();
    let varies_within = |owner: fn(&Link) -> u32| {
        let mut first = foldhash::HashMap::default();
        links.iter().any(|link| *first.entry(owner(link)).or_insert(code(link)) != code(link))
    };
    let is_flag = are_truth_values(values.iter().map(String::as_str));
    match distinct {
        ..2 => false,
        _ if is_flag || is_called(table, field, &OPEN_NAMES) => true,
        // A column that follows the student alone, or the college alone, describes that side.
        _ => values.len() <= 2 && varies_within(|x| x.student) && varies_within(|x| x.college.0),
    }
}

/// The columns that no key names but that may say which pairs are open, in one part of the
/// preferences or of the table of eligibility. A cluster's shards need them, in order to refuse the
/// input as one machine does.
pub(super) fn suspect_fields(
    table: &Table,
    keys: &PreferenceRoles,
    is_eligibility: bool,
) -> Vec<Field> {
    let codes = |name| Some(coded(&table.texts(table.get(name)?).ok()?).0);
    let links = || {
        let colleges = codes(&keys.college)?.into_iter().map(CollegeIndex);
        let pairs = codes(&keys.student)?.into_iter().zip(colleges).zip(0..);
        let links = pairs.map(|((student, college), cell)| Link { student, college, cell });
        Some(Vec::from_iter(links))
    };
    let links = is_eligibility.then(links).flatten();
    // A flag may have one value in this part, and the other in the next.
    let is_flag = |field| {
        table.texts(field).is_ok_and(|x| are_truth_values(coded(&x).1.iter().map(String::as_str)))
    };
    let closes =
        |field| links.as_ref().is_some_and(|x| is_flag(field) || may_close(table, field, x));
    table.data_fields().filter(|&x| is_called(table, x, &OPEN_NAMES) || closes(x)).collect()
}

/// A column of the preferences that says, by its name and its values, which pairs were on offer.
pub(super) fn availability(table: &Table) -> Option<Field> {
    let are_flags =
        |all: Vec<f64>| all.contains(&0.0) && all.iter().all(|x| [0.0, 1.0].contains(x));
    let is_flag = |field| table.numbers(field).is_ok_and(are_flags);
    table.data_fields().find(|&field| is_called(table, field, &OPEN_NAMES) && is_flag(field))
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

/// Whether more than equal ids show that the two sides are the same people: they are one table,
/// their ids do not just count the rows, or a column agrees for each id.
fn are_surely_one_pool(sides: [Side; 2], rows: [&[u32]; 2]) -> bool {
    let [ours, theirs] = sides;
    let id = |side: Side, row: u32| match_key(side.profiles.ids.key(row));
    let is_count = |&row: &u32| {
        whole_number(ours.profiles.ids.key(row)).is_some_and(|id| id <= 2 * rows[0].len() as i128)
    };
    let other_rows = foldhash::HashMap::from_iter(rows[1].iter().map(|&x| (id(theirs, x), x)));
    let agrees = |field: Field| {
        let other = theirs.table.get(ours.table.name(field))?;
        let (a, b) = (ours.table.texts(field).ok()?, theirs.table.texts(other).ok()?);
        let cells = rows[0].iter().filter_map(|&row| {
            Some((a.value(row as usize), b.value(*other_rows.get(&id(ours, row))? as usize)))
        });
        let cells = HashSet::from_iter(cells);
        Some(cells.len() > 1 && cells.iter().all(|(a, b)| a == b))
    };
    let mut columns = ours.table.data_fields().filter(|&field| field != ours.profiles.ids.field);
    ours.table.origin.name == theirs.table.origin.name
        && ours.table.style.sheet == theirs.table.style.sheet
        || !rows[0].iter().any(is_count)
        || columns.any(|field| agrees(field) == Some(true))
}

/// Notes the signs that a cohort with no table of eligibility needs a rule of eligibility.
pub(super) fn check_rules(
    preferences: &Table,
    sides: [Side; 2],
    joiner: &Joiner,
    period: &Period,
    lists: &Lists,
) {
    if joiner.roles.open.is_some() {
        return;
    }
    let tell = |is_sure: bool, problem: String| {
        let problem = format!("{problem}, or `eligibility.open = true` if every pair is open");
        match is_sure {
            true => preferences.diagnostics.reject(preferences.fault(problem)),
            false => preferences.warn(problem),
        }
    };
    if let Some(field) = availability(preferences) {
        let name = preferences.name(field);
        let flagged = preferences.numbers(field).unwrap_or_default().iter().sum::<f64>();
        // Where choices outnumber the flagged rows, the flag is what became of each choice.
        let is_outcome =
            is_called(preferences, field, &OUTCOME_NAMES) && lists.items().len() as f64 > flagged;
        let problem = format!(
            "column `{name}` is not used, but may say which pairs are open; give this table as \
             `eligibility.table` too, and set `eligibility.open = \"{name}\"`"
        );
        tell(!is_outcome, problem);
    }
    if !joiner.roles.different.is_empty() || period.students.len() > 2 * period.colleges.len() {
        return;
    }
    let keys = |side: usize, rows: &[u32]| {
        Vec::from_iter(rows.iter().map(|&row| match_key(sides[side].profiles.ids.key(row))))
    };
    let (students, colleges) = (keys(0, &period.students), keys(1, &period.colleges));
    let lists = period.students.iter().map(|&row| &lists[row as usize]);
    let choices = lists.zip(&students).flat_map(|(list, id)| list.iter().map(move |x| (id, x)));
    let own = choices.clone().filter(|(id, choice)| colleges[choice.college] == **id).count();
    let ids = [&students, &colleges].map(|ids| HashSet::from_iter(ids.iter().copied()));
    if is_one_pool(sides.map(|side| side.table), ids.each_ref(), choices.count(), own) {
        let [ours, theirs] = sides.map(|side| &side.profiles.id_name);
        let problem = format!(
            "the students and the colleges seem to be the same people, who would be recommended to \
             themselves; set `eligibility.different = [[{ours:?}, {theirs:?}]]`"
        );
        tell(are_surely_one_pool(sides, [&period.students, &period.colleges]), problem);
    }
}
