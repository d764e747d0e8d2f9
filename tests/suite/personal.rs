//! The personal model, in the batch and through `recommend`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use matchrank::{Model, Profile};
use serde_json::{Map, Value, json};

use crate::project::{Project, matchrank};
use crate::table::{Table, assert_close};

pub fn colleges(answer: &Value) -> Vec<String> {
    let entries = answer["recommendations"].as_array().unwrap().iter();
    entries.map(|entry| entry["college_id"].to_string()).collect()
}

fn scores(answers: &[Value]) -> Vec<f64> {
    let entries = answers.iter().flat_map(|answer| answer["recommendations"].as_array().unwrap());
    entries.map(|entry| entry["score"].as_f64().unwrap()).collect()
}

/// A request for each student of `top`, in its order.
fn requests(project: &Project, top: &Table, with_choices: bool) -> Vec<String> {
    let (students, lists) = (project.input("students"), project.input("preferences"));
    let request = |id: &String| {
        let (row, list) = (students.only("student_id", id), lists.only("student_id", id));
        let cells =
            row.names().into_iter().map(|name| (name.to_owned(), json!(row.texts(name)[0])));
        let choices = with_choices.then(|| list.texts("college_id"));
        json!({"profile": cells.collect::<Map<_, _>>(), "choices": choices}).to_string()
    };
    top.only("rank", "1").texts("student_id").iter().map(request).collect()
}

/// Colleges come in twos, 0 with 1, 2 with 3 and so on, and no profile tells who wants which.
fn twins() -> Project {
    let list = |id: i64| [(id, id % 20, 1), (id, (id % 20) ^ 1, 2)];
    let choices: Vec<_> = (0..1000).flat_map(list).collect();
    let project = Project::bare(1000, 20, &choices);
    project.configure("score.completions = true");
    project
}

#[test]
fn choices_that_go_together_complete_each_other() {
    let run = twins().run(&["split.validation=0.1", "split.test=0.1"]);
    let ndcg = |model, metric| run.metric(model, "test", metric, 10);
    assert!(ndcg("matchrank", "completion_ndcg") > 0.99 && ndcg("matchrank", "ndcg") < 0.5);
    assert!(ndcg("popularity", "completion_ndcg") < 0.5);
    let answers = run.recommend(&[r#"{"choices": [6]}"#, r#"{"choices": ["6", 13.0, 6]}"#], 2);
    assert_eq!(colleges(&answers[0])[0], "7");
    let mut both = colleges(&answers[1]);
    both.sort();
    assert_eq!(both, ["12", "7"]);
    let best = Model::load(&run.folder).unwrap().recommend(&Profile::new().with_choices([6]), 1);
    assert_eq!(best.unwrap()[0].college_id, "7");
}

#[test]
fn completion_metrics_never_come_from_choices_that_the_model_was_shown() {
    let project = twins();
    let flags = ["split.validation=0.1", "split.test=0.1"];
    let run = project.run(&flags);
    let each = run.table("student_metrics").only("metric", "completion_ndcg");
    assert_eq!(each.only("split", "train").len(), 0);
    // Test students now pair colleges in a way that no training student does.
    let tested = each.only("split", "test").texts("student_id");
    project.edit("preferences", |table| {
        let students = table.texts("student_id");
        table.respell("college_id", |row, id| {
            match row % 2 == 1 && tested.contains(&students[row]) {
                true => (id.parse::<u32>().unwrap() ^ 2).to_string(),
                false => id.to_owned(),
            }
        })
    });
    assert!(project.run(&flags).metric("matchrank", "test", "completion_ndcg", 10) < 0.4);
}

#[test]
fn recommend_gives_the_batchs_top_k_and_its_completions() {
    let sample = Project::sample();
    sample.configure("features.same = [['region', 'region']]");
    for project in [sample, crate::pair_features::located()] {
        let run = project.run(&["score.completions=true", "score.top_k=3"]);
        for (table, with_choices) in [("recommendations", false), ("completions", true)] {
            let top = run.table(table).rows(0..300);
            let answers = run.recommend(&requests(&project, &top, with_choices), 3);
            assert_close(&scores(&answers), &top.floats("score"), 1e-4);
            let first: Vec<_> = answers.iter().map(|answer| colleges(answer).remove(0)).collect();
            assert_eq!(first, top.only("rank", "1").texts("college_id"), "{table}");
        }
    }
}

#[test]
fn completions_are_asked_for_leave_out_the_chosen_and_change_no_other_table() {
    let project = Project::sample();
    let [plain, personal] =
        ["false", "true"].map(|x| project.run(&[&format!("score.completions={x}")]));
    assert!(!plain.folder.join("completions").exists());
    assert_eq!(plain.table("recommendations"), personal.table("recommendations"));
    let keys = |table: Table| table.texts("student_id").into_iter().zip(table.texts("college_id"));
    let chosen: std::collections::HashSet<_> = keys(project.input("preferences")).collect();
    assert_eq!(personal.table("completions").len(), 2000 * 10);
    assert!(keys(personal.table("completions")).all(|key| !chosen.contains(&key)));
}

#[test]
fn a_bad_line_gets_an_error_and_the_next_is_read() {
    let run = Project::sample().run(&[]);
    let deep = "[".repeat(100_000);
    let cases = [
        ("gpa=3", "a line is"),
        ("", "a line is"),
        ("[{}, []]", "a line is"),
        (&deep, "a line is"),
        (r#"{"profil": {}}"#, "unknown field `profil`"),
        (r#"{"profile": {"gpa": "high"}}"#, "`gpa`: `high` is not a number"),
        (r#"{"choices": 104}"#, "expected a sequence"),
    ];
    let lines: Vec<_> = cases.iter().flat_map(|case| [case.0, "{}\r"]).collect();
    let answers = run.recommend(&lines, 4);
    assert_eq!(answers.len(), lines.len());
    for (two, (_, words)) in answers.chunks(2).zip(cases) {
        assert!(two[0]["error"].as_str().unwrap().contains(words), "{}", two[0]);
        assert_eq!(colleges(&two[1]).len(), 4);
    }
}

#[test]
fn each_line_is_answered_before_the_next_is_sent() {
    let run = Project::sample().run(&[]);
    let mut command = matchrank();
    command.arg("recommend").arg(&run.folder).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for _ in 0..2 {
        writeln!(child.stdin.as_ref().unwrap(), "{{}}").unwrap();
        let answer = serde_json::from_str(&answers.next().unwrap().unwrap()).unwrap();
        assert_eq!(colleges(&answer).len(), 10);
    }
    drop(child.stdin.take());
    assert!(child.wait().unwrap().success());
}

#[test]
fn an_unused_column_is_named_once() {
    let project = Project::sample();
    let run = project.run(&[]);
    project.write("lines", "{\"profile\": {\"GPA\": 3, \"nickname\": \"law\"}}\n".repeat(2));
    let lines = std::fs::File::open(project.path("lines")).unwrap();
    let output = matchrank().arg("recommend").arg(&run.folder).stdin(lines).output().unwrap();
    let log = crate::project::stderr(&output);
    assert_eq!(log.trim_end(), "warning: the model does not use the profile's \"nickname\"");
}
