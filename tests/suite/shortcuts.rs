//! The ways in which a run saves work give the results of the plain ways.

use rand::RngExt;

use crate::project::{Project, draws};
use crate::table::{Table, assert_close, floats, ints, texts};

#[test]
fn one_pass_over_the_scores_gives_the_tables_of_two() {
    let (project, flags) = (Project::sample(), ["score.completions=true"]);
    let together = project.run(&flags);
    project.exits(0, &[&flags[..], &["output=apart", "--until=score"]].concat(), &[]);
    project.exits(
        0,
        &[&flags[..], &["output=apart"]].concat(),
        &["score: up to date", "evaluate: done"],
    );
    for name in
        ["recommendations", "scores", "completions", "student_metrics", "comparisons.parquet"]
    {
        assert!(
            together.table(name) == Table::read(&project.path("apart/latest").join(name)),
            "{name}"
        );
    }
    let stages = std::fs::read_dir(project.path("out/cache")).unwrap().count();
    assert_eq!(stages, together.manifest["cache"].as_array().unwrap().len());
}

/// Each student has 8 of 320 colleges open, and prefers those whose ids suit their kind.
fn restricted() -> Project {
    let (project, noise) = (Project::empty(), &mut draws(0));
    let mut lists = Vec::new();
    for student in 0..4000 {
        let utility = |at: i64| (f64::from(at / 4 == student / 40 % 2) + noise.random::<f64>(), at);
        let mut open = Vec::from_iter((0..8).map(utility));
        open.sort_by(|a, b| b.0.total_cmp(&a.0));
        lists.extend((0..3).map(|rank| (student, student % 40 + 40 * open[rank].1, rank as i64)));
    }
    let zones = |count: i64| texts((0..count).map(|x| format!("zone {}", x % 40)));
    let kinds = texts((0..4000).map(|x| ["a", "b"][x / 40 % 2]));
    project.put(
        "students",
        Table::new([("student_id", ints(0..4000)), ("zone", zones(4000)), ("kind", kinds)]),
    );
    project.put("colleges", Table::new([("college_id", ints(0..320)), ("zone", zones(320))]));
    let column = |part: fn(&(i64, i64, i64)) -> i64| ints(lists.iter().map(part));
    let columns = [
        ("student_id", column(|x| x.0)),
        ("college_id", column(|x| x.1)),
        ("rank", column(|x| x.2)),
    ];
    project.put("preferences", Table::new(columns));
    project.configure("eligibility.same = [['zone', 'zone']]\ntrain.loss = 'plackett-luce'");
    project
}

#[test]
fn with_few_colleges_open_the_ids_are_learned_on_any_threads_and_measured_as_anyones_scores() {
    let project = restricted();
    let [run, again] = ["--threads=1", "--threads=3"].map(|x| project.run(&[x, "--force"]));
    assert!(run.table("recommendations") == again.table("recommendations"));
    // Each list is three of the four colleges of the student's kind.
    assert!(run.metric("matchrank", "test", "recall", 5) > 0.99);
    assert!(run.metric("popularity", "test", "recall", 5) < 0.75);

    let [scores, given] = ["out/latest/recommendations", "given.parquet"].map(|x| project.path(x));
    let done =
        project.call("evaluate", &[scores.to_str().unwrap(), "--output", given.to_str().unwrap()]);
    assert!(done.status.success());
    let values = |table: Table| {
        table.filter("metric", |x| !["coverage", "gini"].contains(&x)).floats("value")
    };
    assert_close(&values(run.table("metrics.parquet")), &values(Table::read(&given)), 1e-4);

    let best = |l2: &str| project.run(&[l2]).table("recommendations").floats("score")[0].abs();
    assert!(best("train.l2=300") < best("train.l2=1") / 2.0);
}

#[test]
fn a_wide_model_keeps_its_quality_in_its_leading_factors() {
    let (project, noise) = (Project::empty(), &mut draws(0));
    for (name, id, count) in [("students", "student_id", 200), ("colleges", "college_id", 20)] {
        let mut table = Table::new([(id, ints(0..count))]);
        for column in 0..1010 {
            let cell = |row: i64| f64::from(row % 10 == column % 10) + noise.random::<f64>() - 0.5;
            table = table.with(&format!("x{column}"), floats(Vec::from_iter((0..count).map(cell))));
        }
        project.put(name, table);
    }
    let lists = [
        ("student_id", ints((0..400).map(|x| x / 2))),
        ("college_id", ints((0..400).map(|x| x / 2 % 10 + x % 2 * 10))),
        ("rank", ints([1; 400])),
    ];
    project.put("preferences", Table::new(lists));
    let run = project.run(&["features.raw=true", "train.epochs=2", "split.validation=0.3"]);
    let whole =
        run.table("history.parquet").floats("validation_ndcg").into_iter().fold(0.0, f64::max);
    assert!(whole > 0.9 && run.validation_ndcg() > 0.99 * whole);
    assert!(run.manifest["factors"]["rank"].as_u64() <= Some(128));
}
