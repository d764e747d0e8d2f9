//! A scheduler runs the stages as separate tasks of one run.

use crate::cache::ALL;
use crate::project::Project;

#[test]
fn a_run_goes_on_with_the_inputs_and_settings_that_it_began_with() {
    let project = Project::sample();
    let expected = Project::sample().run(&[]).scores();
    for stage in ALL {
        let run = project.run(&["--run-id=night-1", &format!("--until={stage}")]);
        assert_eq!(run.worked(), [stage]);
        if stage == "ingest" {
            project.edit("preferences", |table| table.rows(0..10));
            project.configure("seed = 5");
            std::fs::remove_file(project.path("students.parquet")).unwrap();
        } else if stage == "publish" {
            assert_eq!((run.id(), run.scores()), ("night-1", expected.clone()));
        }
    }
    assert_eq!(project.latest().unwrap(), "night-1");
    project.exits(0, &["--run-id=night-1"], &["already published"]);
}

fn drop_rows(project: &Project, count: usize) -> usize {
    project.edit("preferences", |table| table.rows(count..table.len()));
    project.input("preferences").len()
}

#[test]
fn a_repeated_ingest_starts_the_run_again_on_the_corrected_export() {
    let (project, id) = (Project::sample(), "--run-id=night");
    project.run(&[id, "--until=ingest"]);
    project.run(&[id, "--until=train"]);
    assert!(project.run(&[id, "--until=ingest"]).worked().is_empty());
    let rows = drop_rows(&project, 100);
    project.configure("seed = 5");
    project.run(&[id, "--until=ingest"]);
    let run = project.run(&[id, "--until=publish"]);
    assert!(run.manifest["cohort"]["choices"] == rows && run.manifest["settings"]["seed"] == 5);

    project.exits(0, &[id, "--until=ingest"], &["already published"]);
    project.refuses(&[id, "--until=ingest", "seed=6"], &["the settings have changed"]);
    drop_rows(&project, 100);
    project.refuses(&[id, "--until=ingest"], &["the inputs have changed", "a new --run-id"]);
    project.exits(0, &[id, "--until=publish"], &["already published"]);
}

#[test]
fn once_a_repeated_ingest_has_failed_the_old_rows_are_not_published() {
    let project = Project::sample();
    project.run(&["--run-id=night", "--until=ingest"]);
    project.edit("preferences", |table| table.without("college_id"));
    for stage in ["--until=ingest", "--until=publish"] {
        project.refuses(&["--run-id=night", stage], &["`college_id`"]);
    }
}

#[test]
fn a_call_that_failed_or_was_refused_reads_the_export_again() {
    let project = Project::sample();
    project.refuses(&["--run-id=a", "train.learning_rate=1e30"], &["diverged"]);
    let rows = drop_rows(&project, 100);
    assert_eq!(project.run(&["--run-id=a"]).manifest["cohort"]["choices"], rows);

    let whole = project.input("preferences");
    drop_rows(&project, 5000);
    project.refuses(&["--run-id=a"], &["the inputs have changed"]);
    project.run(&["--run-id=b", "--until=ingest"]);
    project.exits(3, &["--run-id=b"], &["preferences has"]);
    project.put("preferences", whole);
    assert_eq!(project.run(&["--run-id=b"]).manifest["cohort"]["choices"], rows);
}

#[test]
fn an_overtaken_run_exits_4() {
    let project = Project::sample();
    project.run(&["--run-id=slow", "--until=train"]);
    project.run(&["--run-id=fast", "seed=1"]);
    project.exits(4, &["--run-id=slow"], &["run fast has been published since slow began"]);
}

#[test]
fn an_id_is_a_plain_name() {
    let project = Project::sample();
    for id in ["../elsewhere", ".hidden", "", "a/b"] {
        project.refuses(&[&format!("--run-id={id}")], &["--run-id"]);
    }
}
