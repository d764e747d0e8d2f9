//! The pipeline file and the flags.

use std::fs;

use serde_json::json;

use crate::project::{PIPELINE, Project, in_repository, matchrank, stderr};

#[test]
fn an_unknown_key_names_the_nearest_known_one() {
    let project = Project::sample();
    for (line, near) in [
        ("train.epoch = 3", "train.epochs"),
        ("sead = 3", "seed"),
        ("top_k = 3", "score.top_k"),
        ("train.Levels = 3", "pairs.levels"),
    ] {
        fs::write(project.path("pipeline.toml"), format!("{PIPELINE}{line}")).unwrap();
        project.refuses(&[], &["pipeline.toml", "unknown key", &format!("`{near}`")]);
    }
    Project::sample().refuses(&["score.topk=3"], &["`score.topk`", "`score.top_k`"]);
}

#[test]
fn a_value_out_of_range_names_its_key() {
    let project = Project::sample();
    for setting in [
        "train.epochs=0",
        "train.epochs=many",
        "train.mode=fast",
        "train.learning_rate=-1",
        "train.learning_rate=nan",
        "train.l2=inf",
        "pairs.unlisted=some",
        "pairs.unlisted=0",
        "pairs.levels=2000000",
        "split.test=0.95",
        "score.top_k=-3",
        "evaluate.cutoffs=[]",
        "evaluate.cutoffs=[0]",
        "factorize.dimensions=0",
        "students=students.parquet",
        "output=",
    ] {
        project.refuses(&[setting], &[&format!("`{}`", setting.split('=').next().unwrap())]);
    }
    project.refuses(&["train.mode=reference", "train.l2=1"], &["`train.l2`"]);
    project.refuses(&["--threads=0"], &["--threads"]);
    project.refuses(&["--until=fit"], &["factorize"]);
    project.refuses(&["output=students.parquet"], &["in the way"]);
}

#[test]
fn a_broken_or_absent_pipeline_file_is_named() {
    let project = Project::sample();
    project.configure("seed = ");
    project.refuses(&[], &["pipeline.toml", "line 8"]);
    fs::remove_file(project.path("pipeline.toml")).unwrap();
    project.refuses(&[], &["pipeline.toml", "cannot read"]);
}

#[test]
fn set_takes_a_toml_value_or_a_bare_string() {
    let flags = ["--until=ingest", "output=2024", "pairs.unlisted=7", "students.ignore=['born']"];
    let project = Project::sample();
    let settings = &project.run(&flags).manifest["settings"];
    assert_eq!(settings["pairs"]["unlisted"], 7);
    assert_eq!(settings["students"]["ignore"], json!(["born"]));
    assert!(project.path("2024/cache").is_dir());
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let project = Project::sample();
    let clean = project.run(&[]).manifest["settings"].clone();
    let text = fs::read_to_string(project.path("pipeline.toml")).unwrap();
    fs::write(project.path("pipeline.toml"), format!("\u{feff}{}", text.replace('\n', "\r\n")))
        .unwrap();
    assert_eq!(project.run(&[]).manifest["settings"], clean);
}

#[test]
fn the_sample_pipeline_ends_with_a_summary() {
    let project = Project::empty();
    let output = format!("--set=output={}", project.path("out").display());
    let pipeline = in_repository("pipelines/sample.toml");
    let done = matchrank().arg("run").arg(pipeline).arg(output).output().unwrap();
    let (summary, log) = (String::from_utf8_lossy(&done.stdout), stderr(&done));
    for word in ["2,000", "factorize", "ndcg@10", "popularity", "coverage", "out/runs/"] {
        assert!(summary.contains(word), "{word} not in {summary}");
    }
    assert!(log.contains("train: epoch 1") && !log.contains(['\r', '\u{1b}']), "{log}");
    assert!(!log.contains("warning"), "{log}");
}

#[test]
fn a_key_beside_a_tables_path_is_told_where_to_go() {
    let project = Project::sample();
    project.configure("[assign]\npriorities = 'book.xlsx'\npriorities.sheet = 'Staff'");
    project.refuses(&[], &["put its path among them"]);
}
