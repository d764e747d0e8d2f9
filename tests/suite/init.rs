//! `init` prints a pipeline file that runs.

use rand::RngExt;
use toml::Value;

use crate::project::{Project, TABLES, matchrank, stderr, stdout};
use crate::table::{floats, ints, texts};

pub fn init(project: &Project, extension: &str) -> toml::Table {
    let files = TABLES.map(|name| format!("{name}.{extension}"));
    init_of(project, &files.each_ref().map(String::as_str))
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
fn a_dismissal_with_no_time_is_not_taken_for_a_choice() {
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

/// A project with 30 jobs in `jobs.csv` and 3,000 events of some 600 users in `log.csv`, about 48 a day.
/// `cells` gives the `further` columns of each event.
pub fn job_board(further: &str, cells: impl Fn(usize) -> String) -> Project {
    let project = Project::empty();
    let job = |job: usize| {
        format!(
            "j{job},field {},2025-12-{:02},2026-06-{:02},2026-09-{:02}\n",
            job % 3,
            1 + job % 9,
            1 + job % 7,
            1 + job % 5
        )
    };
    let jobs = String::from_iter((0..30).map(job));
    project.write("jobs.csv", format!("job,field,created,expires,start_date\n{jobs}"));
    let mut draws = crate::project::draws(1);
    let event = |row: usize| {
        let user: u32 = draws.random_range(0..600);
        // Nobody chooses the last 12 jobs until the last week.
        let known: u32 = if row < 2700 { 6 } else { 10 };
        let pick: u32 = draws.random_range(0..known);
        format!("u{user},j{},{}\n", user % 3 + 3 * pick, cells(row))
    };
    let events = String::from_iter((0..3000).map(event));
    project.write("log.csv", format!("user,job,{further}\n{events}"));
    project
}

/// A Unix time early in 2026.
pub fn unix_time(row: usize) -> usize {
    1_767_225_600 + 1800 * row
}

pub fn init_of(project: &Project, files: &[&str]) -> toml::Table {
    let output = matchrank().current_dir(project.path("")).arg("init").args(files).output();
    let file = stdout(&output.unwrap());
    project.write("pipeline.toml", &file);
    file.parse().unwrap()
}

const LOG: [&str; 2] = ["jobs.csv", "log.csv"];

#[test]
fn it_sets_the_keys_of_a_log_with_or_without_students() {
    let kinds = ["view", "Saved", "view", "apply", "Not interested"];
    let cells = |row| format!("{},{},{}", unix_time(row), kinds[row % 5], 1 + row % 7);
    let project = job_board("at,event,position", cells);
    let user = |user: usize| format!("u{user},{},{}\n", user % 3, ["train", "test"][user % 2]);
    project
        .write("users.csv", format!("id,taste,split\n{}", String::from_iter((0..600).map(user))));
    let levels: toml::Table =
        "view = 1\nSaved = 2\napply = 3\n'Not interested' = 0".parse().unwrap();
    for files in [&LOG[..], &["users.csv", "jobs.csv", "log.csv"]] {
        let file = init_of(&project, files);
        let (keys, jobs) = (&file["preferences"], &file["colleges"]);
        let set = [&keys["student"], &keys["time"], &keys["kind"], &jobs["opens"], &jobs["closes"]];
        assert_eq!(set.map(|x| x.as_str().unwrap()), ["user", "at", "event", "created", "expires"]);
        assert_eq!(keys["levels"].as_table(), Some(&levels));
        assert_eq!(names(&jobs["columns"]), ["field", "start_date"]);
        assert_eq!(file.contains_key("students"), files.len() == 3);
        let run = project.run(&[]);
        assert!(run.manifest["cohort"]["log"].is_object() && !run.log.contains("not used"));
        assert_eq!(run.manifest["cohort"]["choices"], 3000);
    }
}

#[test]
fn a_kind_that_it_cannot_judge_stops_the_run() {
    for kinds in [["click", "impression"], ["click", "view_cart"], ["1", "2"]] {
        let project = job_board("at,event", |row| format!("{},{}", unix_time(row), kinds[row % 2]));
        assert_eq!(init_of(&project, &LOG)["preferences"]["levels"][kinds[1]].as_str(), Some("?"));
        project.refuses(&[], &["preferences.levels"]);
    }
}

#[test]
fn a_log_of_ratings_has_its_dislikes_and_its_times_in_any_form() {
    type Spelling = fn(usize) -> String;
    let times: [(&str, Spelling); 3] = [
        ("seen", |row| format!("2026-{:02}-{:02}", 1 + row / 1500, 1 + row % 1500 / 60)),
        ("created", |row| format!("{}000", unix_time(row))),
        ("day", |row| (row / 50).to_string()),
    ];
    for (name, time) in times {
        let cells = |row| format!("{},{},{}", time(row), [2, 1, -1][row % 3], row * 37 % 101);
        let project = job_board(&format!("{name},rating,dwell_time"), cells);
        let keys = &init_of(&project, &LOG)["preferences"];
        assert_eq!([keys["time"].as_str(), keys["rank"].as_str()], [Some(name), Some("rating")]);
        assert_eq!(keys["least"].as_integer(), Some(1));
        assert!(project.run(&["--until=ingest"]).manifest["cohort"]["log"].is_object());
    }
}

#[test]
fn lists_with_times_stay_lists() {
    let project = Project::sample();
    let (choices, plain) = (project.input("preferences"), init(&project, "parquet"));
    let each_row = ints((0..choices.len()).map(|row| unix_time(row) as i64));
    project.put("preferences", choices.clone().with("Timestamp", each_row));
    assert_eq!(init(&project, "parquet"), plain);

    let students = choices.floats("student_id");
    let each_student = ints(students.iter().map(|&id| unix_time(id as usize) as i64));
    project.put("preferences", choices.without("rank").with("Timestamp", each_student));
    assert_eq!(init(&project, "parquet")["preferences"]["ranked"].as_bool(), Some(false));

    let files = ["colleges", "preferences"].map(|x| project.path(&format!("{x}.parquet")));
    let output = matchrank().arg("init").args(files).output().unwrap();
    assert!(output.status.code() == Some(2) && stderr(&output).contains("only a log"));
}
