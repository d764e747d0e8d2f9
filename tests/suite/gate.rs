//! The gate, and drift in the inputs.

use rand::RngExt;
use rand::seq::SliceRandom;

use crate::project::{Project, draws, stdout};
use crate::race::without_signal;
use crate::table::{Table, floats, ints, texts};

const JOIN: &str = "check how the lists were joined";

/// The sample, once it has been published, with no `[gate]` in its file.
fn published() -> Project {
    let project = Project::sample();
    project.run(&[]);
    project
}

/// Gives the lists of the students with these ids to each other.
fn shuffle_lists(project: &Project, ids: std::ops::Range<i64>, seed: u64) {
    let mut owners = Vec::from_iter(ids.clone());
    owners.shuffle(&mut draws(seed));
    let owner = |id| if ids.contains(&id) { owners[(id - ids.start) as usize] } else { id };
    project.edit("preferences", |table| {
        let ids = table.floats("student_id").into_iter().map(|id| owner(id as i64));
        table.with("student_id", ints(ids))
    });
}

fn cut_lists(project: &Project) {
    project.edit("preferences", |table| table.rows(0..table.len() * 7 / 10));
}

#[test]
fn lists_shuffled_among_the_students_are_stopped() {
    for (seed, keys) in (0..).zip(["", "train.warm_start = true", "[gate]"]) {
        let project = published();
        project.configure(keys);
        shuffle_lists(&project, 1..2001, seed);
        let output = project.exits(3, &["--run-id=broken", "--json"], &[JOIN, "runs/broken"]);
        assert!(String::from_utf8_lossy(&output.stdout).contains(r#""status": "refused""#));
        assert!(project.path("out/runs/broken/metrics.parquet").is_file());
        assert!(stdout(&project.call("status", &[])).contains("refused"));
        assert_eq!(project.call("rollback", &["broken"]).status.code(), Some(2));

        project.exits(3, &["--run-id=broken", "--force"], &[JOIN]);
        let accepted = project.run(&["--run-id=broken", "--accept"]);
        assert_eq!(accepted.manifest["gate"]["accepted"], true);
        assert_eq!(project.latest().unwrap(), "broken");
    }
}

#[test]
fn shuffled_lists_are_stopped_where_no_model_beats_popularity() {
    let project = without_signal(500, 3, 0);
    project.run(&[]);
    shuffle_lists(&project, 0..500, 0);
    project.exits(3, &[], &["unchanged validation students", JOIN]);
}

#[test]
fn half_of_the_lists_shuffled_are_stopped_unless_max_drop_allows_it() {
    let project = Project::synthetic(5000, 60);
    project.run(&[]);
    shuffle_lists(&project, 1..2501, 0);
    project.exits(3, &[], &["the profiles tell only", JOIN]);
    project.exits(3, &["gate.max_drop=0.06"], &[JOIN]);
    project.run(&["gate.max_drop=0.6"]);
}

#[test]
fn a_new_intake_is_published_unless_its_lists_are_shuffled() {
    // With the ids of the last intake, and with new ones.
    for first_id in [1, 5001] {
        let project = Project::synthetic(4000, 60);
        let tables = ["students", "preferences"].map(|name| (name, project.input(name)));
        let admit = |intake: i64, first_id: i64| {
            for (name, table) in &tables {
                let place = |id: &str| id.parse::<i64>().unwrap() - 1;
                let table = table.filter("student_id", |id| place(id) / 2000 == intake);
                let ids =
                    table.texts("student_id").into_iter().map(|x| first_id + place(&x) % 2000);
                project.put(name, table.with("student_id", ints(ids)));
            }
        };
        admit(0, 1);
        project.run(&[]);
        admit(1, first_id);
        shuffle_lists(&project, first_id..first_id + 2000, 0);
        project.exits(3, &[], &[JOIN]);
        admit(1, first_id);
        assert!(project.run(&[]).manifest["gate"]["published_ndcg"].is_f64());
    }
}

#[test]
fn shuffled_lists_are_stopped_where_the_published_run_keeps_no_validation_lists() {
    let project = published();
    let mut manifest = project.run(&[]).manifest;
    manifest["files"].as_object_mut().unwrap().retain(|name, _| !name.starts_with("lists/"));
    project.write("out/latest/manifest.json", manifest.to_string());
    let lists = project.input("preferences");
    shuffle_lists(&project, 1..2001, 0);
    project.exits(3, &[], &["the lead over popularity has fallen"]);
    project.put("preferences", lists.rows(50..lists.len()));
    project.run(&[]);
}

#[test]
fn profiles_that_have_lost_a_column_are_stopped() {
    let project = published();
    let blind = ["students.columns=[]", "gate=true"];
    project.exits(3, &blind, &["other profiles of the same students"]);
    project.edit("students", |table| table.respell("interest", |_, _| String::new()));
    project.exits(3, &[], &["other profiles of the same students"]);
}

#[test]
fn nights_on_which_every_model_does_worse_are_published() {
    // Each day brings 100 students, and their choices spread over more and more colleges.
    let (project, draws) = (Project::empty(), &mut draws(0));
    project.configure("preferences.ranked = false\ntrain.warm_start = true");
    project.put("colleges", Table::new([("college_id", ints(0..300))]));
    let mut choice = |student: i64| {
        let spread = 10.0 * 1.15f64.powi(student as i32 / 100);
        (-spread * draws.random::<f64>().ln()) as i64 % 300
    };
    let choices = Vec::from_iter((0..3 * 2000).map(|row| (row / 3, choice(row / 3))));
    let nights = (0..10).map(|night| {
        let window = &choices[300 * night..300 * (night + 10)];
        let students = window.iter().map(|x| x.0);
        project.put("students", Table::new([("student_id", ints(students.clone().step_by(3)))]));
        let colleges = ints(window.iter().map(|x| x.1));
        project.put(
            "preferences",
            Table::new([("student_id", ints(students)), ("college_id", colleges)]),
        );
        project.run(&[]).validation_ndcg()
    });
    let nights = Vec::from_iter(nights);
    assert!(nights[9] < 0.7 * nights[0], "{nights:?}");
}

#[test]
fn a_drop_within_the_noise_of_a_few_students_is_published() {
    let project = Project::sample();
    let tables = ["students", "preferences"].map(|name| (name, project.input(name)));
    let drops = (0..12).filter_map(|night| {
        let is_in = |id: &str| (1..=200).contains(&(id.parse::<i64>().unwrap() - 150 * night));
        tables
            .iter()
            .for_each(|(name, table)| project.put(name, table.filter("student_id", is_in)));
        let run = project.run(&[]);
        Some(1.0 - run.validation_ndcg() / run.manifest["gate"]["published_ndcg"].as_f64()?)
    });
    let drops = Vec::from_iter(drops);
    assert!(drops.len() == 11 && drops.iter().any(|&drop| drop > 0.05), "{drops:?}");
}

#[test]
fn the_gate_is_on_for_the_same_settings_wherever_the_tables_are() {
    let project = Project::sample();
    assert!(project.run(&["train.loss=ranknet"]).manifest["gate"].is_null());
    cut_lists(&project);
    project.put("tuesday", project.input("preferences"));
    let neutral = [
        "preferences.path=tuesday.parquet",
        "keep=3",
        "seed=1",
        "score.top_k=3",
        "evaluate.cutoffs=[3]",
        "train.warm_start=true",
        "demand={}",
    ];
    project.exits(3, &neutral, &["preferences has"]);
    assert!(project.run(&["gate=false"]).manifest["gate"].is_null());

    project.edit("preferences", |table| table.rows(0..table.len() / 2));
    project.exits(3, &["students.ignore=['born']", "gate=true"], &["preferences has"]);
    assert!(project.run(&["students.ignore=['born']"]).manifest["gate"].is_null());
    project.refuses(&["gate=3"], &["`gate`", "false"]);
    project.refuses(&["gate.max_drop=much"], &["`gate.max_drop`"]);
}

#[test]
fn another_question_about_the_seats_is_not_the_same_settings() {
    let project = Project::sample();
    project.run(&["assign={}"]);
    cut_lists(&project);
    project.exits(3, &["assign.seed=1"], &["preferences has"]);
    assert!(project.run(&["simulate.draws=2"]).manifest["gate"].is_null());
}

#[test]
fn tables_that_a_stored_model_scores_pass_the_gate_too() {
    let trained = Project::sample().run(&[]);
    let project = Project::sample();
    project.configure(&format!("model = '{}'", trained.folder.display()));
    project.run(&[]);
    let lists = project.input("preferences");
    shuffle_lists(&project, 1..2001, 0);
    project.exits(3, &[], &[JOIN]);
    project.put("preferences", lists.rows(50..lists.len()));
    project.run(&[]);
}

#[test]
fn without_validation_students_the_default_gate_still_counts_rows() {
    let project = Project::sample();
    project.configure("split.validation = 0\ntrain.epochs = 1");
    project.run(&[]);
    project.run(&["seed=1"]);
    cut_lists(&project);
    project.exits(3, &[], &["preferences has"]);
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
    let project = published();
    cut_lists(&project);
    project.exits(3, &[], &["preferences has", "`gate.max_row_drop`"]);
    project.exits(3, &["gate.max_drop=0.5"], &["preferences has", "`gate.max_row_drop`"]);
    project.run(&["gate.max_drop=0.5", "gate.max_row_drop=0.4"]);
}

#[test]
fn a_table_of_priorities_that_has_shrunk_is_stopped() {
    let project = Project::sample();
    let pairs = project.input("preferences").without("rank");
    let scores = floats((0..pairs.len()).map(|row| row as f64));
    project.put("priorities", pairs.with("score", scores));
    project.configure("assign.priorities = 'priorities.parquet'");
    project.run(&[]);
    project.edit("priorities", |table| table.rows(0..table.len() * 7 / 10));
    project.exits(3, &[], &["priorities has"]);
    project.put("priorities2", project.input("priorities"));
    project.put("priorities", project.input("priorities").rows(0..10));
    project.exits(3, &["assign.priorities=priorities2.parquet"], &["priorities has"]);
    project.put("other_policy", project.input("priorities"));
    project.run(&["assign.priorities=other_policy.parquet"]);
}

#[test]
fn earlier_periods_do_not_hide_that_the_last_one_has_lost_its_lists() {
    let project = Project::sample();
    let year = |id: &f64| if *id > 1800.0 { 2025.0 } else { 2024.0 };
    for name in ["students", "preferences"] {
        project.edit(name, |table| {
            table.clone().with("year", floats(table.floats("student_id").iter().map(year)))
        });
    }
    project.edit("colleges", |table| {
        table.rows((0..60).chain(0..60)).with("year", floats([[2024.0; 60], [2025.0; 60]].concat()))
    });
    project.run(&["period=year"]);
    project.edit("preferences", |table| table.only("year", "2024.0"));
    project.exits(3, &["period=year"], &["period 2025 has 0 choices"]);
}

#[test]
fn profiles_that_are_on_the_wrong_colleges_are_stopped() {
    let project = published();
    project.edit("colleges", |table| {
        let ids = table.rows((0..60).map(|row| row * 7 % 60)).column("college_id").clone();
        table.with("college_id", ids)
    });
    project.exits(3, &[], &["each college has its own profile"]);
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
    let run = project.run(&["gate=false"]);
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
