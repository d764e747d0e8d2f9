//! Distance, equal columns and a table of numbers, each on a cohort where only it tells the choice.

use crate::project::{Project, Run};
use crate::table::{Table, floats, ints, texts};

const STUDENTS: i64 = 400;
const COLLEGES: i64 = 40;

/// Student i lists college i mod 40. Half of the colleges are listed by test students alone, so no
/// weight of an id or a category can have learned them.
fn project() -> Project {
    let choices: Vec<_> = (0..STUDENTS).map(|student| (student, student % COLLEGES, 1)).collect();
    let project = Project::bare(STUDENTS, COLLEGES, &choices);
    let split = texts((0..STUDENTS).map(|student| if student % 2 == 0 { "train" } else { "test" }));
    project.edit("students", |table| table.with("split", split));
    project.configure("split.column = 'split'");
    project
}

/// Students live where their college is, a degree from the next.
pub fn located() -> Project {
    let project = project();
    for (name, count) in [("students", STUDENTS), ("colleges", COLLEGES)] {
        let north = floats((0..count).map(|id| (id % COLLEGES / 8) as f64 + 50.0));
        // Across the date line.
        let east = floats((0..count).map(|id| ((id % 8 + 356) % 360 - 180) as f64));
        project.edit(name, |table| table.with("lat", north).with("lon", east));
        project.configure(&format!("{name}.location = ['lat', 'lon']"));
    }
    project
}

fn test_ndcg(run: &Run) -> f64 {
    run.metric("matchrank", "test", "ndcg", 10)
}

#[test]
fn distance_leads_students_to_colleges_that_nobody_taught() {
    assert!(test_ndcg(&project().run(&[])) < 0.1);
    assert!(test_ndcg(&located().run(&[])) > 0.9);
}

#[test]
fn a_missing_location_is_scored_and_a_wrong_one_is_named() {
    let project = located();
    let blank = |row, old: &str| if row == 3 { "" } else { old }.to_owned();
    for name in ["students", "colleges"] {
        project.edit(name, |table| table.respell("lat", blank));
    }
    let run = project.run(&[]);
    assert!(run.flat_scores().iter().all(|score| score.is_finite()) && test_ndcg(&run) > 0.85);
    project.refuses(
        &["students.location=['lon', 'lat']"],
        &["students.parquet: column `lon`", "(row 1)", "not a latitude", "[latitude, longitude]"],
    );
    Project::sample().refuses(&["students.location=['gpa', 'gpa']"], &["`colleges.location`"]);
}

#[test]
fn equal_columns_match_in_any_letter_case() {
    let project = project();
    let homes = texts((0..STUDENTS).map(|student| format!("Town {} ", student % COLLEGES)));
    project.edit("students", |table| table.with("home", homes));
    let towns = texts((0..COLLEGES).map(|college| format!("TOWN {college}")));
    project.edit("colleges", |table| table.with("town", towns));
    let run = project.run(&["features.same=[['home', 'town']]"]);
    assert!(test_ndcg(&run) > 0.9);
    let names = run.table("model/pair_weights.parquet").texts("pair_feature");
    assert!(names.iter().all(|name| name == "home same as town"));
    project.refuses(&["features.same=[['home', 'city']]"], &["colleges.parquet", "features.same"]);
}

#[test]
fn a_table_of_pairs_may_lack_rows_and_values_but_not_repeat_one() {
    let project = project();
    // Three rows a student, of which the first is the listed college's.
    let rows = || (0..STUDENTS).flat_map(|student| (0..3).map(move |step| (student, step)));
    let table = Table::new([
        ("student_id", ints(rows().map(|row| row.0))),
        ("college_id", ints(rows().map(|(student, step)| (student + step) % COLLEGES))),
        ("visits", floats(rows().map(|(_, step)| [9e6, 1e6, f64::NAN][step as usize]))),
    ]);
    project.put("visits", table.rows(6..table.len()));
    let run = project.run(&["features.table=visits.parquet"]);
    assert!(run.flat_scores().iter().all(|score| score.is_finite()) && test_ndcg(&run) > 0.9);
    project.put("visits", table.rows([0, 1, 0]));
    project.refuses(
        &["features.table=visits.parquet"],
        &["visits.parquet", "repeat the same student and college: row 3"],
    );
}
