//! However a cohort was exported, it gives the same scores.

use std::fs;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, new_null_array};
use arrow::datatypes::{DataType, Float64Type, Int64Type};

use crate::project::{Project, outside};
use crate::table::{Table, assert_close, texts};

#[test]
#[cfg_attr(not(has_forms), ignore = "needs other tools' exports")]
fn every_tools_export_gives_the_scores_of_the_clean_one() {
    let forms = outside("MATCHRANK_FORMS", "forms");
    let scores = |form: &std::path::Path| {
        let project = Project::empty();
        let pipeline = fs::read_to_string(form.join("pipeline.toml")).unwrap();
        let anchored = pipeline.replace("path = \"", &format!("path = \"{}/", form.display()));
        project.write("pipeline.toml", anchored);
        project.run(&["train.mode=deterministic"]).flat_scores()
    };
    let clean = scores(&forms.join("clean"));
    let folders = fs::read_dir(forms).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = folders.filter(|path| path.is_dir()).collect();
    assert!(folders.len() > 20);
    for form in folders {
        println!("{}", form.display());
        assert_close(&scores(&form), &clean, 1e-4);
    }
}

#[test]
fn parts_may_differ_in_types_and_lie_among_other_files() {
    let project = Project::sample();
    let students = project.input("students");
    let is_known = |income: &str| !income.is_empty();
    let unknown = students.filter("income", |income| !is_known(income));
    let nulls = new_null_array(&DataType::Null, unknown.len());
    unknown.with("income", nulls).write(&project.path("parts/a.parquet"));
    let known = students.filter("income", is_known);
    known.rows(0..0).write(&project.path("parts/b.parquet"));
    let narrow = known.rows(0..900).cast("student_id", &DataType::Int32);
    narrow.cast("income", &DataType::Float64).write(&project.path("parts/c.parquet"));
    known.rows(900..known.len()).write(&project.path("parts/deeper/d.parquet"));
    project.write("parts/_SUCCESS", "");
    project.write("parts/.a.parquet.crc", "crc");
    let clean = project.run(&[]).scores();
    for path in ["students.path=parts", "students.path=parts/**/*.parquet"] {
        assert_eq!(project.run(&[path]).scores(), clean);
    }
    project.write("parts/_temporary/0/e.parquet", "");
    project.exits(1, &["students.path=parts"], &["`_temporary`", "unfinished"]);
    project.refuses(&["students.path=parts/*.csv"], &["no such file", "students.path"]);
}

#[test]
fn a_hive_partition_is_a_column() {
    let project = Project::sample();
    let renamed = |_, old: &str| match old {
        "North" => "Côte d'Or".to_owned(),
        "East" => String::new(),
        other => other.to_owned(),
    };
    project.edit("students", |table| table.respell("region", renamed));
    let students = project.input("students");
    for region in students.texts("region").into_iter().collect::<std::collections::BTreeSet<_>>() {
        let name = if region.is_empty() { "__HIVE_DEFAULT_PARTITION__" } else { &region };
        let path = format!("hive/region={}/0.parquet", name.replace('\'', "%27"));
        students.only("region", &region).without("region").write(&project.path(&path));
    }
    assert_eq!(project.run(&["students.path=hive"]).scores(), project.run(&[]).scores());
}

/// Each student's id and list.
fn lists(project: &Project) -> (ArrayRef, Vec<Vec<i64>>) {
    let table = project.input("preferences");
    let mut lists = vec![Vec::new(); 2000];
    for (student, college) in table.floats("student_id").iter().zip(table.floats("college_id")) {
        lists[*student as usize - 1].push(college as i64);
    }
    (project.input("students").column("student_id").clone(), lists)
}

pub fn wide(project: &Project) -> Table {
    let (ids, lists) = lists(project);
    // Numbered from 5, so that the order of the names is not that of their numbers.
    (0..8).rev().fold(Table::new([("student_id", ids)]), |table, at| {
        let cells = lists.iter().map(|list| list.get(at).map(i64::to_string).unwrap_or_default());
        table.with(&format!("Choice {}", at + 5), texts(cells))
    })
}

#[test]
fn lists_may_be_wide_or_in_one_column() {
    let project = Project::sample();
    let (clean, (ids, lists)) = (project.run(&[]).scores(), lists(&project));
    let stored = lists.iter().map(|list| Some(list.iter().copied().map(Some)));
    let stored: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(stored));
    let spelled = texts(lists.iter().map(|list| format!("{list:?}")));
    let table = wide(&project).with("stored", stored).with("spelled", spelled);
    project.put("preferences", table.with("student_id", ids));
    let names: Vec<_> = (5..13).map(|at| format!("choice_{at}")).collect();
    for choices in ["choice_*", &format!("{names:?}"), "stored", "spelled"] {
        let run = project.run(&[&format!("preferences.choices={choices}")]);
        assert_eq!(run.scores(), clean, "{choices}");
    }
    project.edit("preferences", |table| table.rows([0, 1, 0]));
    project.refuses(&["preferences.choices=stored"], &["repeat a student", "row 3"]);
}

#[test]
fn a_list_of_numbers_is_a_block_of_features() {
    let choices: Vec<_> = (0..300).map(|student| (student, student % 3, 1)).collect();
    let project = Project::bare(300, 3, &choices);
    let with = |width_of: fn(usize) -> usize| {
        let vector = |row| (0..width_of(row)).map(move |at| Some(f64::from(at == row % 3)));
        let vectors = (0..300).map(|row| (row != 7).then(|| vector(row)));
        let vectors = Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(vectors));
        project.edit("students", |table| table.with("essay", vectors));
    };
    with(|_| 4);
    let run = project.run(&[]);
    assert!(run.metric("matchrank", "train", "ndcg", 10) > 0.99);
    let features = run.table("model/student_map.parquet").texts("feature");
    assert_eq!(features[3..5], ["essay[3]", "essay (missing)"]);
    let answer = run.recommend(&[r#"{"profile": {"essay": [0, 0, 1, 0]}}"#], 1);
    assert_eq!(crate::personal::colleges(&answer[0]), ["2"]);
    with(|row| if row == 9 { 3 } else { 4 });
    project.refuses(&[], &["`essay`", "not 4 long", "row 10"]);
}

#[test]
fn one_wild_entry_does_not_flatten_a_column_of_lists() {
    let choices: Vec<_> = (0..1200).map(|student| (student, student % 6, 1)).collect();
    let project = Project::bare(1200, 6, &choices);
    let spread = |wild: f64| {
        let entry = move |row: usize, at: usize| {
            if (row, at) == (5, 2) { wild } else { f64::from(at == row % 6) }
        };
        let vectors = (0..1200).map(|row| Some((0..6).map(move |at| Some(entry(row, at)))));
        let vectors = Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(vectors));
        project.edit("students", |table| table.with("essay", vectors));
        let run = project.run(&["train.epochs=3"]);
        let answer =
            run.recommend(&[format!(r#"{{"profile": {{"essay": [0, 0, {wild}, 0, 0, 1]}}}}"#)], 1);
        let best = run.scores()["5"].iter().copied().fold(f64::MIN, f64::max);
        assert_close(&[answer[0]["recommendations"][0]["score"].as_f64().unwrap()], &[best], 1e-4);
        run.scores()["0"][0] - run.scores()["0"][1]
    };
    assert_close(&[spread(9999.0) / spread(0.0)], &[1.0], 0.05);
}

#[test]
fn only_what_databricks_committed_is_read() {
    let project = Project::sample();
    let (clean, students) = (project.run(&[]).scores(), project.input("students"));
    let part = |write: u32, attempt: u32| format!("part-00000-tid-{write}-abc-{attempt}.parquet");
    for (write, attempt) in [(1, 0), (2, 0), (2, 1), (3, 0)] {
        students.write(&project.path(&format!("parts/{}", part(write, attempt))));
        project.write(&format!("parts/_started_{write}"), "");
    }
    project.write("parts/_committed_1", format!(r#"{{"added":["{}"],"removed":[]}}"#, part(1, 0)));
    project.write(
        "parts/_committed_2",
        format!(r#"{{"added":["{}"],"removed":["{}"]}}"#, part(2, 1), part(1, 0)),
    );
    let run = project.run(&["students.path=parts", "--force"]);
    assert!(run.scores() == clean && run.log.contains("3 file(s) were replaced"), "{}", run.log);
}

#[test]
fn a_path_inside_a_table_with_deleted_rows_is_refused() {
    for (marker, kind) in [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ] {
        let project = Project::sample();
        project.input("students").write(&project.path("lake/data/year=2025/a.parquet"));
        project.run(&["students.path=lake/data", "--until=ingest"]);
        project.write(&format!("lake/{marker}"), "{}");
        for path in [
            "lake",
            "lake/data",
            "lake/data/year=2025",
            "lake/data/*/*.parquet",
            "lake/**/*.parquet",
            "lake/data/year=2025/a.parquet",
        ] {
            project.refuses(&[&format!("students.path={path}")], &[kind]);
        }
    }
}
