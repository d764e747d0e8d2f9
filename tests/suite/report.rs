//! What the report says. `tests/python/test_report.py` opens it in a browser.

use crate::project::{Project, Run};
use crate::table::texts;

fn page(run: &Run) -> String {
    std::fs::read_to_string(run.folder.join("report.html")).unwrap()
}

fn verdict(run: &Run) -> String {
    page(run).split("h1>").nth(1).unwrap().to_owned()
}

#[test]
fn the_verdict_follows_the_paired_test() {
    let project = Project::sample();
    assert!(verdict(&project.run(&[])).contains("clearly better than popularity"));
    assert!(verdict(&project.run(&["students.columns=[]"])).contains("cannot be shown"));
    let crippled = ["features.raw=true", "students.columns=['gpa']", "colleges.columns=['public']"];
    assert!(verdict(&project.run(&crippled)).contains("clearly worse"));
    assert!(verdict(&project.run(&["split.validation=0", "split.test=0"])).contains("flatter"));
}

#[test]
fn it_names_the_planted_links_and_no_single_student() {
    let project = Project::sample();
    project.edit("students", |table| {
        let table =
            table.with("note", texts((0..2000).map(|row| if row < 6 { "secret" } else { "none" })));
        table.respell("student_id", |_, id| format!("secret{id}"))
    });
    project.edit("preferences", |table| table.respell("student_id", |_, id| format!("secret{id}")));
    let page = page(&project.run(&["evaluate.slices=['note']"]));
    assert!(page.contains("Students: interest is law") && page.contains("Colleges: field is law"));
    assert!(!page.contains("secret"));
}

#[test]
fn colleges_of_one_name_are_told_apart() {
    let project = Project::sample();
    project.edit("colleges", |table| table.respell("name", |_, _| "Medicine".to_owned()));
    let page = page(&project.run(&["demand={}"]));
    assert!(page.contains("Medicine (1") && !page.contains("Medicine<"));
}
