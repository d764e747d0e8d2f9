//! `status`, `rollback` and `keep`.

use std::fs;

use crate::crashes::assert_whole;
use crate::project::{Project, in_repository, stderr, stdout};

fn publish(project: &Project, nights: std::ops::Range<u32>) {
    for night in nights {
        project.run(&[&format!("--run-id=n{night}"), &format!("seed={night}")]);
    }
}

/// Each run's id and state, as `status` lists them.
fn states(project: &Project) -> Vec<String> {
    let table = stdout(&project.call("status", &[]));
    let cells = |line: &str| {
        line.split("  ")
            .filter(|x| !x.is_empty())
            .take(2)
            .map(str::trim)
            .collect::<Vec<_>>()
            .join(" ")
    };
    table.lines().skip(1).map(cells).collect()
}

#[test]
fn a_rolled_back_result_needs_accept_to_be_published_again() {
    let project = Project::sample();
    assert_eq!(project.call("rollback", &[]).status.code(), Some(2));
    publish(&project, 0..3);
    assert!(stdout(&project.call("rollback", &[])).contains("n1"));
    assert_eq!(states(&project), ["n2 rolled back", "n1 latest", "n0 published"]);
    assert_whole(&project.path("out/latest"));
    for flags in [&["seed=2"][..], &["seed=2", "--force"], &["seed=2", "score.top_k=3"]] {
        project.exits(3, flags, &["run n2, which was rolled back", "--accept"]);
    }
    project.run(&["seed=2", "--accept"]);
    project.run(&["seed=2"]);
    stdout(&project.call("rollback", &[project.path("out/runs/n0").to_str().unwrap()]));
    assert_eq!(project.latest().unwrap(), "n0");
}

#[test]
fn a_rollback_holds_from_when_a_penalty_stood_for_ranknet() {
    let project = Project::sample();
    publish(&project, 0..1);
    // A release that took `l2` for RankNet stored the same settings as this run does.
    project.run(&["--run-id=n1", "train.l2=2", "train.loss=ranknet"]);
    stdout(&project.call("rollback", &[]));
    project.exits(3, &["train.l2=2"], &["run n1, which was rolled back"]);
}

#[test]
fn a_damaged_or_unknown_run_is_not_rolled_back_to() {
    let project = Project::sample();
    publish(&project, 0..2);
    project.write("out/runs/n0/scores/part-00000.parquet", "lost");
    for (run, words) in [("n0", "part-00000.parquet: it is damaged"), ("n9", "not a run")] {
        let output = project.call("rollback", &[run]);
        assert!(output.status.code() == Some(2) && stderr(&output).contains(words));
    }
    assert_eq!(project.latest().unwrap(), "n1");
}

#[test]
fn pruning_spares_the_last_two_runs_and_other_peoples_files() {
    let project = Project::sample();
    project.configure("keep = 3");
    publish(&project, 0..2);
    let foreign = ["out/notes.txt", "out/runs/mine/a", "out/runs/n0/notes.txt", "out/cache/mine/a"];
    foreign.iter().for_each(|name| project.write(name, "mine"));
    publish(&project, 2..5);
    assert_eq!(states(&project), ["n4 latest", "n3 published", "n2 published"]);
    project.run(&["--run-id=n5", "keep=1"]);
    assert_eq!(states(&project), ["n5 latest", "n4 published"]);
    assert_whole(&project.path("out/runs/n4"));
    assert!(foreign.iter().all(|name| project.path(name).is_file()));
    assert_eq!(fs::read_dir(project.path("out/runs/n0")).unwrap().count(), 1);
    let cached = fs::read_dir(project.path("out/cache")).unwrap().flatten();
    assert_eq!(cached.filter(|x| x.file_name().to_string_lossy().starts_with("train")).count(), 2);
}

#[test]
fn an_output_of_a_newer_version_is_left_alone() {
    let project = Project::sample();
    publish(&project, 0..1);
    project.write("out/runs/n0/manifest.json", r#"{"format_version": 99}"#);
    project.refuses(&[], &["manifest.json", "newer matchrank"]);
    project.write("out/runs/n0/manifest.json", "{");
    assert!(stdout(&project.call("status", &[])).contains("damaged"));
    project.configure("[gate]");
    project.exits(3, &[], &["the published run cannot be compared with"]);
    project.run(&["--accept"]);
}

#[test]
fn a_stored_output_of_format_1_is_built_on_and_rolled_back_to() {
    let project = Project::empty();
    for (from, to) in [("output-v1", "out"), ("run-v1", "out/runs/first"), ("cohort-v1", "")] {
        let from = in_repository("tests/fixtures").join(from);
        let files =
            walkdir::WalkDir::new(&from).into_iter().map(|entry| entry.unwrap().into_path());
        for file in files.filter(|path| path.is_file()) {
            let name = std::path::Path::new(to).join(file.strip_prefix(&from).unwrap());
            project.write(name.to_str().unwrap(), fs::read(&file).unwrap());
        }
    }
    assert_eq!(states(&project), ["begun begun", "first latest"]);
    let run = project.run(&["train.warm_start=true", "seed=1", "gate.max_drop=0.5"]);
    assert_eq!(run.manifest["training"]["started_from"], "first");
    assert!(run.manifest["gate"]["published_ndcg"].is_number());
    assert_eq!(run.manifest["drift"]["large"], serde_json::json!([]));
    stdout(&project.call("rollback", &[]));
    assert_eq!(project.latest().unwrap(), "first");

    // The release of format 1 gave the run these marks, by which stored ledgers know a rolled-back result.
    stdout(&project.call("rollback", &[run.folder.to_str().unwrap()]));
    let ledger = fs::read_to_string(project.path("out/ledger.json")).unwrap();
    assert!(ledger.contains("77b61378c9432eb026b6e5ae1ffd81997dfd6a6dda27b9ad8f6159d10bd9fa40"));
    assert!(ledger.contains("66a562c14d20b7f9691f4d66ca911d3ef7cad24587b6d4caa2ebb7acfe93edc1"));
}
