//! `init` prints a pipeline file that runs.

use toml::Value;

use crate::project::{Project, TABLES, matchrank, stderr, stdout};
use crate::table::{floats, ints, texts};

pub fn init(project: &Project, extension: &str) -> toml::Table {
    let files = TABLES.map(|name| format!("{name}.{extension}"));
    let output = matchrank().current_dir(project.path("")).arg("init").args(files).output();
    let file = stdout(&output.unwrap());
    project.write("pipeline.toml", &file);
    file.parse().unwrap()
}

fn names(value: &Value) -> Vec<&str> {
    value.as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect()
}

#[test]
fn it_spots_names_codes_and_coordinates() {
    let project = Project::split_sample();
    for (name, rows) in [("students", 2000), ("colleges", 60)] {
        let degrees = |start: f64| floats((0..rows).map(|row| start + f64::from(row % 17) / 9.0));
        project
            .edit(name, |table| table.with("Latitude", degrees(54.0)).with("lng", degrees(23.0)));
    }
    project.edit("students", |table| {
        let table = table.with("full_name", texts((0..2000).map(|row| format!("Person {row}"))));
        table.with("zip", ints((0..2000).map(|row| 10_000 + row % 40)))
    });
    let file = init(&project, "parquet");
    assert_eq!(names(&file["students"]["ignore"]), ["full_name"]);
    assert_eq!(names(&file["students"]["categorical"]), ["zip"]);
    assert_eq!(names(&file["colleges"]["location"]), ["Latitude", "lng"]);
    assert_eq!(file["colleges"]["label"].as_str(), Some("name"));
    assert_eq!(file["split"]["column"].as_str(), Some("split"));
    let text = std::fs::read_to_string(project.path("pipeline.toml")).unwrap();
    for column in project.input("students").names() {
        let quoted = format!("\"{column}\"");
        assert!(text.lines().any(|line| line.contains(&quoted) && line.contains("# ")), "{column}");
    }

    let first = project.run(&["train.mode=deterministic"]);
    assert!(first.manifest["gate"].is_object() && !first.log.contains("warning"), "{}", first.log);
    project.edit("students", |table| table.with("admitted_to", ints((0..2000).map(|row| row % 9))));
    let second = project.run(&["train.mode=deterministic"]);
    assert!(
        second.log.contains("warning: students: not used") && second.log.contains("`admitted_to`")
    );
    assert_eq!(second.scores(), first.scores());
}

#[test]
fn it_finds_the_joins_under_other_names_in_csv() {
    let project = Project::sample();
    let headers = [["student_id", "Seeker"], ["college_id", "Job no"]];
    for (name, [old, new]) in TABLES.into_iter().zip(headers) {
        project
            .write(&format!("{name}.csv"), project.input(name).plain_csv().replacen(old, new, 1));
    }
    let long = project.input("preferences").plain_csv();
    let long = long.replacen("student_id,college_id,rank", "who,what,priority", 1);
    let choices = project.input("preferences").len();
    for table in [long, crate::forms::wide(&project).plain_csv()] {
        project.write("preferences.csv", table);
        assert_eq!(init(&project, "csv")["colleges"]["id"].as_str(), Some("Job no"));
        assert_eq!(project.run(&[]).manifest["cohort"]["choices"], choices);
    }
}

#[test]
fn tables_in_the_wrong_order_are_refused() {
    let project = Project::sample();
    let files =
        ["preferences", "students", "colleges"].map(|x| project.path(&format!("{x}.parquet")));
    let output = matchrank().arg("init").args(files).output().unwrap();
    assert!(output.status.code() == Some(2) && stderr(&output).contains("in the order"));
}

#[test]
fn choices_in_the_students_own_file_are_no_features() {
    let project = Project::sample();
    let lists = crate::forms::wide(&project);
    let ids = lists.texts("student_id");
    let students = project.input("students");
    let all = students.texts("student_id");
    let mut both = students.rows(ids.iter().map(|id| all.iter().position(|x| x == id).unwrap()));
    project.write("students.csv", both.plain_csv());
    for name in lists.names().into_iter().filter(|name| *name != "student_id") {
        both = both.with(name, texts(lists.texts(name)));
    }
    project.write("preferences.csv", both.plain_csv());
    let keys = ["preferences.path=preferences.csv", "preferences.choices=choice_*"];
    let scores = ["students.path=students.csv", "students.path=preferences.csv"]
        .map(|path| project.run(&[keys[0], keys[1], path]).scores());
    assert_eq!(scores[0], scores[1]);

    project.write("students.csv", both.plain_csv());
    project.write("colleges.csv", project.input("colleges").plain_csv());
    assert!(names(&init(&project, "csv")["students"]["ignore"]).contains(&"Choice 5"));
    project.run(&[]);
    project.refuses(&["students.columns=['choice_5']"], &["`Choice 5` is `preferences.choices`"]);
}

#[test]
fn it_takes_stars_for_a_score_and_sets_an_outcome_aside() {
    let project = Project::sample();
    let coded = |ids: Vec<String>| texts(ids.iter().map(|id| format!("C{id}")));
    for name in ["colleges", "preferences"] {
        project.edit(name, |table| {
            let ids = coded(table.texts("college_id"));
            table.with("college_id", ids)
        });
    }
    let went_to = coded((0..2000).map(|row| (101 + row % 60).to_string()).collect());
    project.edit("students", |table| table.with("went_to", went_to));
    assert_eq!(names(&init(&project, "parquet")["students"]["ignore"]), ["went_to"]);
    let by_rank = project.run(&["train.mode=deterministic"]).scores();

    project.edit("preferences", |table| {
        let stars = floats(table.floats("rank").iter().map(|rank| 100.0 - rank));
        table.without("rank").with("stars", stars)
    });
    assert_eq!(init(&project, "parquet")["preferences"]["high_first"].as_bool(), Some(true));
    assert_eq!(project.run(&["train.mode=deterministic"]).scores(), by_rank);
}

#[test]
fn it_never_takes_a_column_that_repeats_for_the_id() {
    let project = Project::sample();
    let fee = |ids: Vec<f64>| floats(ids.iter().map(|id| 1000.0 * id.max(102.0)));
    for (name, new) in [("colleges", "code"), ("preferences", "school")] {
        project.edit(name, |table| {
            let (ids, fees) = (table.column("college_id").clone(), fee(table.floats("college_id")));
            table.without("college_id").with("fee", fees).with(new, ids)
        });
    }
    let file = init(&project, "parquet");
    assert_eq!(file["colleges"]["id"].as_str(), Some("code"));
    assert_eq!(file["preferences"]["college"].as_str(), Some("school"));
}

/// What `init` says in refusing the project's three CSV files.
fn refusal(project: &Project) -> String {
    let files = TABLES.map(|name| project.path(&format!("{name}.csv")));
    let output = matchrank().arg("init").args(files).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    stderr(&output)
}

const PROJECTS: [&str; 4] = ["Alder", "Birch", "Cedar", "Damson"];

/// A form that 40 students filled in, of whom the first sent it again with `Damson` first.
fn resubmitted_form(project: &Project) -> String {
    let row = |at: usize| {
        let (student, first, second) = (at % 40, PROJECTS[at % 3], PROJECTS[(at + 1) % 3]);
        let first = if at == 40 { PROJECTS[3] } else { first };
        format!(
            "2025-09-01 10:{at:02}:00,s{student}@uni.example,{},{first},{second}\n",
            18 + at % 4
        )
    };
    let colleges = String::from_iter(PROJECTS.map(|name| format!("{name},20\n")));
    project.write("colleges.csv", format!("Project,Seats\n{colleges}"));
    let header = "Timestamp,Email Address,Age,First choice,Second choice\n";
    header.to_owned() + &String::from_iter((0..=40).map(row))
}

#[test]
fn a_student_who_sends_a_form_twice_gets_one_seat() {
    let project = Project::empty();
    let form = resubmitted_form(&project);
    project.write("form.csv", &form);
    let files = ["form.csv", "colleges.csv", "form.csv"].map(|name| project.path(name));
    project.write("pipeline.toml", stdout(&matchrank().arg("init").args(files).output().unwrap()));
    let seats = project.run(&["assign={}"]).table("assignment.parquet");
    assert_eq!(seats.len(), 40);
    assert_eq!(seats.only("student_id", "s0@uni.example").texts("college_id"), ["Damson"]);
    project.write("form.csv", form.replacen("s0@", "S0@", 1));
    project.refuses(&["assign={}"], &["line 42", "letter case"]);
}

#[test]
fn siblings_who_share_an_address_stay_two_students() {
    let project = Project::empty();
    let rows = resubmitted_form(&project)
        .lines()
        .skip(1)
        .zip(0..)
        .map(|(row, at)| format!("Child {at},{row}\n"))
        .collect::<String>();
    for address in ["Parent email", "Email Address"] {
        let form = format!("Student,Timestamp,{address},Age,First choice,Second choice\n{rows}");
        ["students.csv", "preferences.csv"].iter().for_each(|name| project.write(name, &form));
        assert_eq!(init(&project, "csv")["students"]["id"].as_str(), Some("Student"));
    }
}

#[test]
fn a_college_is_not_taken_for_the_header() {
    let project = Project::empty();
    let form = resubmitted_form(&project).replacen("s0@", "t0@", 1);
    project.write("students.csv", &form);
    project.write("preferences.csv", &form);
    let rows = PROJECTS.map(|name| format!("{name},s1@uni.example,s2@uni.example\n"));
    project.write("colleges.csv", format!("Project,,\n{}", String::from_iter(rows)));
    assert!(refusal(&project).contains("header is missing or incomplete"));
}

#[test]
fn a_dismissal_in_a_log_is_not_taken_for_a_choice() {
    let project = Project::sample();
    for name in TABLES {
        project.write(&format!("{name}.csv"), project.input(name).plain_csv());
    }
    let choices = project.input("preferences");
    let with = |table: crate::table::Table, name, kinds: [&str; 3]| {
        let cells = texts((0..choices.len()).map(|row| kinds[row % 3]));
        project.write("preferences.csv", table.with(name, cells).plain_csv());
    };
    for (name, kinds) in [
        ("event", ["view", "apply", "dismiss"]),
        ("what", ["Viewed", "Applied", "Not interested"]),
        ("event_type", ["1", "2", "3"]),
        ("type", ["view", "apply", "reject"]),
    ] {
        with(choices.clone().without("rank"), name, kinds);
        assert!(refusal(&project).contains(&format!("column `{name}` says what kind of event")));
    }
    with(choices.clone().without("rank"), "event", ["view", "save", "apply"]);
    assert_eq!(init(&project, "csv")["preferences"]["ranked"].as_bool(), Some(false));
    with(choices.clone().without("rank"), "kind", ["public", "private", "church"]);
    assert_eq!(init(&project, "csv")["preferences"]["ranked"].as_bool(), Some(false));
    with(choices.clone(), "application_action", ["Early Action", "Regular Decision", "Rolling"]);
    assert_eq!(init(&project, "csv")["preferences"]["rank"].as_str(), Some("rank"));
    with(choices.clone(), "status", ["accepted", "declined", "withdrawn"]);
    assert_eq!(init(&project, "csv")["preferences"]["rank"].as_str(), Some("rank"));
}
