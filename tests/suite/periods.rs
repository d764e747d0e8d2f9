//! Several years' students in one set of tables.

use crate::project::{Project, TABLES};
use crate::table::{Table, ints, texts};

const STUDENTS: i64 = 100;

/// In 2023, everyone lists b and then a. By 2024 college a has closed, c has changed its kind to
/// theirs, e has opened, and the same ids belong to new students, who have no lists yet.
fn project() -> Project {
    let project = Project::empty();
    let years = (0..2 * STUDENTS).map(|row| 2023 + row / STUDENTS);
    let ids = ints((0..2 * STUDENTS).map(|row| row % STUDENTS));
    project.put("students", Table::new([("student_id", ids), ("year", ints(years))]));
    let colleges = Table::new([
        ("college_id", texts(["a", "b", "c", "d", "f", "b", "c", "d", "e", "f"])),
        ("kind", texts(["x", "x", "y", "y", "y", "x", "x", "y", "x", "y"])),
        ("year", ints([[2023; 5], [2024; 5]].concat())),
    ]);
    project.put("colleges", colleges);
    let rows = || 0..2 * STUDENTS;
    let preferences = Table::new([
        ("student_id", ints(rows().map(|row| row / 2))),
        ("college_id", texts(rows().map(|row| ["b", "a"][row as usize % 2]))),
        ("rank", ints(rows().map(|row| row % 2))),
        ("year", texts(rows().map(|_| "2023"))),
    ]);
    project.put("preferences", preferences);
    project.configure("period = 'year'");
    project
}

#[test]
fn earlier_periods_teach_and_the_outputs_cover_the_last() {
    let run = project().run(&["pairs.unlisted=all"]);
    assert_eq!(run.college_ids(), ["b", "c", "d", "e", "f"]);
    assert_eq!(run.table("scores").len(), STUDENTS as usize);
    assert_eq!(run.manifest["cohort"]["period"], "2024");
    let &[b, c, d, e, _] = &run.scores()["7"][..] else { panic!() };
    // b keeps its weights by id; c and e are scored by this year's profile.
    assert!(b > e && e > c && c > d, "{b} {c} {d} {e}");
    assert!(!run.table("pairs").texts("other_id").contains(&"e".to_owned()));
}

#[test]
fn the_last_period_is_the_latest_in_time_and_not_in_the_alphabet() {
    let renamed = |[earlier, later]: [&str; 2]| {
        let project = project();
        for name in TABLES {
            let name_of = |_, year: &str| if year == "2023" { earlier } else { later }.to_owned();
            project.edit(name, |table| table.respell("year", name_of));
        }
        project
    };
    for names in [["Spring 2025", "Autumn 2025"], ["2025-9", "2025-10"]] {
        assert_eq!(renamed(names).run(&[]).manifest["cohort"]["period"], names[1]);
    }
    renamed(["this", "next"]).refuses(&[], &["students.parquet", "`year`", "`next` and `this`"]);
}

#[test]
fn a_list_may_name_only_its_own_periods_colleges() {
    let project = project();
    let opened_later = |row, old: &str| if row == 4 { "e" } else { old }.to_owned();
    project.edit("preferences", |table| table.respell("college_id", opened_later));
    project.refuses(&[], &["no profile for that period", "`e` (row 5)"]);
}

#[test]
fn ids_repeat_between_periods_but_not_within_one() {
    let project = project();
    let moved = |row, old: &str| if row == 0 { "2024" } else { old }.to_owned();
    project.edit("students", |table| table.respell("year", moved));
    project.refuses(&[], &["students.parquet", "repeat an id"]);
    project.edit("students", |table| table.without("year"));
    project.refuses(&[], &["students.parquet", "no column `year`", "`period`"]);
}

#[test]
fn a_test_students_list_of_any_period_changes_no_score() {
    let project = project();
    let split = texts((0..2 * STUDENTS).map(|row| if row % 2 == 0 { "test" } else { "train" }));
    project.edit("students", |table| table.with("split", split));
    let before = project.run(&["split.column=split"]).scores();
    project.edit("preferences", |table| {
        table.respell("college_id", |row, old| if row % 4 < 2 { "d" } else { old }.to_owned())
    });
    assert_eq!(project.run(&["split.column=split", "gate=false", "--force"]).scores(), before);
}
