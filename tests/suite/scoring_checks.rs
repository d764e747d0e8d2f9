//! What scoring checks and leaves out is the same in a run, a scenario, `recommend` and the library.

use matchrank::arrow::array::RecordBatch;
use matchrank::{Model, Profile};
use serde_json::{Value, json};

use crate::personal::colleges;
use crate::project::{Project, Run, in_repository};
use crate::table::{Table, assert_close, ints, texts};

const STUDENTS: i64 = 120;
const COLLEGES: i64 = 8;
const SAME: &str = "eligibility.same=[['zone', 'zone']]";

/// Students list two colleges whose id has their own id's parity, which `taste` tells.
fn project() -> Project {
    let list = |id: i64| [(id, id % 2 + 2 * (id % 3), 1), (id, id % 2 + 6, 2)];
    let project = Project::bare(STUDENTS, COLLEGES, &Vec::from_iter((0..STUDENTS).flat_map(list)));
    project.edit("students", |table| with_column(table, "taste", ["law", "arts"]));
    project.configure("train.epochs = 2");
    project
}

/// With a column that has the first of `values` in even rows, and the second in odd rows.
fn with_column(table: Table, name: &str, values: [&str; 2]) -> Table {
    let column = texts((0..table.len()).map(|row| values[row % 2]));
    table.with(name, column)
}

fn set_zones(project: &Project, students: [&str; 2], colleges: [&str; 2]) {
    project.edit("students", |table| with_column(table, "zone", students));
    project.edit("colleges", |table| with_column(table, "zone", colleges));
}

fn batch(table: &Table) -> RecordBatch {
    RecordBatch::try_from_iter(table.0.clone()).unwrap()
}

fn ask(run: &Run, line: Value) -> Value {
    run.recommend(&[line.to_string()], 99).remove(0)
}

fn sorted_colleges(answer: &Value) -> Vec<String> {
    let mut all = colleges(answer);
    all.sort();
    all
}

#[track_caller]
fn assert_error(answer: &Value, words: &str) {
    assert!(answer["error"].as_str().is_some_and(|error| error.contains(words)), "{answer}");
}

/// The key that scores with the model of `run`.
fn by_model(run: &Run) -> String {
    format!("model='{}'", run.folder.display())
}

#[test]
fn a_column_of_mostly_unknown_values_is_an_error_on_every_path_and_a_few_are_a_warning() {
    let project = project();
    project.edit("colleges", |table| table.with("seats", ints([20; COLLEGES as usize])));
    project.configure("colleges.capacity = 'seats'");
    let (run, students) = (project.run(&[]), project.input("students"));
    let model = Model::load(&run.folder).unwrap();
    for values in [["1", "2"], ["Jura", "Kunst"]] {
        let other = with_column(students.clone(), "taste", values);
        project.put("other", other.clone());
        let words = ["other.parquet", "`taste`", "does not know"];
        project.refuses(&[&by_model(&run), "students.path=other.parquet"], &words);
        project.refuses(&["simulate.scenario=[{name='a', students='other.parquet'}]"], &words);
        assert_error(&ask(&run, json!({"profile": {"taste": values[0]}})), "`taste`");
        assert!(model.score_batch(&batch(&other)).unwrap_err().to_string().contains("`taste`"));
    }
    let few = students.respell("taste", |row, x| if row < 3 { "music" } else { x }.to_owned());
    project.put("other", few);
    let log = project.run(&[&by_model(&run), "students.path=other.parquet"]).log;
    assert!(log.contains("3 of 120 row(s)") && log.contains("`music`"), "{log}");
}

#[test]
fn new_values_are_expected_where_training_saw_mostly_rare_ones() {
    let project = project();
    let postcodes = |prefix: &str, common: usize| {
        let code =
            |row| if row < common { format!("A{}", row % 4) } else { format!("{prefix}{row}") };
        texts((0..STUDENTS as usize).map(code))
    };
    project.edit("students", |table| table.with("postcode", postcodes("B", 40)));
    let run = project.run(&[]);
    project.put("other", project.input("students").with("postcode", postcodes("C", 36)));
    let flags = [&*by_model(&run), "students.path=other.parquet"];
    assert!(!project.run(&flags).log.contains("postcode"));
    assert_eq!(colleges(&ask(&run, json!({"profile": {"postcode": "Z9"}}))).len(), 8);
    project.edit("other", |table| table.with("postcode", postcodes("C", 0)));
    project.refuses(&flags, &["`postcode`"]);
}

#[test]
fn a_set_whose_items_are_all_unknown_is_an_error() {
    let project = project();
    project.edit("students", |table| with_column(table, "skills", ["sql; tax", "oil; ink"]));
    let run = project.run(&["students.sets=['skills']"]);
    project.edit("students", |table| with_column(table, "skills", ["s1; s2", "s3"]));
    project.refuses(&[&by_model(&run)], &["`skills`", "does not know"]);
}

#[test]
fn a_code_that_has_lost_its_leading_zero_is_the_same_category() {
    let project = project();
    project.edit("students", |table| with_column(table, "taste", ["01", "12"]));
    let model = Model::load(project.run(&[]).folder).unwrap();
    let scores = |taste: &str| model.scores(&Profile::new().with("taste", taste)).unwrap();
    assert!(scores("1") == scores("01") && scores("1") != scores("12"));
}

#[test]
fn compared_columns_are_equal_whatever_their_zeros_or_their_words_for_true() {
    let project = project();
    let rules =
        [SAME, "features.same=[['zone', 'zone']]", "eligibility.different=[['zone', 'zone']]"];
    project.configure("students.ignore = ['zone']\ncolleges.ignore = ['zone']");
    for rule in rules {
        // Under `different`, the colleges that a student lists must have the other value.
        let turn = |[a, b]: [&'static str; 2]| if rule == rules[2] { [b, a] } else { [a, b] };
        set_zones(&project, ["a", "b"], turn(["a", "b"]));
        let wanted = project.run(&[rule]).table("recommendations");
        for (ours, theirs) in [
            (["1", "2"], ["01", "02"]),
            (["001", "002"], ["1", "2"]),
            (["true", "false"], ["1", "0"]),
            (["1", "0"], ["Yes", "No"]),
        ] {
            set_zones(&project, ours, turn(theirs));
            let run = project.run(&[rule]);
            assert_eq!(run.table("recommendations"), wanted, "{rule} {ours:?}");
            let best = wanted.only("student_id", "0").texts("college_id");
            let answer = ask(&run, json!({"profile": {"taste": "law", "zone": ours[0]}}));
            assert_eq!(colleges(&answer), best);
            let model = Model::load(&run.folder).unwrap();
            let all = model.recommend_batch(&batch(&project.input("students")), 99).unwrap();
            assert_eq!(Vec::from_iter(all[0].iter().map(|x| x.college_id.clone())), best);
        }
        set_zones(&project, ["north", "south"], ["1", "2"]);
        project.refuses(&[rule], &["students.parquet", "`zone` shares no value"]);
        set_zones(&project, ["", ""], ["1", "2"]);
        match rule.starts_with("eligibility.same") {
            true => project.refuses(&[rule], &["`zone` shares no value"]),
            false => assert!(project.run(&[rule, "gate=false"]).log.contains("is empty")),
        }
    }
}

#[test]
fn two_columns_of_text_keep_codes_apart_that_differ_in_a_zero() {
    let project = project();
    set_zones(&project, ["01", "1"], ["01", "1"]);
    let run = project.run(&[SAME]);
    assert_eq!(sorted_colleges(&ask(&run, json!({"student_id": 1}))), ["1", "3", "5", "7"]);
    project.edit("students", |table| table.with("zone", ints([1; STUDENTS as usize])));
    project.refuses(&[SAME], &["colleges.parquet", "leading zeros"]);
}

#[test]
fn a_stored_model_of_format_2_finds_an_id_with_leading_zeros() {
    let model = Model::load(in_repository("tests/fixtures/model-v2")).unwrap();
    let best = model.recommend(&Profile::new().with("id", "007"), 99).unwrap();
    assert!(best.len() == 39 && best.iter().all(|college| college.college_id != "7"));
}

#[test]
fn a_college_with_no_seats_teaches_and_is_not_recommended() {
    let project = project();
    project.configure("colleges.capacity = 'seats'\nscore.completions = true\ntrain.refit = true");
    let set_seats = |sixth: &str| {
        let seats = texts((0..COLLEGES).map(|id| if id == 6 { sixth } else { "unlimited" }));
        project.edit("colleges", |table| table.with("seats", seats));
    };
    set_seats("5");
    let before = project.run(&[]);
    assert_eq!(before.table("recommendations").only("college_id", "6").len(), STUDENTS as usize);
    set_seats("0");
    let run = project.run(&[]);
    assert!(run.scores() == before.scores() && !run.worked().contains(&"train"));
    for run in [&run, &project.run(&[&by_model(&before), "train.refit=false"])] {
        assert_eq!(run.table("recommendations").len(), 7 * STUDENTS as usize);
        for name in ["recommendations", "completions"] {
            assert_eq!(run.table(name).only("college_id", "6").len(), 0);
        }
    }
    assert_eq!(colleges(&ask(&run, json!({"student_id": 0, "only": [6, 7]}))), ["7"]);
    Model::load(&run.folder).unwrap().save(project.path("saved")).unwrap();
    let saved = Model::load(project.path("saved")).unwrap();
    let best = saved.recommend(&Profile::new().with_choices([0]), 99).unwrap();
    assert!(best.len() == 6 && best.iter().all(|college| college.college_id != "6"));
}

#[test]
fn a_profile_must_say_which_colleges_are_open() {
    let project = project();
    set_zones(&project, ["a", "b"], ["a", "b"]);
    let run = project.run(&[SAME]);
    assert_error(&ask(&run, json!({"profile": {"taste": "law"}})), "no column `zone`");
    assert_eq!(sorted_colleges(&ask(&run, json!({"profile": {}, "only": [2, 4]}))), ["2", "4"]);

    project.put("open", project.input("preferences"));
    let run = project.run(&["eligibility.table=open.parquet"]);
    assert_error(&ask(&run, json!({"profile": {"taste": "law"}})), "`only`");
    assert_eq!(colleges(&ask(&run, json!({"profile": {}, "only": [2]}))), ["2"]);
    let model = Model::load(&run.folder).unwrap();
    assert!(model.recommend(&Profile::new(), 9).unwrap_err().to_string().contains("`only`"));
    assert_eq!(model.recommend(&Profile::new().with_only([2]), 9).unwrap().len(), 1);

    // The run holds the open colleges of its own students, and of nobody else.
    let own = model.score_batch(&batch(&project.input("students"))).unwrap();
    let open =
        |student: usize| (0..8).filter(|&at| own[student][at].is_finite()).collect::<Vec<_>>();
    assert_eq!((open(0), open(1)), (vec![0, 6], vec![3, 7]));
    let others = project.input("students").with("student_id", ints(STUDENTS..2 * STUDENTS));
    assert!(model.score_batch(&batch(&others)).is_err());
}

#[test]
fn a_model_is_not_put_to_tables_without_its_rule_of_eligibility_unless_that_is_confirmed() {
    let project = project();
    set_zones(&project, ["a", "b"], ["a", "b"]);
    project.put("open", project.input("preferences"));
    for rule in [SAME, "eligibility.table=open.parquet"] {
        let model = by_model(&project.run(&[rule]));
        project.refuses(&[&model], &[rule.split('=').next().unwrap(), "eligibility.open = true"]);
        let run = project.run(&[&model, "eligibility.open=true"]);
        assert_eq!(run.table("recommendations").len(), (STUDENTS * COLLEGES) as usize);
    }
}

#[test]
fn a_table_of_eligibility_that_is_coded_or_lacks_most_students_is_refused() {
    let project = project();
    let (key, lists) = ("eligibility.table=open.parquet", project.input("preferences"));
    project.put(
        "open",
        lists.clone().with(
            "state",
            texts((0..lists.len()).map(|row| if row % 5 == 0 { "shut" } else { "free" })),
        ),
    );
    project.refuses(&[key], &["`state`", "eligibility.open"]);
    let by_student = texts((0..lists.len()).map(|row| ["north", "south"][row / 2 % 2]));
    project.put("open", lists.clone().with("home", by_student));
    project.run(&[key]);
    project.refuses(&[key, "eligibility.open=rank"], &["`rank`", "true or false"]);
    project.put("open", lists.rows(0..40));
    project.refuses(&[key], &["100 of the 120 students", "no open college"]);
}

#[test]
fn a_profile_must_also_say_what_the_other_sides_table_would_open() {
    let project = project();
    let students = ints((0..STUDENTS * COLLEGES).map(|pair| pair / COLLEGES));
    let open = ints((0..STUDENTS * COLLEGES).map(|pair| pair % COLLEGES));
    project.put("open", Table::new([("student_id", students), ("college_id", open)]));
    let swapped = project.run(&[
        "output=swapped",
        "students={path='colleges.parquet', id='college_id'}",
        "colleges={path='students.parquet', id='student_id'}",
        "preferences={path='preferences.parquet', student='college_id', college='student_id'}",
        "eligibility.table=open.parquet",
    ]);
    let other = format!("mutual.other='swapped/runs/{}'", swapped.id());
    let lines = [r#"{"profile": {"taste": "law"}}"#, r#"{"profile": {}, "only": [2]}"#];
    let answers = project.run(&[&other]).serve(&lines, &["--mutual"]).0;
    assert_error(&answers[0], "`only`");
    assert_eq!(colleges(&answers[1]), ["2"]);
}

#[test]
fn a_misspelled_column_of_a_profile_is_an_error() {
    let run = project().run(&[]);
    assert_error(&ask(&run, json!({"profile": {"tatse": "law"}})), "lacks `taste`");
    assert_eq!(colleges(&ask(&run, json!({"profile": {"tatse": 1, "taste": "law"}}))).len(), 8);
}

#[test]
fn a_stored_model_of_format_3_keeps_its_rules() {
    // College 6 has no seats, and the run had a table of eligibility.
    let folder = in_repository("tests/fixtures/model-v3");
    let published = std::fs::read(folder.join("scores.json")).unwrap();
    let published: Vec<(String, f64)> = serde_json::from_slice(&published).unwrap();
    let (model, profile) = (Model::load(folder).unwrap(), Profile::new().with("taste", "law"));
    assert!(model.recommend(&profile, 9).is_err());
    let best = model.recommend(&profile.with_only(0..COLLEGES), 9).unwrap();
    let (ids, scores): (Vec<_>, Vec<_>) = published.into_iter().unzip();
    assert_eq!(Vec::from_iter(best.iter().map(|x| x.college_id.clone())), ids);
    assert_close(&Vec::from_iter(best.iter().map(|x| f64::from(x.score))), &scores, 1e-4);
}

#[test]
fn a_stored_model_of_a_log_gives_the_scores_and_the_chances_that_its_run_gave() {
    let folder = in_repository("tests/fixtures/log-v3");
    let published = std::fs::read(folder.join("scores.json")).unwrap();
    let published: Vec<(String, f64, f64)> = serde_json::from_slice(&published).unwrap();
    let profile = Profile::new().with("interest", "art");
    let profile = profile.with_event(101, Some("2026-03-02 09:30"), Some("apply"));
    let best = Model::load(folder).unwrap().recommend(&profile, 5).unwrap();
    assert_eq!(best.len(), published.len());
    for (found, (id, score, chance)) in best.iter().zip(published) {
        assert_eq!(found.college_id, id);
        assert_close(&[found.score, found.chance.unwrap()].map(f64::from), &[score, chance], 1e-3);
    }
}

#[test]
fn a_stored_model_with_maps_for_its_ids_gives_its_scores_and_is_saved_whole() {
    let (folder, project) = (in_repository("tests/fixtures/ids-v3"), Project::empty());
    let published = std::fs::read(folder.join("scores.json")).unwrap();
    let (ids, scores): (Vec<String>, Vec<f64>) = serde_json::from_slice(&published).unwrap();
    Model::load(&folder).unwrap().save(project.path("saved")).unwrap();
    let profile = Profile::new().with("school", "s1").with("town", "t1");
    let best = Model::load(project.path("saved")).unwrap().recommend(&profile, 5).unwrap();
    assert_eq!(Vec::from_iter(best.iter().map(|x| x.college_id.clone())), ids);
    assert_close(&Vec::from_iter(best.iter().map(|x| f64::from(x.score))), &scores, 1e-4);
    for name in ["model/id_student_map.parquet", "model/id_college_map.parquet"] {
        let [stored, saved] = [&folder, &project.path("saved")].map(|x| Table::read(&x.join(name)));
        assert_eq!(stored.vectors("vector"), saved.vectors("vector"));
    }
}
