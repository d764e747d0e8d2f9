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
