//! A stage is skipped exactly when nothing that it depends on has changed.

use std::fs;

use crate::project::Project;

pub const ALL: [&str; 8] =
    ["ingest", "pairs", "train", "factorize", "score", "evaluate", "report", "publish"];

#[test]
fn a_changed_setting_redoes_only_what_depends_on_it() {
    let project = Project::sample();
    assert_eq!(project.run(&[]).worked(), ALL);
    for (setting, worked) in [
        ("seed=0", &ALL[7..]),
        ("evaluate.cutoffs=[3]", &ALL[5..]),
        ("evaluate.slices=['region']", &["ingest", "evaluate", "report", "publish"]),
        ("score.top_k=3", &["score", "publish"]),
        ("score.similarity=cosine", &ALL[3..]),
        ("factorize.dimensions=2", &ALL[3..]),
        ("train.epochs=1", &ALL[2..]),
        ("pairs.levels=2", &ALL[1..]),
        ("seed=1", &ALL[1..]),
        ("students.ignore=['gpa']", &ALL),
        ("--force", &ALL),
    ] {
        assert_eq!(project.run(&[setting]).worked(), worked, "{setting}");
    }
}

#[test]
fn content_counts_and_not_the_name_of_a_file() {
    let project = Project::sample();
    project.run(&[]);
    fs::copy(project.path("students.parquet"), project.path("copy.parquet")).unwrap();
    assert_eq!(project.run(&["students.path=copy.parquet"]).worked(), ["publish"]);
    project.edit("preferences", |table| table.rows(100..table.len()));
    assert_eq!(project.run(&[]).worked(), ALL);
}

#[test]
fn until_makes_each_stage_a_job_of_its_own() {
    let project = Project::sample();
    for stage in ALL {
        assert_eq!(project.published().0, None);
        assert_eq!(project.run(&[&format!("--until={stage}")]).worked(), [stage]);
    }
    assert!(project.path("out/latest/metrics.parquet").is_file());
}

#[test]
fn a_damaged_or_uncommitted_stage_is_done_again() {
    let project = Project::sample();
    let first = project.run(&[]);
    let scores = first.scores();
    let shard = first.folder.join("scores/part-00000.parquet");
    let mut bytes = fs::read(&shard).unwrap();
    bytes[20_000] ^= 0x40;
    fs::write(&shard, bytes).unwrap();
    let mut stages = fs::read_dir(project.path("out/cache")).unwrap().flatten();
    let evaluated = stages.find(|entry| entry.file_name().to_string_lossy().starts_with("eval"));
    fs::remove_file(evaluated.unwrap().path().join("stage.json")).unwrap();

    let second = project.run(&[]);
    assert_eq!(second.worked(), ["score", "evaluate", "publish"]);
    assert_eq!(second.scores(), scores);
}

#[test]
fn a_skipped_stage_repeats_its_warnings() {
    let project = Project::sample();
    for _ in 0..2 {
        assert!(project.run(&["factorize.dimensions=500"]).log.contains("capped"));
    }
}

#[test]
fn a_flipped_bit_in_a_stored_result_is_not_published() {
    let project = Project::sample();
    let first = project.run(&[]).overall().floats("value");
    let mut stages = fs::read_dir(project.path("out/cache")).unwrap().flatten();
    let evaluated = stages.find(|entry| entry.file_name().to_string_lossy().starts_with("eval"));
    let path = evaluated.unwrap().path().join("stage.json");
    let mut receipt = fs::read(&path).unwrap();
    // In a metric, where the file stays well-formed and every file that it names is still there.
    let metric = receipt.windows(7).position(|word| word == b"\"value\"").unwrap();
    let point = metric + receipt[metric..].iter().position(|&byte| byte == b'.').unwrap();
    receipt[point + 1] ^= 1;
    fs::write(path, receipt).unwrap();

    let second = project.run(&[]);
    assert_eq!(second.worked(), ["evaluate", "publish"]);
    assert_eq!(second.overall().floats("value"), first);
}
