//! The preferences table, as one ordered list a student.

use rayon::prelude::*;

use super::ids::{Ids, Lookup};
use super::roles::PreferenceRoles;
use super::table::Table;
use crate::error::{Error, Result, first_few};
use crate::ragged::Ragged;

/// One college on a student's list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Choice {
    pub college: u32,
    /// 0 for the first choice. Ties share a place, and no place is skipped.
    pub place: u32,
}

/// Each list runs from the best place down.
pub type Lists = Ragged<Choice>;

struct Row {
    student: u32,
    college: u32,
    rank: f64,
}

pub(super) fn read(
    table: &Table,
    roles: &PreferenceRoles,
    students: &Lookup,
    colleges: &Lookup,
    warnings: &mut Vec<String>,
) -> Result<Lists> {
    let student_field = table.find(&roles.student, "preferences.student")?;
    let college_field = table.find(&roles.college, "preferences.college")?;
    let rank_field = table.find(&roles.rank, "preferences.rank")?;
    let student_ids = Ids::read(table, student_field)?;
    let college_ids = Ids::read(table, college_field)?;
    let ranks = table.parsed_numbers(rank_field)?;

    let mut rows = Vec::with_capacity(table.height());
    let (mut strange_students, mut strange_colleges) = (Vec::new(), Vec::new());
    let mut without_college = 0;
    for (row, &rank) in ranks.iter().enumerate() {
        // Unpivoting a wide table leaves such rows past the end of a short list.
        let Some(college) = college_ids.get(row) else {
            without_college += usize::from(student_ids.get(row).is_some());
            continue;
        };
        let Some(student) = student_ids.get(row) else {
            let problem = "the student is missing; fill it in or drop the row";
            return Err(table.fault_at(student_field, row, problem));
        };
        if !rank.is_finite() {
            let problem = "the rank is missing; fill it in or drop the row";
            return Err(table.fault_at(rank_field, row, problem));
        }
        let student = students.find(student, &student_ids);
        let college = colleges.find(college, &college_ids);
        strange_students.extend(student.is_none().then_some(row));
        strange_colleges.extend(college.is_none().then_some(row));
        if let (Some(position), Some(college)) = (student, college) {
            let student = students.rows[position as usize];
            rows.push(Row { student, college, rank });
        }
    }
    refuse_strangers(&student_ids, &strange_students, students)?;
    refuse_strangers(&college_ids, &strange_colleges, colleges)?;
    if without_college > 0 {
        warnings
            .push(format!("preferences: {without_college} row(s) name no college and are skipped"));
    }
    let height = students.rows.last().map_or(0, |row| row + 1);
    Ok(into_lists(rows, height))
}

fn refuse_strangers(ids: &Ids, rows: &[usize], profiles: &Lookup) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut seen = foldhash::HashSet::default();
    let distinct = rows.iter().filter(|&&row| seen.insert(ids.key(row as u32)));
    let examples = distinct.map(|&row| format!("{} (row {})", ids.key(row as u32), row + 1));
    Err(Error::input(format!(
        "{}: {} row(s) hold an id that has no profile in {}: {}; add the profiles or drop the rows",
        ids.origin,
        rows.len(),
        profiles.ids.origin,
        first_few(examples)
    )))
}

/// Ranks give order only: equal ranks tie, gaps close, a repeated college keeps its best rank.
fn into_lists(mut rows: Vec<Row>, students: u32) -> Lists {
    rows.par_sort_unstable_by(|a, b| {
        let key = |row: &Row| (row.student, row.college);
        key(a).cmp(&key(b)).then(a.rank.total_cmp(&b.rank))
    });
    rows.dedup_by_key(|row| (row.student, row.college));
    let mut lists = Lists::default();
    let mut groups = rows.chunk_by_mut(|a, b| a.student == b.student).peekable();
    for student in 0..students {
        let list = groups.next_if(|list| list[0].student == student);
        let list = list.unwrap_or_default();
        list.sort_by(|a, b| a.rank.total_cmp(&b.rank));
        let tiers = (0..).zip(list.chunk_by(|a, b| a.rank == b.rank));
        lists.push(tiers.flat_map(|(place, tier)| {
            let colleges = tier.iter().map(|row| row.college);
            colleges.map(move |college| Choice { college, place })
        }));
    }
    lists
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_give_order_only() {
        let rows = [(2, 7, 30.0), (2, 5, 10.0), (2, 5, 20.0), (2, 4, 30.0), (0, 1, 9.0)];
        let rows = rows.map(|(student, college, rank)| Row { student, college, rank });
        let lists = into_lists(rows.into(), 4);
        let places = |list: &[Choice]| list.iter().map(|c| (c.college, c.place)).collect();
        let places: Vec<Vec<_>> = lists.iter().map(places).collect();
        assert_eq!(places, [vec![(1, 0)], vec![], vec![(5, 0), (4, 1), (7, 1)], vec![]]);
    }
}
