//! Real admissions cohorts, which are not in the repository.

use std::fs;

use crate::project::{Project, TABLES, in_repository, outside};

pub fn lithuania() -> Project {
    let (folder, project) =
        (outside("MATCHRANK_COHORTS", "data").join("lithuania"), Project::empty());
    let mut pipeline = fs::read_to_string(in_repository("pipelines/lithuania.toml")).unwrap();
    pipeline = pipeline.replace("../cohorts/lithuania/", "").replace("../out/lithuania", "out");
    fs::write(project.path("pipeline.toml"), pipeline).unwrap();
    for name in TABLES.into_iter().chain(["preferences_as_submitted"]) {
        let file = format!("{name}.parquet");
        fs::copy(folder.join(&file), project.path(&file)).unwrap();
    }
    project
}

#[test]
#[cfg_attr(not(has_cohorts), ignore = "needs the real cohorts")]
fn lithuania_is_ranked_twice_as_well_as_by_popularity() {
    let project = lithuania();
    let run = project.run(&[]);
    assert!(run.metric("matchrank", "test", "ndcg", 10) > 0.143);
    assert!((run.metric("popularity", "test", "ndcg", 10) - 0.064).abs() < 0.001);
}

#[test]
#[cfg_attr(not(has_cohorts), ignore = "needs the real cohorts")]
fn lists_with_repeats_give_the_same_model() {
    let project = lithuania();
    let [clean, repeated] = ["preferences", "preferences_as_submitted"].map(|name| {
        let path = format!("preferences.path={name}.parquet");
        let flags = [&path, "train.mode=deterministic", "train.epochs=1", "--force"];
        project.run(&flags).manifest["files"]["model/weights.parquet"].take()
    });
    assert!(clean.is_object() && clean == repeated);
}
