//! Bad tables exit 2, name the cause, and leave the published run alone.

use std::fs;

use crate::project::{Project, TABLES};
use crate::table::Table;

fn published_sample() -> Project {
    let project = Project::split_sample();
    project.run(&[]);
    project
}

#[test]
fn a_file_that_is_missing_empty_truncated_or_not_parquet_is_named() {
    let project = published_sample();
    for name in TABLES {
        let file = format!("{name}.parquet");
        let (path, table) = (project.path(&file), project.input(name));
        let whole = fs::read(&path).unwrap();
        fs::remove_file(&path).unwrap();
        project.refuses(&[], &[&file, "no such file", &format!("{name}.path")]);
        fs::write(&path, &whole[..whole.len() / 2]).unwrap();
        project.refuses(&[], &[&file, "truncated"]);
        fs::write(&path, "").unwrap();
        project.refuses(&[], &[&file, "not a Parquet file"]);
        project.put(name, table.rows(0..0));
        project.refuses(&[], &[&file, "empty"]);
        project.put(name, table);
    }
}

#[test]
fn a_missing_column_is_named_with_the_nearest() {
    let project = published_sample();
    for (key, wrong, near) in [
        ("students.id", "studentid", "student_id"),
        ("students.columns", "['gpa', 'incme']", "income"),
        ("students.ignore", "['regoin']", "region"),
        ("colleges.categorical", "['tution']", "tuition"),
        ("colleges.label", "nam", "name"),
        ("preferences.rank", "ranking", "rank"),
        ("split.column", "splits", "split"),
    ] {
        project.refuses(&[&format!("{key}={wrong}")], &["no column", key, &format!("`{near}`")]);
    }
    project.refuses(&["students.columns=['split']"], &["split.column", "cannot be a feature"]);
}

#[test]
fn a_bad_cell_is_named_by_file_column_and_row() {
    let project = published_sample();
    for (name, column, value, words) in [
        ("preferences", "student_id", "9999", ["1 row(s)", "no profile", "`9999` (row 8)"]),
        ("preferences", "college_id", "77", ["1 row(s)", "no profile", "`77` (row 8)"]),
        ("preferences", "student_id", "", ["row 8", "1 row(s)", "no student"]),
        ("preferences", "rank", "", ["row 8", "1 row(s)", "no rank"]),
        ("preferences", "rank", "best", ["row 8", "`best`", "not a number"]),
        ("students", "student_id", "3", ["1 row(s)", "repeat", "`3` (row 8)"]),
        ("colleges", "college_id", "", ["row 8", "1 row(s)", "no id"]),
        ("students", "split", "holdout", ["row 8", "`holdout`", "validation"]),
    ] {
        let clean = project.input(name);
        let spell = |row, old: &str| if row == 7 { value } else { old }.to_owned();
        project.put(name, clean.clone().respell(column, spell));
        let place = format!("{name}.parquet: column `{column}`");
        project.refuses(&[], &[&[place.as_str()], &words[..]].concat());
        project.put(name, clean);
    }
}

#[test]
fn a_cohort_with_nothing_to_learn_from_is_refused() {
    let project = published_sample();
    project.edit("preferences", |table| table.filter("student_id", |id| id.ends_with('0')));
    project.refuses(&[], &["no training student has a list"]);
    Project::bare(1, 2, &[(0, 0, 1), (0, 1, 1)]).refuses(&[], &["no pair"]);
    Project::bare(1, 1, &[(0, 0, 1)]).refuses(&[], &["one college"]);
}

#[test]
fn blank_rows_and_empty_choices_change_nothing() {
    let project = Project::split_sample();
    let clean = project.run(&[]).scores();
    let padded = |table: Table| {
        let rows = (0..table.len()).map(Some);
        table.rows([None].into_iter().chain(rows).chain([None, Some(0)]))
    };
    project.edit("students", |table| padded(table).rows(0..2002));
    project.edit("colleges", |table| padded(table).rows(0..62));
    project.edit("preferences", |table| {
        let last = table.len() + 2;
        padded(table).respell("college_id", |row, id| if row == last { "" } else { id }.to_owned())
    });
    let run = project.run(&[]);
    assert_eq!(run.scores(), clean);
    assert!(run.log.contains("1 row(s) name no college"));
}

#[test]
fn every_problem_is_reported_at_once_with_counts_and_rows() {
    let project = published_sample();
    let at = |rows: &'static [usize], value: &'static str| {
        move |row, old: &str| if rows.contains(&row) { value } else { old }.to_owned()
    };
    project.edit("students", |table| table.respell("split", at(&[4], "holdout")));
    project.edit("preferences", |table| {
        let table = table.respell("college_id", at(&[1, 2, 3], "77"));
        table.respell("student_id", at(&[9], "9999")).respell("rank", at(&[20, 21], ""))
    });
    let words = ["5 problems", "3 row(s) hold an id", "`9999` (row 10)", "row 21, row 22", "`gap`"];
    project.refuses(&["students.ignore=['gap']"], &[&words[..], &["`holdout` (row 5)"]].concat());
}

#[test]
fn a_stage_that_fails_still_gives_the_warnings_that_explain_why() {
    let project = Project::sample();
    let strangers = |table: Table| table.respell("student_id", |_, id| format!("99{id:0>5}"));
    project.edit("preferences", strangers);
    project.refuses(&["preferences.unknown_ids=drop"], &["warning: ", "dropped"]);
}

#[test]
fn choices_with_no_profile_are_dropped_on_request_and_counted() {
    let project = Project::sample();
    let whole = project.input("preferences");
    let strangers = whole.only("college_id", "101").len();
    project.edit("colleges", |table| table.rows(1..60));
    project.refuses(&[], &[&format!("{strangers} row(s)"), "preferences.unknown_ids"]);
    let dropped = project.run(&["preferences.unknown_ids=drop"]);
    assert_eq!(dropped.manifest["cohort"]["dropped_choices"], strangers);
    project.put("preferences", whole.filter("college_id", |id| id != "101"));
    assert_eq!(project.run(&[]).scores(), dropped.scores());
}
