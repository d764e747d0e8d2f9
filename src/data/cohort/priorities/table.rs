//! Finds the layout of a table of priorities, and turns its ranks into scores.

use super::order_column;
use crate::cohort::joiner::Joiner;
use crate::cohort::links::Named;
use crate::cohort::preferences::ranked::RankedPairs;
use crate::cohort::reading::Choices;
use crate::cohort::{choice::Lists, roles::PriorityRoles, scores, scores::GivenScores};
use crate::error::Result;
use crate::input::{Field, Ids, Table, text::ListReader};

/// This many cells are sampled to tell whether a column holds lists of students.
const SAMPLE_CELLS: usize = 100;

/// Each of the latest period's students' scores: a score itself, or minus a rank. `lists` are the
/// students' own, by which a column of their ranks is told from the colleges'.
pub fn read(
    table: &Table,
    joiner: &Joiner,
    roles: &PriorityRoles,
    lists: &Lists,
) -> Result<GivenScores> {
    let mut joiner = scores::joiner_of(table, joiner, &roles.key, &roles.keys);
    let has_students = table.has(&joiner.keys.student);
    let may_be_lists =
        joiner.keys.is_long() && roles.keys.student.is_none() && roles.keys.rank.is_none();
    if may_be_lists && !has_students && table.has(&joiner.keys.college) {
        joiner.is_by_college = true;
        joiner.keys.choices = Some(Choices::One(column_of_lists(table, &joiner)?));
    }
    if joiner.keys.is_long() {
        let advice =
            format!("if each college has a column of its own, set `{}`", joiner.key("options"));
        table.find(&joiner.keys.college, &joiner.key("college")).map_err(|x| x.advise(&advice))?;
    }
    joiner.is_by_college =
        joiner.keys.choices.is_some() || joiner.keys.options.is_some() && !has_students;
    let pairs = if joiner.keys.is_long() && joiner.keys.ranked && roles.keys.rank.is_none() {
        let joined = joiner.join(table)?;
        let (field, is_score) = order_column::choose(table, &joiner, &joined, lists)?;
        joiner.keys.rank = table.name(field).to_owned();
        joiner.keys.high_first.get_or_insert(is_score);
        RankedPairs::of_rows(table, &joiner, Ok(joined))?
    } else {
        RankedPairs::read(table, &joiner)?
    };

    // The earlier periods' rows serve to replay those. Lists are numbered by college, in one period.
    let is_kept = |student| joiner.keys.choices.is_none() || joiner.is_latest(student);
    let kept = pairs.joined.links.iter().filter(|link| is_kept(link.student));
    let mut ranked = Vec::from_iter(kept.map(|link| (*link, pairs.rank(link))));
    if !ranked.iter().any(|pair| joiner.is_latest(pair.0.student)) {
        let when = joiner.period.map_or("", |_| " of the last period");
        return Err(table.fault(format!("it ranks no student{when}; check the export")));
    }
    if joiner.keys.choices.is_some() {
        // The ranks of lists run on from one row to the next, and each college's should count from
        // 1.
        ranked.sort_by(|a, b| a.0.college.cmp(&b.0.college).then(a.1.total_cmp(&b.1)));
        for list in ranked.chunk_by_mut(|a, b| a.0.college == b.0.college) {
            for (tie, place) in list.chunk_by_mut(|a, b| a.1 == b.1).zip(1u32..) {
                tie.iter_mut().for_each(|pair| pair.1 = place.into());
            }
        }
        ranked.sort_by_key(|pair| pair.0.student);
    }
    let (links, ranks): (Vec<_>, Vec<_>) = ranked.into_iter().unzip();
    let (mut ranks, mut seen) = (ranks.into_iter(), Named::default());
    Ok(joiner.by_student(&links, |links, scores| {
        // A student who is named twice on a list keeps the better place, which comes first.
        let first =
            links.iter().zip(&mut ranks).filter(|x| seen.is_first(x.0.student, x.0.college));
        scores.extend(first.map(|(link, rank)| (link.college, 0.0 - rank)));
    }))
}

/// The name of the one column that holds each college's list of students.
fn column_of_lists(table: &Table, joiner: &Joiner) -> Result<String> {
    let reader = ListReader::new(&joiner.names());
    let college = table.get(&joiner.keys.college);
    let holds_lists = |&field: &Field| {
        let Ok((ids, _)) = Ids::of_lists(table, field, &reader) else { return false };
        let sample = (0..ids.len().min(SAMPLE_CELLS)).filter_map(|x| ids.get(x));
        let known = sample.clone().filter(|name| joiner.is_name(name));
        ids.has_long_list() && 2 * known.count() > sample.count()
    };
    let others = table.data_fields().filter(|&x| Some(x) != college);
    match Vec::from_iter(others.filter(holds_lists))[..] {
        [field] => Ok(table.name(field).to_owned()),
        _ => Err(table.misnamed(format!(
            "there is no column `{}`, and no single column of lists of students; name the column \
             of students in `{}`, or with one row a college, the columns of its list in `{}`",
            joiner.keys.student,
            joiner.key("student"),
            joiner.key("choices")
        ))),
    }
}
