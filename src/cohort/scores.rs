//! A table of scores for some pairs of a student and a college: another model's, or priorities.

use super::links::Joiner;
use crate::{error::Result, index::CollegeIndex, input::Table, ragged::Ragged};

/// For each row of the student table, colleges, each with its score.
pub type GivenScores = Ragged<(CollegeIndex, f64)>;

/// A missing score is no row. Without scores, ranks serve.
pub(super) fn read(table: &Table, joiner: &Joiner) -> Result<GivenScores> {
    let advice = "that the table has student_id, college_id, and score or rank";
    let find = |names: &[&str]| {
        let found = names.iter().find_map(|name| table.find(name, "").ok());
        let problem = format!("there is no column `{}`; check {advice}", names[0]);
        found.ok_or_else(|| table.fault(problem))
    };
    let named = &joiner.roles.preferences;
    let ids = [find(&["student_id", &named.student])?, find(&["college_id", &named.college])?];
    let field = find(&["score", "rank"])?;
    let sign = if table.find("score", "").is_ok() { 1.0 } else { -1.0 };
    // With no period column, the rows are of the period that a run would score.
    let period = joiner.roles.period.as_deref().filter(|name| table.find(name, "").is_ok());
    let (joined, scores) =
        rayon::join(|| joiner.join_on(table, ids, period), || table.numbers(field));
    let (joined, scores) = (joined?, scores?);
    joined.note_repeats(table);
    let blank = joined.links.iter().filter(|link| scores[link.cell as usize].is_nan()).count();
    let column = table.name(field);
    if blank > 0 && blank == joined.links.len() {
        return Err(table.fault(format!("column `{column}` is empty; check the export")));
    }
    table.warn_of(blank, &format!("row(s) have no `{column}`, and count as absent"));
    table.warn_of(joined.dropped, "score(s) hold an id that has no profile, and are dropped");
    Ok(joiner.by_student(&joined.links, |links, out| {
        let scored = links.iter().map(|link| (link.college, sign * scores[link.cell as usize]));
        out.extend(scored.filter(|entry| !entry.1.is_nan()));
    }))
}
