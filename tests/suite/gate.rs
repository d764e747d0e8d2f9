//! The gate, and drift in the inputs.

use rand::seq::SliceRandom;

use crate::project::{Project, draws, stdout};
use crate::table::{floats, ints, texts};

fn gated() -> Project {
    let project = Project::sample();
    project.configure("[gate]");
    project.run(&[]);
    project
}

#[test]
fn lists_shuffled_among_the_students_are_stopped() {
    for seed in 0..3 {
        let project = gated();
        let mut owners: Vec<i64> = (1..=2000).collect();
        owners.shuffle(&mut draws(seed));
        project.edit("preferences", |table| {
            let ids = table.floats("student_id").into_iter().map(|id| owners[id as usize - 1]);
            table.with("student_id", ints(ids))
        });
        let output = project.exits(3, &["--run-id=broken", "--json"], &["recorded", "runs/broken"]);
        assert!(String::from_utf8_lossy(&output.stdout).contains(r#""status": "refused""#));
        assert!(project.path("out/runs/broken/metrics.parquet").is_file());
        assert!(stdout(&project.call("status", &[])).contains("refused"));
        assert_eq!(project.call("rollback", &["broken"]).status.code(), Some(2));

        project.exits(3, &["--run-id=broken", "--force"], &["recorded"]);
        let accepted = project.run(&["--run-id=broken", "--accept"]);
        assert_eq!(accepted.manifest["gate"]["accepted"], true);
        assert_eq!(project.latest().unwrap(), "broken");
    }
}

#[test]
fn the_published_model_is_rated_on_the_same_students() {
    let project = Project::sample();
    project.configure("[gate]");
    let published = project.run(&[]).validation_ndcg();
    let flags = ["train.l2=10000", "--accept"];
    let worse = project.run(&flags);
    let gate = &worse.manifest["gate"];
    assert!((gate["published_ndcg"].as_f64().unwrap() - published).abs() < 1e-9);
    assert!(gate["reasons"].to_string().contains("below the published model's"));
}

#[test]
fn a_first_run_must_not_lose_to_popularity() {
    let project = Project::sample();
    project.configure("[gate]");
    let crippled = ["features.raw=true", "students.columns=['gpa']", "colleges.columns=['public']"];
    project.exits(3, &crippled, &["below popularity's"]);
    let error = matchrank::Pipeline::new(project.path("pipeline.toml"));
    let error =
        crippled.iter().map(|x| x.split_once('=').unwrap()).fold(error, |p, x| p.set(x.0, x.1));
    assert_eq!(error.run().unwrap_err().kind(), matchrank::ErrorKind::Refused);
    project.refuses(&["split.validation=0"], &["[gate] needs validation students"]);
}

#[test]
fn a_table_that_has_shrunk_is_stopped() {
    let project = gated();
    project.edit("preferences", |table| table.rows(0..table.len() * 7 / 10));
    project.exits(3, &["gate.max_drop=0.5"], &["preferences has", "`gate.max_row_drop`"]);
    project.run(&["gate.max_drop=0.5", "gate.max_row_drop=0.4"]);
}

#[test]
fn drift_is_recorded_and_large_drift_is_a_warning() {
    let project = Project::sample();
    project.run(&[]);
    assert!(!project.run(&["seed=1"]).log.contains("drift"));
    project.edit("students", |table| {
        let percent = floats(table.floats("gpa").into_iter().map(|gpa| gpa * 25.0));
        let table = table.with("gpa", percent);
        let table =
            table.respell("income", |row, old| if row % 2 == 0 { "" } else { old }.to_owned());
        table.respell("region", |row, old| if row < 10 { "Abroad" } else { old }.to_owned())
    });
    let run = project.run(&[]);
    let drift = &run.manifest["drift"];
    assert_eq!(drift["rows"]["students"], serde_json::json!([2000, 2000]));
    assert_eq!(
        drift["columns"]["students.region"]["new_categories"],
        serde_json::json!(["abroad"])
    );
    assert_eq!(drift["large"].as_array().unwrap().len(), 2);
    for words in ["100% of the values of `students.gpa`", "`students.income` went from"] {
        assert!(run.log.contains(words), "{}", run.log);
    }
}

#[test]
fn a_student_whom_the_published_model_cannot_score_is_left_out_alone() {
    let choices: Vec<_> = (0..1000).map(|student| (student, student % 2, 1)).collect();
    let project = Project::bare(1000, 20, &choices);
    project.edit("colleges", |table| table.with("size", floats((0..20).map(f64::from))));
    let with_first = |first: f64| {
        let taste = (0..1000).map(|at| if at == 0 { first } else { f64::from(at % 2 * 2 - 1) });
        let split = (0..1000).map(|at| if at < 100 { "validation" } else { "train" });
        project.edit("students", |x| x.with("taste", floats(taste)).with("split", texts(split)));
    };
    let run = |flag| project.run(&["gate={}", "split={column='split'}", "--accept", flag]);
    with_first(-1.0);
    let published = run("features.raw=true").validation_ndcg();
    with_first(-1e30);
    let rated = &run("features.raw=false").manifest["gate"]["published_ndcg"];
    assert!((rated.as_f64().unwrap() - published).abs() < 0.011, "{rated} and {published}");
}
