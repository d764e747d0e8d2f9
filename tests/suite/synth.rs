//! The `synth` command.

use std::fs;

use crate::project::{Project, TABLES, in_repository, matchrank};
use crate::table::Table;

fn synth(project: &Project, flags: &str) -> Option<i32> {
    let mut command = matchrank();
    command.arg("synth").arg(project.path("")).args(flags.split(' '));
    command.output().unwrap().status.code()
}

fn folder() -> Project {
    let project = Project::empty();
    fs::remove_file(project.path("pipeline.toml")).unwrap();
    project
}

#[test]
fn the_seed_fixes_the_cohort_and_the_default_gives_the_sample() {
    let project = folder();
    let is_sample =
        |name| project.input(name) == Table::read(&in_repository(&format!("data/{name}.parquet")));
    assert_eq!(synth(&project, "--students 2000 --colleges 60"), Some(0));
    assert!(TABLES.into_iter().all(is_sample));
    assert_eq!(synth(&project, "--students 2000 --colleges 60 --seed 1"), Some(0));
    assert!(!TABLES.into_iter().any(is_sample));
}

#[test]
fn its_pipeline_runs_and_finds_the_planted_signal() {
    let project = folder();
    synth(&project, "--students 5000 --colleges 100");
    let run = project.run(&[]);
    let [ours, baseline] = ["matchrank", "popularity"].map(|m| run.metric(m, "test", "ndcg", 10));
    assert!(ours > 2.0 * baseline, "{ours} {baseline}");
    synth(&project, "--students 1 --colleges 2");
    assert_eq!(project.run(&["--accept"]).table("recommendations").len(), 2);
}

#[test]
fn it_overwrites_nobody_elses_files() {
    let project = Project::sample();
    assert_eq!(synth(&project, "--students 5 --colleges 5"), Some(2));
    assert_eq!(project.input("students").len(), 2000);
}
