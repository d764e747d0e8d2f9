//! `latest` is always a whole run.

use std::fs::{self, File};
use std::process::Command;

use serde_json::Value;

use crate::project::{Project, stderr};

#[test]
fn latest_names_the_new_run_and_old_runs_stay_as_they_were() {
    let project = Project::sample();
    let first = project.run(&["train.mode=hogwild"]);
    let scores = first.scores();
    let second = project.run(&["train.mode=hogwild", "--force"]);
    let id = second.manifest["run_id"].as_str().unwrap();
    let (json, link, runs) = project.published();
    assert_eq!(serde_json::from_str::<Value>(&json.unwrap()).unwrap()["run_id"], id);
    assert_eq!((link.unwrap(), runs), (format!("runs/{id}").into(), 2));
    let stored = fs::read(project.path("out/latest/manifest.json")).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&stored).unwrap(), second.manifest);

    fs::remove_dir_all(project.path("out/cache")).unwrap();
    assert_eq!(first.scores(), scores);
}

#[test]
fn a_cached_run_has_its_own_id_in_its_metrics() {
    let project = Project::sample();
    project.run(&[]);
    let run = project.run(&[]);
    let ids = run.table("metrics.parquet").texts("run_id");
    assert!(!ids.is_empty() && ids.iter().all(|id| *id == run.manifest["run_id"]));
}

#[test]
fn a_lagging_link_is_put_right_by_the_next_command() {
    let project = Project::sample();
    project.run(&[]);
    let published = project.published();
    fs::remove_file(project.path("out/latest")).unwrap();
    project.run(&["--until=ingest"]);
    assert_eq!(project.published(), published);
}

#[test]
fn a_held_output_exits_4() {
    let project = Project::sample();
    project.run(&[]);
    let lock = File::open(project.path("out/.lock")).unwrap();
    lock.lock().unwrap();
    assert_eq!(project.command(&[]).output().unwrap().status.code(), Some(4));
    lock.unlock().unwrap();
    project.run(&[]);
}

#[test]
fn a_failed_write_exits_1_and_the_next_run_needs_no_clean_up() {
    let project = Project::sample();
    project.run(&[]);
    let published = project.published();
    for blocks in [1, 100, 500] {
        let run = project.command(&["--force"]);
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\"");
        let mut limited = Command::new("sh");
        limited.args(["-c", &script, "sh"]).arg(run.get_program()).args(run.get_args());
        let output = limited.output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{}", stderr(&output));
        assert!(stderr(&output).contains("cannot write"));
        assert_eq!(project.published(), published);
    }
    assert_eq!(project.run(&[]).scores().len(), 2000);
}
