//! What the report says. `tests/python/test_report.py` opens it in a browser.

use crate::init::{init_of, job_board, unix_time};
use crate::project::{Project, Run};
use crate::table::{ints, texts};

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
fn a_cutoff_does_not_show_one_students_income() {
    let project = Project::sample();
    project.edit("students", |table| {
        table.with("income", ints((0..2000).map(|row| 50_013 + 20 * row)))
    });
    // Only a college that fills has a cut-off, so the seats are made scarce.
    project.edit("colleges", |table| table.with("capacity", ints([20; 60])));
    let run = project.run(&["assign.priority_by=['income']", "simulate.draws=2"]);
    let cutoffs =
        run.table("simulation/colleges.parquet").only("measure", "cutoff").floats("value");
    let page = page(&run);
    assert!(cutoffs.iter().filter(|x| x.is_finite()).count() > 50);
    assert!(cutoffs.iter().all(|x| !page.contains(&format!(">{x:.0}"))));
    assert!(cutoffs.iter().any(|x| page.contains(&format!("<td>{:.0}000</td>", x / 1000.0))));
}

#[test]
fn with_the_sides_swapped_it_names_nobody() {
    let project = Project::sample();
    project.edit("students", |table| {
        table.with("name", texts((0..2000).map(|row| format!("secret name {row}"))))
    });
    for name in ["students", "preferences"] {
        project.edit(name, |table| table.respell("student_id", |_, id| format!("secret{id}")));
    }
    for label in ["ignore=['name']", "label='name'"] {
        let run = project.run(&[
            "students={path='colleges.parquet', id='college_id'}",
            &format!("colleges={{path='students.parquet', id='student_id', {label}}}"),
            "preferences.student=college_id",
            "preferences.college=student_id",
        ]);
        assert!(page(&run).contains("A map of the colleges") && !page(&run).contains("secret"));
    }
}

#[test]
fn colleges_of_one_name_are_told_apart() {
    let project = Project::sample();
    project.edit("colleges", |table| table.respell("name", |_, _| "Medicine".to_owned()));
    let page = page(&project.run(&["demand={}"]));
    assert!(page.contains("Medicine (1") && !page.contains("Medicine<"));
}

#[test]
fn a_log_is_reported_as_a_backtest() {
    let project = job_board("time", |row| unix_time(row).to_string());
    init_of(&project, &["jobs.csv", "log.csv"]);
    let run = project.run(&["split.horizon='7d'"]);
    let (text, log) = (page(&run), &run.manifest["cohort"]["log"]);
    assert!(verdict(&run).contains("the next choices") && !verdict(&run).contains("than ."));
    let cut = format!("given the log up to {}", log["test_cut"].as_str().unwrap());
    for words in [&*cut, "Trend is popularity that fades", "what trend scores", "3,000 events"] {
        assert!(text.contains(words), "{words}");
    }
    assert!(text.find("By length of history").unwrap() < text.find("For new colleges").unwrap());
    for words in ["first choice", "Without a list", "every student", "(constant)", "Singular"] {
        assert!(!text.contains(words), "{words}");
    }

    let model = format!("model='{}'", run.folder.display());
    let again = page(&project.run(&[&model, "gate=false"]));
    assert!(again.contains("this log cannot judge it") && !again.contains("refit"));
    let bare = page(&project.run(&["colleges.columns=[]", "gate=false"]));
    assert!(bare.contains("A map of the colleges") && !bare.contains("The strongest links"));
}
