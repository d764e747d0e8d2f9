//! Baselines, slices, and the ways to hold students out.

use std::collections::BTreeSet;

use crate::project::{Project, Run, matchrank, stderr};
use crate::table::{Table, assert_close, ints, texts};

fn ndcg(table: Table, split: &str) -> Table {
    table.only("split", split).only("metric", "ndcg").only("k", "10")
}

#[test]
fn equal_scores_are_chance_and_not_a_perfect_score() {
    let choices: Vec<_> =
        (0..40).flat_map(|id| (0..3).map(move |at| (id, (id + at) % 5, at))).collect();
    let run = Project::bare(40, 5, &choices).run(&["evaluate.levels=3", "evaluate.cutoffs=[2, 5]"]);
    // Every college is as popular, so that baseline gives them all one score.
    for model in ["chance", "popularity"] {
        let found = [("ndcg", 2), ("ndcg", 5), ("recall", 2), ("hit_rate", 2), ("first_choice", 2)];
        let found = found.map(|(metric, k)| run.metric(model, "train", metric, k));
        assert_close(&found, &[0.4592, 0.7430, 0.4, 0.9, 0.4], 5e-5);
    }
    let accuracy = run.overall().only("metric", "pair_accuracy").only("model", "chance");
    assert_eq!((accuracy.floats("value"), accuracy.texts("k")), (vec![0.5], vec![String::new()]));
}

#[test]
fn nearest_is_a_baseline_where_there_are_locations() {
    let models =
        |run: &Run| run.overall().texts("model").into_iter().collect::<BTreeSet<_>>().len();
    let run = crate::pair_features::located().run(&[]);
    assert_eq!(run.metric("nearest", "test", "mrr", 5), 1.0);
    assert_eq!([models(&run), models(&Project::sample().run(&[]))], [4, 3]);
}

#[test]
fn each_baseline_is_tested_student_by_student() {
    let run = Project::sample().run(&[]);
    let differences = ndcg(run.table("comparisons.parquet").only("slice_column", ""), "test");
    assert_eq!(differences.texts("baseline"), ["popularity", "chance"]);
    let [ours, theirs] = ["matchrank", "popularity"].map(|x| run.metric(x, "test", "ndcg", 10));
    assert_close(&differences.floats("difference")[..1], &[ours - theirs], 1e-12);
    assert!(differences.floats("low")[0] > 0.0 && differences.floats("p_value")[0] < 1e-9);
}

#[test]
fn coverage_and_concentration_are_those_of_the_recommendations() {
    let run = Project::sample().run(&["split.validation=0", "split.test=0", "score.top_k=5"]);
    let top = run.table("recommendations");
    let counts: Vec<_> =
        run.college_ids().iter().map(|id| top.only("college_id", id).len() as f64).collect();
    let gaps: f64 = counts.iter().flat_map(|a| counts.iter().map(move |b| (a - b).abs())).sum();
    let expected =
        [counts.iter().filter(|&&x| x > 0.0).count() as f64 / 60.0, gaps / (2.0 * 60.0 * 10_000.0)];
    assert_close(
        &["coverage", "gini"].map(|x| run.metric("matchrank", "train", x, 5)),
        &expected,
        1e-12,
    );
}

#[test]
fn slices_cover_everyone_and_none_is_small() {
    let project = Project::sample();
    project.edit("students", |table| {
        let table = table.with("name", texts((0..2000).map(|row| format!("Person {row}"))));
        table.respell(
            "region",
            |row, old| if row % 2 == 0 { old.to_uppercase() } else { old.to_owned() },
        )
    });
    let slices = "evaluate.slices=['Region', 'income', 'born', 'first_generation', 'name']";
    let run = project.run(&[slices, "students.ignore=['income', 'name']"]);
    for split in ["train", "test"] {
        let rows = ndcg(run.table("metrics.parquet"), split).only("model", "matchrank");
        assert!(rows.floats("students").iter().all(|&count| count >= 20.0));
        assert_eq!(rows.only("slice_column", "name").len(), 0);
        let totals = |column| {
            let rows = rows.only("slice_column", column);
            let counts = rows.floats("students");
            [counts.iter().sum(), crate::table::dot(&counts, &rows.floats("value"))]
        };
        for column in ["region", "income", "born", "first_generation", "list_length"] {
            assert_close(&totals(column), &totals(""), 1e-9);
        }
    }
    let rows = ndcg(run.table("metrics.parquet"), "train").only("model", "matchrank");
    let values = |column| rows.only("slice_column", column).texts("slice_value");
    assert_eq!(values("first_generation"), ["false", "true"]);
    assert_eq!(values("list_length"), ["2", "3", "4", "5", "6", "7", "8"]);
    assert!(
        values("region").len() == 6
            && values("income").len() == 6
            && values("income")[0].starts_with("< ")
    );

    let members = run.table("student_slices").only("first_generation", "true").texts("student_id");
    let each = ndcg(run.table("student_metrics"), "train")
        .filter("student_id", |id| members.iter().any(|x| x == id));
    let mean = each.floats("value").iter().sum::<f64>() / each.len() as f64;
    assert_close(&rows.only("slice_value", "true").floats("value"), &[mean], 1e-12);
    project.refuses(&["evaluate.slices=['regoin']"], &["evaluate.slices", "`region`"]);
}

#[test]
fn a_split_by_period_trains_on_the_past_and_tests_on_the_last() {
    let project = Project::sample();
    project.edit("colleges", |table| {
        table
            .rows((0..120).map(|row| row % 60))
            .with("year", ints((0..120).map(|row| 2023 + row / 60)))
    });
    for name in ["students", "preferences"] {
        project.edit(name, |table| {
            let years =
                ints(table.floats("student_id").iter().map(|&id| 2023 + i64::from(id > 1500.0)));
            table.with("year", years)
        });
    }
    project.refuses(&["split.by_period=true"], &["needs `period`"]);
    let flags = ["period=year", "split.by_period=true", "gate=false", "--force"];
    let run = project.run(&flags);
    let rows = run.overall().only("metric", "ndcg").only("k", "10");
    assert_eq!(
        (rows.texts("split"), rows.floats("students")),
        (vec!["test".to_owned(); 3], vec![500.0; 3])
    );
    assert!(
        rows.floats("value")[0] > 1.3 * rows.floats("value")[1]
            && run.manifest["validation"].is_object()
    );
    project.edit("preferences", |table| table.only("year", "2023"));
    assert_eq!(project.run(&flags).scores(), run.scores());
}

#[test]
fn folds_measure_every_student_but_the_test_ones_by_a_model_that_never_saw_them() {
    let project = Project::split_sample();
    let run = project.run(&["evaluate.folds=4"]);
    assert_eq!(run.scores(), project.run(&[]).scores());
    let each = ndcg(run.table("student_metrics"), "cross_validation").texts("student_id");
    assert_eq!((each.len(), each.iter().collect::<BTreeSet<_>>().len()), (1800, 1800));
    assert!(each.iter().all(|id| !id.ends_with('0')));

    // Threes of students share a code and a list: one who has been trained on is ranked almost
    // perfectly, and one who has not, only through the other two.
    let choices: Vec<_> = (0..600).map(|id| (id, id / 3 % 50, 1)).collect();
    let project = Project::bare(600, 50, &choices);
    project.edit("students", |table| {
        table.with("code", texts((0..600).map(|id| format!("c{}", id / 3))))
    });
    let run = project.run(&["evaluate.folds=2", "train.l2=0"]);
    let [seen, unseen] =
        ["train", "cross_validation"].map(|x| run.metric("matchrank", x, "mrr", 5));
    assert!(seen > 0.99 && (0.6..0.85).contains(&unseen), "{seen} {unseen}");
}

#[test]
fn two_runs_are_compared_on_the_students_whose_lists_are_the_same() {
    let project = Project::split_sample();
    let first = project.run(&[]);
    // Only test students' lists change, so the model stays as it is.
    project.edit("preferences", |table| {
        let (ids, ranks) = (table.floats("student_id"), table.floats("rank"));
        let ranks =
            ids.iter().zip(ranks).map(|(id, x)| if id % 20.0 == 0.0 { 100.0 - x } else { x });
        table.with("rank", ints(ranks.map(|rank| rank as i64)))
    });
    let second = project.run(&[]);
    assert_ne!(first.table("student_metrics"), second.table("student_metrics"));
    let (mut compare, file) = (matchrank(), project.path("differences.parquet"));
    compare.arg("compare").args([&first.folder, &second.folder]).arg("--output").arg(&file);
    assert!(stderr(&compare.output().unwrap()).contains("different preferences"));
    let differences = Table::read(&file).only("split", "test").only("metric", "ndcg");
    assert!(differences.len() > 0 && differences.floats("difference").iter().all(|&x| x == 0.0));
}
