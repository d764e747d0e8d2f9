//! `evaluate` and `compare`.

use std::process::Output;

use crate::project::{Project, Run, in_repository, matchrank, stderr, stdout};
use crate::table::{Table, assert_close, floats, ints, texts};

fn evaluate(project: &Project, scores: &str, flags: &[&str]) -> Output {
    let [scores, output] =
        [scores, "metrics.parquet"].map(|name| project.path(name).display().to_string());
    project.call("evaluate", &[&[&scores, "--output", &output][..], flags].concat())
}

fn evaluated(project: &Project, scores: &str, flags: &[&str]) -> Table {
    stdout(&evaluate(project, scores, flags));
    project.input("metrics")
}

/// A run's whole matrix, as a row a score.
fn long_scores(run: &Run) -> Table {
    let (scores, colleges) = (run.scores(), run.college_ids());
    let students = texts(scores.keys().flat_map(|id| vec![id; colleges.len()]));
    let college_ids = texts(scores.keys().flat_map(|_| &colleges));
    Table::new([
        ("student_id", students),
        ("college_id", college_ids),
        ("score", floats(run.flat_scores())),
    ])
}

#[track_caller]
fn assert_same_metrics(a: &Table, b: &Table) {
    for name in ["split", "slice_column", "slice_value", "metric", "k", "students"] {
        assert!(a.texts(name) == b.texts(name), "{name}");
    }
    assert_close(&a.floats("value"), &b.floats("value"), 1e-6);
}

#[test]
fn a_runs_own_scores_give_its_metrics_in_full_or_as_a_top() {
    let project = Project::sample();
    project.configure("evaluate.slices = ['interest']");
    for convention in ["matchrank", "trec_eval", "boosters"] {
        let key = format!("evaluate.convention={convention}");
        let run = project.run(&[&key]);
        let own = run.table("metrics.parquet");
        project.put("other", long_scores(&run));
        let full = evaluated(&project, "other.parquet", &["--set", &key]);
        assert_eq!((full.names(), full.texts("model")[0].as_str()), (own.names(), "other"));
        assert_same_metrics(&full, &own);

        project.write("top.csv", run.table("recommendations").without("score").plain_csv());
        let cut = |table: Table| table.filter("k", |k| !k.is_empty());
        for top in ["out/latest/recommendations", "top.csv"] {
            assert_same_metrics(
                &cut(evaluated(&project, top, &["--set", &key])),
                &cut(own.clone()),
            );
        }
    }
}

#[test]
fn closed_colleges_and_distance_count_as_in_a_run() {
    let project = crate::pair_features::located();
    for (name, count) in [("students", 400), ("colleges", 40)] {
        project.edit(name, |table| table.with("grade", ints((0..count).map(|id| id % 4))));
    }
    let everything = long_scores(&project.run(&[]));
    project.configure("eligibility.same = [['grade', 'grade']]");
    let run = project.run(&[]);
    let open = long_scores(&run).floats("score");
    let boosted = floats(open.iter().map(|score| if score.is_nan() { 99.0 } else { *score }));
    project.put("other", everything.with("score", boosted));
    assert_same_metrics(&evaluated(&project, "other.parquet", &[]), &run.table("metrics.parquet"));
}

#[test]
fn the_worked_case_under_each_convention() {
    let project = Project::bare(1, 5, &[(0, 0, 1), (0, 1, 2), (0, 2, 3)]);
    project.configure("evaluate.levels = 3\nevaluate.cutoffs = [2, 5]");
    project.write("b.csv", "student_id,college_id,score\n0,1,5\n0,3,4\n0,0,3\n0,4,2\n0,2,1\n");
    for (convention, metric, expected) in [
        ("matchrank", "ndcg", [0.4693, 0.8162]),
        ("boosters", "ndcg", [0.3374, 0.7332]),
        ("matchrank", "map", [0.5, 0.7556]),
        ("trec_eval", "map", [0.3333, 0.7556]),
    ] {
        let table =
            evaluated(&project, "b.csv", &[&format!("--set=evaluate.convention={convention}")]);
        assert_close(
            &table.only("model", "b").only("metric", metric).floats("value"),
            &expected,
            5e-5,
        );
    }
}

#[test]
fn leaving_students_out_gains_nothing() {
    let project = Project::split_sample();
    let run = project.run(&[]);
    project.put("some", run.table("recommendations").filter("student_id", |id| id.ends_with("00")));
    assert!(
        stderr(&evaluate(&project, "some.parquet", &[]))
            .contains("180 test student(s) have no score")
    );
    let rows = project
        .input("metrics")
        .only("model", "some")
        .only("slice_column", "")
        .only("metric", "ndcg");
    assert_eq!(
        (rows.texts("split"), rows.floats("students")),
        (vec!["test".to_owned(); 2], vec![200.0; 2])
    );
    assert!(rows.floats("value")[1] < 0.5 * run.metric("matchrank", "test", "ndcg", 10));
}

#[test]
fn bad_scores_are_named_and_no_other_file_is_written_over() {
    let project = Project::sample();
    for (rows, words) in [
        ("student_id,college_id,points\n1,101,2", "no column `score`"),
        (
            "student_id,college_id,score\n1,101,2\n1,101,3",
            "repeat the same student and college: line 3",
        ),
        ("student_id,college_id,score\n1,999,2", "no profile"),
        ("student_id,college_id,score\n1,101,high", "`high` (line 2)"),
        ("student_id,college_id,score\n1,101,", "`score` is empty"),
    ] {
        project.write("bad.csv", rows);
        let output = evaluate(&project, "bad.csv", &[]);
        assert!(
            output.status.code() == Some(2) && stderr(&output).contains(words),
            "{}",
            stderr(&output)
        );
    }
    project.run(&[]);
    for kept in ["students.parquet", "out/latest/metrics.parquet"] {
        let paths = ["out/latest/recommendations", kept]
            .map(|name| project.path(name).display().to_string());
        assert!(
            stderr(&project.call("evaluate", &[&paths[0], "--output", &paths[1]]))
                .contains("would be lost")
        );
    }
}

fn compare(project: &Project, runs: [&Run; 2]) -> Output {
    let folders = runs.map(|run| &run.folder);
    matchrank()
        .arg("compare")
        .args(folders)
        .arg("--output")
        .arg(project.path("gaps.parquet"))
        .output()
        .unwrap()
}

#[test]
fn compare_pairs_the_students_overall_and_by_slice() {
    let project = Project::split_sample();
    let worse =
        project.run(&["students.ignore=['interest']", "evaluate.slices=['first_generation']"]);
    let better = project.run(&[]);
    let text = stdout(&compare(&project, [&worse, &better]));
    assert!(
        text.contains("first_generation: true")
            && text.contains("better")
            && !text.contains("worse"),
        "{text}"
    );
    let gaps = project.input("gaps").only("split", "test").only("metric", "ndcg").only("k", "10");
    let each = |run: &Run| {
        run.table("student_metrics")
            .only("split", "test")
            .only("metric", "ndcg")
            .only("k", "10")
            .floats("value")
    };
    let differences: Vec<_> = each(&better).iter().zip(each(&worse)).map(|(a, b)| a - b).collect();
    let mean = differences.iter().sum::<f64>() / 200.0;
    let error =
        (differences.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / 199.0 / 200.0).sqrt();
    let found = ["difference", "low"].map(|name| gaps.only("slice_column", "").floats(name)[0]);
    assert_close(&found, &[mean, mean - 1.971_957 * error], 1e-7);
    assert_eq!(
        gaps.only("slice_column", "first_generation").floats("students").iter().sum::<f64>(),
        200.0
    );

    stdout(&compare(&project, [&better, &better]));
    assert!(project.input("gaps").floats("p_value").iter().all(|&p| p == 1.0));
    let other_gains = project.run(&["evaluate.levels=3"]);
    assert!(stderr(&compare(&project, [&better, &other_gains])).contains("`evaluate.levels`"));
    let resplit = Project::sample().run(&[]);
    assert!(stderr(&compare(&project, [&better, &resplit])).contains("held out in one run only"));
}

#[test]
fn compare_takes_a_table_of_scores_in_place_of_either_run() {
    let project = Project::split_sample();
    project.configure(
        "evaluate.slices = ['region']\nscore.top_k = 60\neligibility.same = [['region', 'region']]",
    );
    let (worse, better) = (project.run(&["students.ignore=['interest']"]), project.run(&[]));
    stdout(&compare(&project, [&worse, &better]));
    let of_runs = project.input("gaps");
    let call = |paths: [&std::path::Path; 2]| {
        matchrank()
            .arg("compare")
            .args(paths)
            .arg("--output")
            .arg(project.path("gaps.parquet"))
            .output()
            .unwrap()
    };
    // The run holds all that is needed.
    std::fs::remove_file(project.path("preferences.parquet")).unwrap();
    stdout(&call([&worse.folder.join("recommendations"), &better.folder]));
    for name in ["difference", "p_value", "students"] {
        assert_close(&project.input("gaps").floats(name), &of_runs.floats(name), 1e-6);
    }
    let tested = better.table("recommendations").filter("student_id", |id| id.ends_with('0'));
    project.write("peer.csv", tested.plain_csv());
    let (peer, done) = (project.path("peer.csv"), call([&worse.folder, &project.path("peer.csv")]));
    assert!(done.status.success() && done.stderr.is_empty(), "{}", stderr(&done));
    let gaps = project.input("gaps");
    assert!(gaps.texts("model").iter().all(|name| name == "peer"));
    assert_close(
        &gaps.floats("difference"),
        &of_runs.only("split", "test").floats("difference"),
        1e-6,
    );
    assert!(stderr(&call([&peer, &peer])).contains("is a run"));
    assert!(
        stderr(&call([&in_repository("tests/fixtures/run-v1"), &peer])).contains("run it again")
    );
}

#[test]
fn a_stored_run_of_format_1_can_be_compared() {
    let run = in_repository("tests/fixtures/run-v1");
    assert!(
        stdout(&matchrank().arg("compare").args([&run, &run]).output().unwrap())
            .contains("+0.0000")
    );
}

#[test]
fn blank_scores_are_counted_and_an_empty_column_is_refused() {
    let project = Project::sample();
    let given = project.run(&[]).table("recommendations");
    for (blanks, words) in [(3, "3 row(s) have no `score`"), (usize::MAX, "`score` is empty")] {
        let blank = |row, score: &str| if row < blanks { String::new() } else { score.to_owned() };
        project.write("given.csv", given.rows(0..given.len()).respell("score", blank).plain_csv());
        let log = stderr(&evaluate(&project, "given.csv", &[]));
        assert!(log.contains(words), "{log}");
    }
}
