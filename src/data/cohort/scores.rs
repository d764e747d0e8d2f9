//! A table of scores for some pairs of a student and a college: another model's, or priorities.

use super::{choice::Lists, joiner::Joiner, priorities, table_keys::TableKeys};
use crate::{error::Result, index::CollegeIndex, input::Table, ragged::Ragged};

/// A list of colleges and their scores for each row of the student table.
pub type GivenScores = Ragged<(CollegeIndex, f64)>;

/// The joiner of a table of scores. Its id columns may have the names that a run's outputs have,
/// and without the column of periods, its rows are of the latest.
pub(super) fn joiner_of<'a>(
    table: &Table,
    joiner: &Joiner<'a>,
    section: &str,
    keys: &TableKeys,
) -> Joiner<'a> {
    let present = |name: &str| table.has(name).then(|| name.to_owned());
    let keys = TableKeys {
        student: keys.student.clone().or_else(|| present("student_id")),
        college: keys.college.clone().or_else(|| present("college_id")),
        ..keys.clone()
    };
    let mut joiner = joiner.with_keys(section, &keys);
    joiner.period = joiner.period.filter(|name| present(name).is_some());
    joiner
}

/// Reads priorities if the roles have their keys, and else another model's scores. `lists` are the
/// students' own choices.
pub(super) fn read(table: &Table, joiner: &Joiner, lists: &Lists) -> Result<GivenScores> {
    match &joiner.roles.priorities {
        Some(keys) => priorities::read(table, joiner, keys, lists),
        None => of_another_model(table, joiner),
    }
}

/// Reads another model's scores, or failing those its ranks. A missing score is no row.
fn of_another_model(table: &Table, joiner: &Joiner) -> Result<GivenScores> {
    // The table has no keys of its own, and follows those of the preferences.
    let joiner = joiner_of(table, joiner, "preferences", &TableKeys::default());
    let find = |names: &[&str]| {
        let found = names.iter().find_map(|name| table.get(name));
        let advice = "check that the table has student_id, college_id, and score or rank";
        found.ok_or_else(|| table.fault(format!("there is no column `{}`; {advice}", names[0])))
    };
    find(&["student_id", &joiner.keys.student]).and(find(&["college_id", &joiner.keys.college]))?;
    let field = find(&["score", "rank"])?;
    let sign = if table.has("score") { 1.0 } else { -1.0 };
    let (joined, scores) = rayon::join(|| joiner.join(table), || table.numbers(field));
    let (mut joined, scores) = (joined?, scores?);
    joined.settle_repeats(table, &joiner)?;
    let blank = joined.links.iter().filter(|link| scores[link.cell as usize].is_nan()).count();
    let column = table.name(field);
    if blank > 0 && blank == joined.links.len() {
        return Err(table.fault(format!("column `{column}` is empty; check the export")));
    }
    table.warn_of(blank, &format!("row(s) have no `{column}`, and count as absent"));
    table.warn_of(joined.dropped.count, "score(s) hold an id that has no profile, and are dropped");
    Ok(joiner.by_student(&joined.links, |links, out| {
        let scored = links.iter().map(|link| (link.college, sign * scores[link.cell as usize]));
        out.extend(scored.filter(|entry| !entry.1.is_nan()));
    }))
}
