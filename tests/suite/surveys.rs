//! Rankings as forms export them.

use std::collections::BTreeMap;

use crate::init::init;
use crate::project::{Project, TABLES};
use crate::table::{Table, texts};

const CSV: &str = "preferences.path=preferences.csv";
const BY_LABEL: &str = "preferences.by=label";

/// Each college's name, by id.
pub fn labels(project: &Project) -> BTreeMap<String, String> {
    let colleges = project.input("colleges");
    colleges.texts("college_id").into_iter().zip(colleges.texts("name")).collect()
}

/// Each student's colleges, best first.
fn lists(project: &Project) -> BTreeMap<i64, Vec<String>> {
    let (table, mut lists) = (project.input("preferences"), BTreeMap::<_, Vec<_>>::new());
    for (student, college) in table.floats("student_id").iter().zip(table.texts("college_id")) {
        lists.entry(*student as i64).or_default().push(college);
    }
    lists
}

/// A column for each college, which `name` is given the id and the label of.
pub fn grid(
    project: &Project,
    name: impl Fn(&str, &str) -> String,
    cell: impl Fn(usize) -> String,
) -> Table {
    let lists = lists(project);
    let ids = Table::new([("student_id", texts(lists.keys().map(i64::to_string)))]);
    labels(project).iter().fold(ids, |table, (id, label)| {
        let rank = |list: &Vec<String>| list.iter().position(|x| x == id).map(|at| cell(at + 1));
        table.with(
            &name(id, label),
            texts(lists.values().map(|list| rank(list).unwrap_or_default())),
        )
    })
}

/// A cell for each student, which `spell` is given the list for.
fn in_one_cell(project: &Project, column: &str, spell: impl Fn(&[String]) -> String) -> String {
    let rows = lists(project).into_iter().map(|(id, list)| format!("{id},\"{}\"\n", spell(&list)));
    format!("student_id,{column}\n{}", String::from_iter(rows))
}

fn quoted(table: &Table) -> String {
    let names = Vec::from_iter(table.names().iter().map(|name| format!("\"{name}\"")));
    let rows = table.csv(",", |_, text| format!("\"{text}\""));
    format!("{}\n{}", names.join(","), rows.split_once('\n').unwrap().1)
}

/// The sample with commas and a dash in some labels, and all its tables as CSV too.
fn sample() -> Project {
    let project = Project::sample();
    let ending = |row: usize, name: &str| format!("{name}{}", ["", ", Porto", " - North"][row % 3]);
    project.edit("colleges", |table| table.respell("name", ending));
    TABLES.iter().for_each(|x| project.write(&format!("{x}.csv"), quoted(&project.input(x))));
    project
}

/// The file gives the clean scores under `keys`, and under the pipeline file that `init` writes.
#[track_caller]
fn reads(project: &Project, file: String, keys: &[&str]) -> toml::Value {
    let pipeline = std::fs::read(project.path("pipeline.toml")).unwrap();
    let clean = project.run(&[]).scores();
    project.write("preferences.csv", file);
    let run = project.run(&[&[CSV], keys].concat());
    assert!(run.scores() == clean && !run.log.contains("warning"), "{}", run.log);
    let proposed = init(project, "csv");
    assert!(
        project.run(&["train.mode=deterministic", "features.same=[]"]).scores() == clean,
        "{proposed}"
    );
    project.write("pipeline.toml", pipeline);
    proposed["preferences"].clone()
}

fn ordinal(rank: usize) -> String {
    format!("{rank}{} choice", ["st", "nd", "rd"].get(rank - 1).unwrap_or(&"th"))
}

#[test]
fn a_google_grid_names_colleges_by_id_or_by_label() {
    let project = sample();
    let key = "preferences.options=Which ones? *";
    let by_id = grid(&project, |id, _| format!("Which ones? [{id}]"), ordinal);
    assert_eq!(reads(&project, quoted(&by_id), &[key])["options"].as_str(), Some("Which ones? *"));
    let by_label =
        grid(&project, |_, label| format!("Which ones? [{}]", label.to_uppercase()), ordinal);
    assert_eq!(reads(&project, quoted(&by_label), &[key, BY_LABEL])["by"].as_str(), Some("label"));
    project.refuses(&[CSV, key], &["is a label", "preferences.by"]);
}

#[test]
fn qualtrics_names_the_colleges_in_its_second_header_row() {
    let project = sample();
    // Its numbers are those of the answers, and not the colleges' ids.
    let table = grid(
        &project,
        |id, _| format!("Q2_{}", 200 - id.parse::<i32>().unwrap()),
        |x| x.to_string(),
    );
    let questions =
        String::from_iter(labels(&project).values().map(|x| format!(",\"Rank them - {x}\"")));
    let imports = vec![r#""{""ImportId"":""QID1""}""#; 61].join(",");
    let file = quoted(&table).replacen('\n', &format!("\nYour number{questions}\n{imports}\n"), 1);
    reads(&project, file, &["preferences.options=Q2_*", BY_LABEL]);
}

#[test]
fn a_ranking_in_one_cell_is_cut_at_its_own_mark() {
    let (project, key) = (sample(), "preferences.choices=Which do you prefer?");
    let names = labels(&project);
    let cells =
        |spell: &dyn Fn(&[String]) -> String| in_one_cell(&project, "Which do you prefer?", spell);
    reads(&project, cells(&|list| list.join(" ")), &[key]);
    reads(
        &project,
        cells(&|list| String::from_iter(list.iter().map(|id| names[id].clone() + ";"))),
        &[key, BY_LABEL],
    );
    reads(
        &project,
        cells(&|list| Vec::from_iter(list.iter().map(|id| &*names[id])).join(", ")),
        &[key, BY_LABEL],
    );
}

#[test]
fn a_range_in_a_glob_is_a_range() {
    let project = Project::bare(1, 12, &[(0, 0, 1)]);
    let row = String::from_iter((0..12).map(|college| format!(",{college}")));
    let numbered = String::from_iter((1..=12).map(|at| format!(",Choice-{at}")));
    let lettered = String::from_iter(('a'..='l').zip(1..).map(|(x, at)| format!(",{x} {at}")));
    for (header, glob, count) in [
        (&numbered, "choice-[1-5]", 5),
        (&numbered, "Choice_[2-11]", 10),
        (&lettered, "[A-D]_?", 4),
    ] {
        project.write("preferences.csv", format!("student_id{header}\n0{row}\n"));
        let run =
            project.run(&[CSV, &format!("preferences.choices='{glob}'"), "preferences.by=id"]);
        assert_eq!(run.manifest["cohort"]["choices"], count, "{glob}");
    }
}

#[test]
fn a_name_that_is_also_a_list_needs_semicolons() {
    let project = Project::bare(2, 3, &[(0, 0, 1)]);
    project.put("colleges", Table::new([("college_id", texts(["Law", "Arts", "Law, Arts"]))]));
    let keys = [CSV, "preferences.choices=list"];
    project.write("preferences.csv", "student_id,list\n0,\"Law, Arts\"\n1,Law\n");
    project.refuses(&keys, &["`Law, Arts` is one college", "`;`"]);
    project.write("preferences.csv", "student_id,list\n0,\"Law, Arts\"\n1,Law;Arts\n");
    assert_eq!(project.run(&keys).manifest["cohort"]["choices"], 3);
}

#[test]
fn braces_are_a_tie() {
    let project = sample();
    let tied = |list: &[String]| format!("{{{}}},{}", list[..2].join(","), list[2..].join(","));
    let file = in_one_cell(&project, "choices", tied);
    project.edit("preferences", |table| {
        table.respell("rank", |_, x| if x == "2" { "1" } else { x }.to_owned())
    });
    reads(&project, file, &["preferences.choices=choices"]);
}

#[test]
fn a_label_that_matches_no_college_or_two_names_the_nearest() {
    let project = sample();
    let (names, keys) = (labels(&project), [CSV, BY_LABEL, "preferences.choices=choices"]);
    let (first, second) = (&names["101"], &names["104"]);
    project.write("preferences.csv", format!("student_id,choices\n1,{first}x;{second}\n"));
    project.refuses(&keys, &["line 2", &format!("the nearest is `{first}`")]);
    project.write("preferences.csv", format!("student_id,Q [{first}x],Q [{second}]\n1,1,2\n"));
    project.refuses(
        &[CSV, BY_LABEL, "preferences.options=Q *"],
        &[&format!("the nearest is `{first}`")],
    );
    project.edit("colleges", |table| {
        table.respell("name", |row, x| if row == 6 { second } else { x }.to_owned())
    });
    project.write("preferences.csv", format!("student_id,choices\n1,{first};{second}\n"));
    project.refuses(
        &[&keys[..], &["preferences.unknown_ids=drop"]].concat(),
        &["several colleges", "104, 107"],
    );
}

#[test]
fn of_a_form_that_was_sent_twice_the_last_counts_on_request() {
    let project = sample();
    let lists =
        in_one_cell(&project, "choices", |list| list.join(";")).replacen('\n', "\n7,101;102\n", 1);
    let by_column = quoted(&grid(&project, |id, _| format!("Q_{id}"), |x| x.to_string()));
    let by_column = by_column.replacen('\n', &format!("\n7{}\n", ",1".repeat(60)), 1);
    for (file, key) in
        [(lists, "preferences.choices=choices"), (by_column, "preferences.options=Q_*")]
    {
        assert_eq!(
            reads(&project, file, &[key, "preferences.repeats=last"])["repeats"].as_str(),
            Some("last")
        );
        project.refuses(&[CSV, key], &["repeat a student", "preferences.repeats"]);
    }
    let long = project.input("preferences").plain_csv();
    let last = long.lines().last().unwrap().rsplit_once(',').unwrap().0;
    project.write("preferences.csv", long.replacen('\n', &format!("\n{last},1\n"), 1));
    assert!(project.run(&[CSV, "preferences.repeats=last"]).scores() == project.run(&[]).scores());
}

#[test]
fn ranks_that_could_be_ids_are_told_apart() {
    let project = sample();
    for name in ["colleges", "preferences"] {
        let from_one = |_, id: &str| (id.parse::<i32>().unwrap() - 100).to_string();
        project.edit(name, |table| table.respell("college_id", from_one));
    }
    project.write("colleges.csv", quoted(&project.input("colleges")));
    project.edit("colleges", |table| table.cast("college_id", &arrow::datatypes::DataType::Int64));
    let table = grid(&project, |id, _| format!("Q1_{id}"), |x| x.to_string());
    assert!(
        reads(&project, quoted(&table), &["preferences.options=Q1_*"]).get("options").is_some()
    );
    project
        .refuses(&[CSV, "preferences.choices=Q1_*"], &["look like ranks", "preferences.options"]);
    let places = quoted(&crate::forms::wide(&project));
    assert!(reads(&project, places, &["preferences.choices=choice_*"]).get("choices").is_some());
}

#[test]
fn columns_of_choices_may_be_worded_unevenly_and_hold_marks() {
    let project = sample();
    let (names, mut table) = (labels(&project), crate::forms::wide(&project));
    let worded =
        ["Top pick", "Second choice", "Third choice", "Next", "Then", "Else", "Or", "Last"];
    table.0[1..].reverse();
    for (at, name) in worded.iter().enumerate() {
        let label = |_, id: &str| names.get(id).map_or("-99".to_owned(), Clone::clone);
        let column = format!("Choice {}", at + 5);
        let cells = table.clone().respell(&column, label).column(&column).clone();
        table = table.without(&column).with(name, cells);
    }
    let key = format!("preferences.choices={worded:?}");
    reads(&project, quoted(&table), &[&key, BY_LABEL, "preferences.not_chosen=[-99]"]);
    project.refuses(&[CSV, &key, BY_LABEL], &["`-99`", "preferences.not_chosen"]);
}

#[test]
fn in_a_grid_of_ticks_a_no_is_no_like() {
    let project = sample();
    let cell = |yes: &'static str| move |rank| if rank < 3 { yes } else { "Not for me" }.to_owned();
    let [ticks, words] =
        ["✓", "Keen"].map(|yes| quoted(&grid(&project, |id, _| format!("Like [{id}]"), cell(yes))));
    project.edit("preferences", |table| {
        table
            .filter("rank", |rank| ["1", "2"].contains(&rank))
            .respell("rank", |_, _| "1".to_owned())
    });
    let keys = [CSV, "preferences.options=Like *", "preferences.ranked=false"];
    reads(&project, ticks, &keys[1..]);
    project.write("preferences.csv", &words);
    assert!(project.run(&keys).scores() == project.run(&[]).scores());
    project.write("preferences.csv", words.replace("Not for me", "Meh"));
    project.refuses(&keys, &["`keen`, `meh` would each count as a like"]);
    let marked = project.run(&[&keys[..], &["preferences.not_chosen=['meh']"]].concat());
    assert!(marked.scores() == project.run(&[]).scores());
}
