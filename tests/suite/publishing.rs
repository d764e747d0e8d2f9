//! `latest` is always a whole run.

use std::fs;

use serde_json::Value;

use crate::project::Project;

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
#[cfg_attr(not(target_os = "linux"), ignore = "needs taskset")]
fn the_threads_are_the_cores_that_the_process_may_use() {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let core = allowed.trim().split(['-', ',']).next().unwrap();
    let project = Project::sample();
    let output = project.under(&format!("exec taskset -c {core}"), &["--json"]).output().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["threads"], 1);
    assert_eq!(project.run(&["--threads=3"]).manifest["threads"], 3);
}
