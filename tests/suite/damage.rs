//! Damaged tables and pipeline files give an error or a run, never a panic or a hang.

use std::fs::{self, File};
use std::time::{Duration, Instant};

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;

use crate::project::{Project, TABLES, draws};

/// Far above any honest run here, so that only a hang meets it.
const PATIENCE: Duration = Duration::from_secs(120);
const SCRAPS: [&str; 22] = [
    "\"",
    ",",
    "\n",
    "\r",
    "[",
    "]",
    "{",
    "=",
    ".",
    "-",
    "\0",
    "é",
    "#",
    "*",
    " ",
    "0",
    "1e999",
    "NaN",
    "99999999999999999999",
    "true",
    "31/02/2005",
    "[[[[[[[[[[[[[[[[",
];

fn damaged(whole: &[u8], draws: &mut Xoshiro256PlusPlus) -> Vec<u8> {
    let mut bytes = whole.to_vec();
    for _ in 0..draws.random_range(1..4) {
        // Headers and footers are small, and decide the most.
        let near = draws.random_range(0..bytes.len().min(300));
        let at = *[near, bytes.len() - 1 - near, draws.random_range(0..bytes.len())]
            .choose(draws)
            .unwrap();
        let end = bytes.len().min(at + draws.random_range(1..30));
        match draws.random_range(0..9) {
            0..4 => bytes[at] = draws.random(),
            4..7 => drop(bytes.splice(at..at + 1, SCRAPS.choose(draws).unwrap().bytes())),
            7 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
            _ => drop(bytes.drain(at.max(1)..end)),
        }
    }
    bytes
}

/// Runs on each of `cases` damaged copies of a file, and expects a fair share of refusals.
fn withstands(project: &Project, file: &str, flags: &[&str], cases: u64) {
    let (whole, mut refused) = (fs::read(project.path(file)).unwrap(), 0);
    for seed in 0..cases {
        project.write(file, damaged(&whole, &mut draws(seed)));
        let log = File::create(project.path("log")).unwrap();
        let mut command = project.command(flags);
        let mut child = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let started = Instant::now();
        while child.try_wait().unwrap().is_none() && started.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(2));
        }
        child.kill().unwrap();
        let (code, log) = (child.wait().unwrap().code(), fs::read(project.path("log")).unwrap());
        let log = String::from_utf8_lossy(&log);
        assert!(matches!(code, Some(0 | 2 | 3)), "{file}, seed {seed}, exit {code:?}: {log}");
        refused += u64::from(code == Some(2));
    }
    assert!(refused >= cases / 10, "{file}: {refused}");
    project.write(file, whole);
}

#[test]
fn damaged_parquet() {
    let project = Project::synthetic(150, 12);
    TABLES.iter().for_each(|name| withstands(&project, &format!("{name}.parquet"), &[], 100));
}

#[test]
fn damaged_csv() {
    let project = Project::synthetic(150, 12);
    for name in TABLES {
        let file = format!("{name}.csv");
        project.write(&file, project.input(name).plain_csv());
        withstands(&project, &file, &[&format!("{name}.path={file}")], 100);
    }
}

#[test]
fn a_damaged_pipeline_file() {
    let project = Project::synthetic(150, 12);
    project.configure(
        "epochs = 3\nl2 = 0.5\nwarm_start = true\n[pairs]\nlevels = 5\nunlisted = 4\n[split]\ntest = 0.2\n\
         [features]\nsame = [['region', 'region']]\n[score]\ntop_k = 3\n[evaluate]\ncutoffs = [1, 5]\n[gate]",
    );
    // A damaged `output` could point anywhere.
    withstands(&project, "pipeline.toml", &["output=out"], 300);
}
