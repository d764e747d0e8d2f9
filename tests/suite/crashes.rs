//! A run that is killed, stopped or cannot write leaves `latest` whole, and nothing to clean up.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use rand::RngExt;
use serde_json::Value;

use crate::cache::ALL;
use crate::project::{Project, draws, stderr};

pub fn assert_whole(run: &Path) {
    let manifest: Value =
        serde_json::from_slice(&fs::read(run.join("manifest.json")).unwrap()).unwrap();
    assert_eq!(manifest["status"], "complete");
    let files = manifest["files"].as_object().unwrap();
    assert!(files.contains_key("recommendations/part-00000.parquet"));
    for (name, recorded) in files {
        let found = blake3::hash(&fs::read(run.join(name)).unwrap());
        assert_eq!(found.to_string(), recorded["blake3"], "{name}");
    }
}

fn assert_latest_is_whole(project: &Project) {
    assert_whole(&project.path("out/latest"));
    assert_whole(&project.path("out/runs").join(project.latest().unwrap()));
}

#[test]
fn killed_at_a_hundred_moments() {
    let project = Project::sample();
    project.configure("keep = 1\ntrain.epochs = 4\n[gate]\nmax_drop = 0.5");
    let started = Instant::now();
    project.run(&[]);
    let (mut length, mut draws, mut killed) = (started.elapsed(), draws(1), 0);
    for round in 1..=100 {
        let seed = format!("seed={round}");
        let mut command = project.command(&[&seed, "--force"]);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        // Publishing is the last and the shortest stage, so late moments get more of the draws.
        std::thread::sleep(length.mul_f64(draws.random::<f64>().sqrt() * 1.1));
        child.kill().unwrap();
        let was_killed = child.wait().unwrap().code().is_none();
        killed += usize::from(was_killed);
        // Follows the machine's pace, so that about one run in five outlives its moment.
        length = length.mul_f64(if was_killed { 1.03 } else { 0.89 });
        assert_latest_is_whole(&project);
        assert_eq!(Some(project.run(&[&seed]).id()), project.latest().as_deref());
        assert_latest_is_whole(&project);
    }
    assert!(killed >= 50, "{killed}");
}

#[test]
fn a_failed_write_in_any_stage_exits_1() {
    let project = Project::sample();
    project.run(&[]);
    for (at, stage) in ALL.into_iter().enumerate() {
        // Each round has other inputs, so that no stage is in the cache.
        project.edit("preferences", |table| table.rows(50..table.len()));
        if at > 0 {
            project.run(&[&format!("--until={}", ALL[at - 1])]);
        }
        let (latest, until) = (project.latest(), format!("--until={stage}"));
        let mut failures = 0;
        for blocks in [0, 1, 4, 16, 64] {
            let limit = format!("trap '' XFSZ; ulimit -f {blocks}; exec");
            let output = project.under(&limit, &[&until]).output().unwrap();
            if output.status.success() {
                break;
            }
            assert_eq!(output.status.code(), Some(1), "{stage}: {}", stderr(&output));
            assert!(stderr(&output).contains("cannot write"), "{}", stderr(&output));
            assert_eq!(project.latest(), latest);
            assert_latest_is_whole(&project);
            failures += 1;
        }
        assert!(failures > 1, "{stage}");
        assert_eq!(project.run(&[]).scores().len(), 2000);
    }
}

/// Starts a run, and waits for a line of its log.
fn run_until_logged(project: &Project, flags: &[&str], line: &str) -> Child {
    let mut child = project.command(flags).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(lines.any(|found| found.unwrap().starts_with(line)));
    child
}

#[test]
fn a_killed_training_resumes_and_gives_the_unbroken_model() {
    for (mode, students) in [("train.mode=deterministic", 12_000), ("train.mode=reference", 500)] {
        let project = Project::synthetic(students, 60);
        let flags = [mode, "split.validation=0", "train.epochs=50"];
        let mut child = run_until_logged(&project, &flags, "train: epoch 3");
        child.kill().unwrap();
        child.wait().unwrap();
        let resumed = project.run(&flags);
        assert!(resumed.log.contains("resuming after epoch"), "{}", resumed.log);
        let unbroken = project.run(&[&flags[..], &["--force"]].concat());
        assert!(!unbroken.log.contains("resuming"));
        assert_eq!(resumed.table("model/weights.parquet"), unbroken.table("model/weights.parquet"));
        let losses = |run: &crate::project::Run| run.table("history.parquet").floats("loss");
        assert_eq!(losses(&resumed), losses(&unbroken));
    }
}

#[test]
fn a_signal_stops_a_run_and_frees_the_output() {
    let project = Project::sample();
    project.run(&[]);
    for (signal, code) in [("TERM", 143), ("INT", 130)] {
        let endless = ["split.validation=0", "train.epochs=1000000000"];
        let mut child = run_until_logged(&project, &endless, "train: epoch 1");
        project.exits(4, &[], &["another run holds"]);
        let kill = format!("kill -{signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().code(), Some(code));
        assert_latest_is_whole(&project);
    }
    project.run(&[]);
}
