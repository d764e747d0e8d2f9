//! The default, which chooses the loss and the penalty on the validation students.

use rand::RngExt;
use serde_json::Value;

use crate::project::{Project, Run, draws, stdout};
use crate::table::{Table, floats, ints, texts};

fn chosen(run: &Run) -> (&str, f64) {
    let training = &run.manifest["training"];
    (training["loss"].as_str().unwrap(), training["l2"].as_f64().unwrap())
}

fn trials(run: &Run) -> &[Value] {
    run.manifest["training"]["race"].as_array().unwrap()
}

fn naming(project: &Project, (loss, l2): (&str, f64), flags: &[&str]) -> Run {
    let keys = [format!("train.loss={loss}"), format!("train.l2={l2}")];
    project.run(&[&[&*keys[0], &keys[1]], flags].concat())
}

/// Lists of one length among 200 colleges, drawn by popularity whatever the profiles say.
pub fn without_signal(students: i64, length: usize, seed: u64) -> Project {
    let (project, draws) = (Project::empty(), &mut draws(seed));
    for (name, id, count) in [("students", "student_id", students), ("colleges", "college_id", 200)]
    {
        let size = floats((0..count).map(|_| draws.random()));
        let kind = texts((0..count).map(|_| format!("kind {}", draws.random_range(0..6))));
        project.put(name, Table::new([(id, ints(0..count)), ("size", size), ("kind", kind)]));
    }
    let lists = (0..students).flat_map(|_| {
        let mut colleges = Vec::from_iter(0..200);
        // The first to finish of exponential waits is a draw by their rates.
        colleges.sort_by_cached_key(|&x| {
            (-1e6 * draws.random::<f64>().ln() * (x * 37 % 200 + 5) as f64) as u64
        });
        colleges.into_iter().take(length)
    });
    let (colleges, rows) = (ints(lists), || 0..students * length as i64);
    let (owners, ranks) =
        (ints(rows().map(|x| x / length as i64)), ints(rows().map(|x| 1 + x % length as i64)));
    project.put(
        "preferences",
        Table::new([("student_id", owners), ("college_id", colleges), ("rank", ranks)]),
    );
    project
}

#[test]
fn the_summary_and_the_manifest_name_a_winner_that_gives_the_same_model() {
    let project = Project::sample();
    let summary = stdout(&project.command(&[]).output().unwrap());
    let run = project.run(&["--threads=1", "--force"]);
    let (loss, l2) = chosen(&run);
    assert!(summary.contains(&format!("{loss}, l2 {l2}, chosen in {} trials", trials(&run).len())));
    assert_eq!(run.manifest["settings"]["train"]["loss"], "auto");
    for loss in ["ranknet", "lambdarank", "plackett-luce"] {
        assert!(trials(&run).iter().any(|x| x["loss"] == loss && x["validation_ndcg"].is_f64()));
    }
    assert_eq!(naming(&project, (loss, l2), &[]).scores(), run.scores());
}

#[test]
fn only_the_plain_method_takes_ranknet_without_a_race() {
    let project = Project::sample();
    project.configure("train.epochs = 1\nstudents.columns = ['gpa']");
    let raw = ["features.raw=true", "colleges.columns=['admission_rate']"];
    for keys in [&["train.mode=reference"][..], &raw] {
        let run = project.run(keys);
        assert!(chosen(&run).0 == "ranknet" && trials(&run).is_empty(), "{keys:?}");
    }
    let run = project.run(&["train.learning_rate=0.1"]);
    assert!(trials(&run).len() > 3 && run.manifest["training"]["learning_rate"] == 0.1);
    let run = project.run(&["train.l2=7"]);
    assert!(
        trials(&run).len() == 3
            && trials(&run).iter().all(|x| x["l2"] == 7.0)
            && chosen(&run).1 == 7.0
    );
    assert!(!trials(&project.run(&[raw[0], raw[1], "train.loss=auto"])).is_empty());
    project.refuses(&["train.loss=auto", "train.mode=reference"], &["`train.loss`"]);
    project.refuses(&["train.loss=best"], &["`auto`"]);
}

#[test]
fn a_few_validation_students_decide_nothing() {
    for share in ["split.validation=0", "split.validation=0.002"] {
        let run = Project::sample().run(&[share]);
        assert!(trials(&run).is_empty() && chosen(&run).0 == "plackett-luce");
    }
}

#[test]
fn a_warm_start_keeps_the_published_choice() {
    let project = Project::sample();
    project.run(&["train.loss=lambdarank", "train.l2=7"]);
    for seed in ["seed=1", "seed=2"] {
        let warm = project.run(&["train.warm_start=true", seed]);
        assert!(chosen(&warm) == ("lambdarank", 7.0) && trials(&warm).is_empty());
    }
}

#[test]
fn where_lists_ignore_the_profiles_the_default_is_level_with_popularity() {
    for (seed, (students, length)) in
        (0..).zip([(300, 3), (3000, 3), (150, 60), (1000, 60)].repeat(3))
    {
        let run = without_signal(students, length, seed).run(&[]);
        let [ours, theirs] = ["matchrank", "popularity"].map(|x| run.metric(x, "test", "ndcg", 10));
        assert!(ours > theirs - 0.005, "seed {seed}: {ours} {theirs}");
    }
}

#[test]
fn popularity_is_a_whole_model_that_the_next_night_may_replace() {
    let project = without_signal(1000, 3, 0);
    let keys = ["train.refit=true", "evaluate.folds=2", "demand={}"];
    let run = project.run(&keys);
    assert!(run.log.contains("no sign that a trained model beats popularity"), "{}", run.log);
    assert_eq!(naming(&project, chosen(&run), &keys).scores(), run.scores());
    let best = |run: &Run| run.table("recommendations").texts("college_id");
    let cosine = project.run(&[keys[0], "score.similarity=cosine"]);
    assert_eq!(best(&cosine), best(&run));
    let next = project.run(&["train.warm_start=true"]);
    assert!(next.log.contains("starts cold") && !trials(&next).is_empty());
}

#[test]
fn the_race_reads_no_test_students_list() {
    let project = Project::split_sample();
    let before = project.run(&[]);
    project.edit("preferences", |table| table.filter("student_id", |id| !id.ends_with('0')));
    assert_eq!(trials(&project.run(&["--force"])), trials(&before));
}
