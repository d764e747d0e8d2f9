//! The three losses, and the search among settings.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use crate::project::Project;

#[test]
fn every_loss_learns_from_tied_lists_and_is_deterministic() {
    let project = Project::sample();
    let tiers = |_, rank: &str| (rank.parse::<u32>().unwrap() / 2).to_string();
    project.edit("preferences", |table| table.respell("rank", tiers));
    for loss in ["ranknet", "lambdarank", "plackett-luce"] {
        let loss = format!("train.loss={loss}");
        let [one, three] =
            ["--threads=1", "--threads=3"].map(|x| project.run(&[&loss, x, "--force"]));
        assert_eq!(one.scores(), three.scores());
        let run = project.run(&[&loss, "train.mode=hogwild"]);
        let ndcg = |model| run.metric(model, "test", "ndcg", 10);
        assert!(ndcg("matchrank") > 1.3 * ndcg("popularity"), "{loss}");
    }
}

#[test]
fn the_printed_winner_is_the_best_trial_and_gives_the_published_model() {
    let project = Project::sample();
    let output = project.command(&["--tune", "train.l2=3000"]).output().unwrap();
    let summary = String::from_utf8(output.stdout).unwrap();
    let tuned = project.run(&["--tune", "train.l2=3000"]);
    assert_eq!(tuned.worked(), ["publish"]);

    let trials = tuned.table("trials.parquet");
    let best = trials.floats("validation_ndcg").into_iter().fold(0.0, f64::max);
    assert_eq!(trials.only("chosen", "true").floats("validation_ndcg"), [best]);
    assert!(best > 1.1 * trials.floats("validation_ndcg")[0]);
    assert!(trials.only("dropped", "true").len() > 0);

    let keys = summary.split("\n\n").find_map(|part| part.strip_prefix("[train]\n")).unwrap();
    keys.lines().for_each(|line| project.configure(&format!("train.{line}")));
    assert_eq!(project.run(&[]).scores(), tuned.scores());
}

#[test]
fn tuning_reads_no_test_students_list() {
    let project = Project::split_sample();
    let before = project.run(&["--tune"]).scores();
    project.edit("preferences", |table| table.filter("student_id", |id| !id.ends_with('0')));
    assert_eq!(project.run(&["--tune", "--force"]).scores(), before);
    Project::sample()
        .refuses(&["--tune", "split.validation=0"], &["--tune", "validation students"]);
}

#[test]
fn without_signal_the_tuned_model_is_no_worse_than_popularity() {
    for seed in 0..3 {
        let project = Project::sample();
        project.edit("students", |table| {
            let mut rows: Vec<_> = (0..table.len()).collect();
            rows.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
            table.rows(rows).with("student_id", table.column("student_id").clone())
        });
        let run = project.run(&["--tune"]);
        let rows = run.overall().only("split", "test").only("metric", "ndcg");
        let popularity = rows.only("model", "popularity").only("k", "10");
        let (value, high) = (popularity.floats("value")[0], popularity.floats("high")[0]);
        let error = (high - value) / 1.96;
        assert!(run.metric("matchrank", "test", "ndcg", 10) >= value - error, "seed {seed}");
    }
}
