//! `recommend` as a web application uses it. `personal.rs` has choices and bad lines.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Map, Value, json};

use crate::project::{Project, Run, in_repository, matchrank, outside, stderr, stdout};
use crate::table::{Table, assert_close, floats, ints, texts};

/// A line for each of the run's students, with their id as the request's.
pub fn by_id(run: &Run) -> Vec<String> {
    Vec::from_iter(
        run.table("features")
            .texts("id")
            .iter()
            .map(|id| json!({"id": id, "student_id": id}).to_string()),
    )
}

/// The same with each one's cells, as text. The first column is the id.
pub fn by_profile(students: &Table) -> Vec<String> {
    let columns =
        Vec::from_iter(students.names().into_iter().map(|name| (name, students.texts(name))));
    let profile =
        |row: usize| Map::from_iter(columns.iter().map(|x| (x.0.to_owned(), json!(x.1[row]))));
    Vec::from_iter(
        (0..students.len())
            .map(|row| json!({"id": columns[0].1[row], "profile": profile(row)}).to_string()),
    )
}

fn scores_of(answer: &Value) -> Vec<f64> {
    let all = answer["recommendations"].as_array().unwrap_or_else(|| panic!("{answer}"));
    all.iter().map(|x| x["score"].as_f64().unwrap()).collect()
}

fn colleges_of(answer: &Value) -> Vec<i64> {
    answer["recommendations"]
        .as_array()
        .unwrap()
        .iter()
        .map(|x| x["college_id"].as_i64().unwrap())
        .collect()
}

/// Every student of the table has an answer, with its scores.
#[track_caller]
pub fn assert_published(answers: &[Value], table: &Table) {
    let mut published = BTreeMap::<_, Vec<_>>::new();
    for (id, score) in table.texts("student_id").into_iter().zip(table.floats("score")) {
        published.entry(id).or_default().push(score);
    }
    for answer in answers {
        assert_close(
            &scores_of(answer),
            &published.remove(answer["id"].as_str().unwrap()).unwrap_or_default(),
            1e-3,
        );
    }
    assert!(published.is_empty() && !answers.is_empty());
}

#[track_caller]
fn assert_serves_everyone(run: &Run, students: &Table) {
    assert_published(&run.recommend(&by_id(run), 10), &run.table("recommendations"));
    assert_published(&run.recommend(&by_profile(students), 10), &run.table("recommendations"));
}

/// A CSV file with no quoted separator but in sets, as text.
fn cells(text: &str, separator: u8) -> Table {
    let mut reader = csv::ReaderBuilder::new().delimiter(separator).from_reader(text.as_bytes());
    let (names, rows) =
        (reader.headers().unwrap().clone(), Vec::from_iter(reader.records().flatten()));
    let column = |at: usize| texts(rows.iter().map(|row| &row[at]));
    (1..names.len())
        .fold(Table::new([(&names[0], column(0))]), |table, at| table.with(&names[at], column(at)))
}

#[test]
fn every_student_gets_the_published_scores_by_id_and_as_the_input_spelled_them() {
    let project = Project::sample();
    assert_serves_everyone(&project.run(&[]), &project.input("students"));

    // Most of these cells could be read in two ways.
    let students = project.input("students").respell("gpa", |_, x| x.replace('.', ","));
    let students = students
        .with("income", texts((0..2000).map(|row| format!("{}.{:03}", 1 + row % 90, row % 1000))))
        .with("lat", texts((0..2000).map(|row| format!("5{},125", row % 5))))
        .with("lon", texts((0..2000).map(|row| format!("{},5", row % 7))))
        .with(
            "born",
            texts((0..2000).map(|row| format!("{}/{}/200{}", 1 + row % 13, 1 + row % 12, row % 3))),
        );
    project.write("students.csv", students.csv(";", |_, x| x.to_owned()));
    project.edit("colleges", |x| {
        x.with("lat", floats((0..60).map(|row| f64::from(50 + row % 4))))
            .with("lon", floats([3.0; 60]))
    });
    let run = project.run(&[
        "students.path=students.csv",
        "students.location=['lat','lon']",
        "colleges.location=['lat','lon']",
    ]);
    assert_serves_everyone(&run, &students);
    let [typed, spelled] = [json!(1.125), json!("1,125")]
        .map(|x| run.recommend(&[json!({"profile": {"gpa": x}}).to_string()], 3));
    assert_eq!(typed, spelled);

    let jobs = Project::empty();
    for name in ["pipeline.toml", "seekers.csv", "vacancies.csv", "applications.csv"] {
        jobs.write(name, fs::read(in_repository("pipelines/jobs").join(name)).unwrap());
    }
    assert_serves_everyone(
        &jobs.run(&["output=out"]),
        &cells(&fs::read_to_string(jobs.path("seekers.csv")).unwrap(), b','),
    );
}

#[test]
#[cfg_attr(not(has_cohorts), ignore = "needs the real cohorts")]
fn every_student_of_the_real_cohorts_gets_the_published_scores() {
    let project = crate::real_cohorts::lithuania();
    for name in ["lithuania", "lithuania-institutions", "wpi"] {
        for table in crate::project::TABLES.map(|x| format!("{x}.parquet")) {
            project.write(
                &table,
                fs::read(outside("MATCHRANK_COHORTS", "data").join(name).join(&table)).unwrap(),
            );
        }
        let unlocated =
            ["students={path='students.parquet'}", "colleges={path='colleges.parquet'}"];
        let unlabelled = ["colleges={path='colleges.parquet', location=['lat', 'lon']}"];
        let roles = if name == "wpi" { &unlocated[..] } else { &unlabelled };
        let flags = [&["train.epochs=1", "score.matrix=false", "gate=false"], roles].concat();
        assert_serves_everyone(&project.run(&flags), &project.input("students"));
    }
}

#[test]
fn a_line_filters_counts_and_names_itself_and_what_is_unknown() {
    let run = Project::sample().run(&[]);
    let all = colleges_of(&run.recommend(&[r#"{"student_id": 17}"#], 99)[0]);
    let lines = [
        json!({"student_id": "017", "top_k": 2, "id": {"n": [1]}}),
        json!({"student_id": 17.0, "only": [all[9], 999, all[4], all[6]], "exclude": [all[6].to_string(), "gone", 999]}),
        json!({"student_id": 17, "only": []}),
        json!({"student_id": 17, "choices": [999, all[0]]}),
        json!({"student_id": 17, "choices": [all[0]]}),
        json!({"student_id": 9999, "id": 5}),
        json!({"student_id": 17, "similar_to": all[0], "id": 5}),
        json!({"top_k": 0, "id": 5}),
    ];
    let answers = run.recommend(&lines.map(|line| line.to_string()), 10);
    assert!(answers.iter().all(|answer| answer["run_id"] == run.id()));
    assert!(
        colleges_of(&answers[0]) == all[..2]
            && answers[0]["id"] == json!({"n": [1]})
            && answers[0].get("skipped").is_none()
    );
    assert!(
        colleges_of(&answers[1]) == [all[4], all[9]]
            && answers[1]["skipped"] == json!([999, "gone"])
    );
    assert!(colleges_of(&answers[2]).is_empty());
    assert!(
        scores_of(&answers[3]) == scores_of(&answers[4]) && answers[3]["skipped"] == json!([999])
    );
    for (answer, words) in answers[5..].iter().zip(["no student `9999`", "one of them", "nonzero"])
    {
        assert!(answer["id"] == 5 && answer["error"].as_str().unwrap().contains(words), "{answer}");
    }
}

#[test]
fn pair_features_are_taken_from_the_line_or_the_run_and_their_lack_is_an_error() {
    let project = Project::sample();
    let lists = project.input("preferences").without("rank");
    let count = lists.len() as i64;
    let table = lists.with("visits", ints((0..count).map(|row| row % 4))).with(
        "Fit",
        floats((0..count).map(|row| if row % 5 == 0 { f64::NAN } else { row as f64 })),
    );
    project.put("pairs", table.clone());
    let run = project.run(&["features.table=pairs.parquet"]);
    let (answers, log) = run.serve(&by_id(&run), &[]);
    assert_published(&answers, &run.table("recommendations"));
    assert!(log.is_empty());

    let mut rows = BTreeMap::<_, Map<_, _>>::new();
    let [students, colleges] = ["student_id", "college_id"].map(|name| table.texts(name));
    for (((student, college), visits), fit) in
        students.into_iter().zip(colleges).zip(table.texts("visits")).zip(table.floats("Fit"))
    {
        rows.entry(student).or_default().insert(college, json!({"visits": visits, "fit": fit}));
    }
    let profiles = by_profile(&project.input("students"));
    let with_pairs = profiles.iter().map(|line| {
        let mut line: Value = serde_json::from_str(line).unwrap();
        line["pairs"] = json!(rows.get(line["id"].as_str().unwrap()).cloned().unwrap_or_default());
        line.to_string()
    });
    let (answers, log) = run.serve(&Vec::from_iter(with_pairs), &[]);
    assert_published(&answers, &run.table("recommendations"));
    assert!(log.is_empty());
    let without = run.recommend(&profiles[..1], 10).remove(0);
    assert!(without["error"].as_str().unwrap().contains("`pairs`"), "{without}");

    let before = run.recommend(&[r#"{"student_id": 1}"#], 60).remove(0);
    let last = colleges_of(&before)[59];
    let lines = [json!(1), json!("many")].map(|x| {
        json!({"student_id": 1, "pairs": {last.to_string(): {"visits": x, "vists": 1}}}).to_string()
    });
    let (after, log) = run.serve(&lines, &["--top-k=60"]);
    let others =
        |answer: &Value| Vec::from_iter(colleges_of(answer).into_iter().filter(|&id| id != last));
    assert!(others(&after[0]) == others(&before) && colleges_of(&after[0])[59] != last);
    assert!(
        after[1]["error"].as_str().unwrap().contains("`many` is not a number")
            && log.contains("\"vists\"")
    );
}

#[test]
fn under_follow_a_publish_a_rollback_and_a_damaged_run_lose_no_line() {
    let project = Project::sample();
    project.run(&["--run-id=first"]);
    let mut server = matchrank();
    server.arg("recommend").arg(project.path("out/latest")).args(["--follow", "--top-k=99"]);
    let mut server =
        server.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) =
        (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut number = 0;
    let mut ask = || {
        number += 1;
        writeln!(input, r#"{{"id": {number}, "student_id": 17}}"#).unwrap();
        let answer: Value = serde_json::from_str(&output.next().unwrap().unwrap()).unwrap();
        assert_eq!(answer["id"], number);
        format!("{} {}", answer["run_id"].as_str().unwrap(), colleges_of(&answer).len())
    };
    assert_eq!(ask(), "first 60");
    project.edit("colleges", |table| table.rows(1..60));
    let mut publish = project.command(&["--run-id=second", "preferences.unknown_ids=drop"]);
    let mut publish = publish.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while publish.try_wait().unwrap().is_none() {
        assert!(["first 60", "second 59"].contains(&&*ask()));
    }
    assert_eq!(ask(), "second 59");
    stdout(&project.call("rollback", &[]));
    assert_eq!(ask(), "first 60");
    let damaged = project
        .run(&["preferences.unknown_ids=drop", "seed=1"])
        .folder
        .join("model/personal.parquet");
    fs::remove_file(damaged).unwrap();
    assert_eq!([ask(), ask()], ["first 60"; 2]);
    project.run(&["preferences.unknown_ids=drop", "seed=2", "--run-id=last"]);
    assert_eq!(ask(), "last 59");
    drop(input);
    let done = server.wait_with_output().unwrap();
    assert!(done.status.success() && stderr(&done).matches("the one before goes on").count() == 1);

    let fixed = matchrank()
        .arg("recommend")
        .arg(project.path("out/runs/last"))
        .arg("--follow")
        .output()
        .unwrap();
    assert!(fixed.status.code() == Some(2) && stderr(&fixed).contains("OUTPUT/latest"));
    let status: Value =
        serde_json::from_str(&stdout(&project.call("status", &["--json"]))).unwrap();
    assert!(
        status[0]["run_id"] == "last"
            && status[0]["state"] == "latest"
            && status[0]["students"] == 2000
    );
    assert!(
        status[2]["state"] == "rolled back" && status[2]["validation_ndcg"].as_f64().unwrap() > 0.1
    );
}
