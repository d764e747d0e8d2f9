//! Profile columns of every kind work with no settings.

use arrow::array::new_null_array;
use arrow::datatypes::{DataType, TimeUnit};

use crate::project::{Project, Run};
use crate::table::{Table, assert_close, floats, ints, texts};

fn student_features(run: &Run) -> Vec<String> {
    run.table("model/student_map.parquet").texts("feature")
}

#[test]
fn a_columns_unit_or_stored_type_changes_no_score() {
    let project = Project::sample();
    let clean = project.run(&[]).flat_scores();
    project.edit("students", |table| {
        let income = floats(table.floats("income").iter().map(|x| x * 1000.0));
        let category = DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into());
        let table = table.with("income", income).cast("gpa", &DataType::Decimal128(3, 2));
        let table = table.cast("born", &DataType::Timestamp(TimeUnit::Nanosecond, None));
        table.cast("region", &category).cast("interest", &DataType::LargeUtf8)
    });
    assert_close(&project.run(&[]).flat_scores(), &clean, 1e-4);
}

#[test]
fn letter_case_and_stray_spaces_change_no_score() {
    let project = Project::split_sample();
    let clean = project.run(&[]).scores();
    project.edit("students", |table| {
        let spell = |row, text: &str| match row % 3 {
            0 => text.to_uppercase(),
            _ => format!("{text} "),
        };
        let mut table = table.respell("region", spell).respell("split", spell);
        table.0.iter_mut().for_each(|column| column.0 = column.0.to_uppercase());
        table
    });
    assert_eq!(project.run(&[]).scores(), clean);
}

#[test]
fn useless_columns_are_named_and_left_out() {
    let project = Project::sample();
    let clean = project.run(&[]).scores();
    let list = DataType::new_list(DataType::Utf8, true);
    project.edit("students", |table| {
        let table = table.with("year", ints([2025; 2000])).with("country", texts(["LT"; 2000]));
        let table = table.with("notes", new_null_array(&DataType::Null, 2000));
        let table = table.with("tags", new_null_array(&list, 2000));
        let table = table.with("email", texts((0..2000).map(|row| format!("{row}@example.org"))));
        table.with("score", floats([f64::NAN; 2000]))
    });
    let run = project.run(&[]);
    assert_eq!(run.scores(), clean);
    for name in ["year", "country", "notes", "tags", "email", "score"] {
        assert!(run.log.contains(&format!("`{name}` is left out")), "{}", run.log);
    }
}

#[test]
fn a_missing_value_is_a_feature_of_its_own() {
    let choices: Vec<_> = (0..60).map(|student| (student, i64::from(student < 30), 1)).collect();
    let project = Project::bare(60, 2, &choices);
    let gaps = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    let values = (0..60).map(|row| if row < 30 { gaps[row % 3] } else { row as f64 });
    project.edit("students", |table| table.with("x", floats(values)));
    let run = project.run(&[]);
    assert!(student_features(&run).contains(&"x (missing)".to_owned()));
    for (id, scores) in run.scores() {
        assert!(scores.iter().all(|score| score.is_finite()));
        assert_eq!(scores[1] > scores[0], id.parse::<i64>().unwrap() < 30);
    }
}

#[test]
fn encoders_see_training_students_only() {
    let project = Project::split_sample();
    let clean = project.run(&[]);
    project.edit("students", |table| {
        let splits = table.texts("split");
        let held_out = |row: usize| splits[row] == "test";
        let gpa = table.floats("gpa").into_iter().enumerate();
        let gpa = floats(gpa.map(|(row, gpa)| if held_out(row) { 1e9 } else { gpa }));
        let region = |row, old: &str| if held_out(row) { "Abroad" } else { old }.to_owned();
        table.with("gpa", gpa).respell("region", region)
    });
    let run = project.run(&[]);
    assert_eq!(student_features(&run), student_features(&clean));
    assert_eq!(run.scores()["2"], clean.scores()["2"]);
    assert!(run.scores()["10"].iter().all(|score| score.abs() < 100.0));
}

#[test]
fn of_two_colleges_with_one_profile_the_popular_one_ranks_higher() {
    let choices: Vec<_> = (0..50).map(|student| (student, i64::from(student > 4), 1)).collect();
    let project = Project::bare(50, 4, &choices);
    project.edit("colleges", |table| table.with("kind", texts(["a", "a", "b", "b"])));
    assert!(project.run(&[]).scores().values().all(|scores| scores[1] > scores[0]));
}

#[test]
fn a_college_that_nobody_has_listed_is_scored_from_its_profile() {
    let choices: Vec<_> = (0..60).map(|student| (student, student % 3, 1)).collect();
    let project = Project::bare(60, 8, &choices);
    let kinds = ["a", "a", "a", "b", "b", "b", "b", "a"];
    project.edit("colleges", |table| table.with("kind", texts(kinds)));
    assert!(project.run(&[]).scores().values().all(|scores| scores[7] > scores[6]));
}

#[test]
fn columns_and_categorical_choose_the_features() {
    let project = Project::sample();
    project.edit("students", |table| table.with("zone", floats((0..2000).map(|x| (x % 2).into()))));
    let run = project.run(&["students.columns=['Zone']", "students.categorical=['zone']"]);
    assert_eq!(student_features(&run), ["zone=0", "zone=1", "(constant)"]);
}

#[test]
fn raw_features_are_the_numbers_and_nothing_else() {
    let project = Project::sample();
    project.refuses(&["features.raw=true"], &["students.parquet", "`income`, row", "features.raw"]);
    project.edit("students", |table: Table| table.without("income"));
    let run = project.run(&["features.raw=true"]);
    assert_eq!(student_features(&run), ["first_generation", "gpa"]);
    assert!(run.log.contains("`region` is left out"));
}
