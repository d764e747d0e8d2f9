//! Rows that are no choices, choices with no order, and other things that a row may mean.

use toml::Value;

use crate::init::init;
use crate::project::{Project, Run};
use crate::table::{Table, assert_close, ints, texts};

/// The sample's choices with `spell`ed ranks in the column `name`, and for each student the two
/// first colleges that are not on their list, with `mark`.
fn with_others(project: &Project, name: &str, spell: impl Fn(i64) -> String, mark: &str) -> Table {
    let table = project.input("preferences");
    let ids = table.texts("student_id").into_iter().zip(table.texts("college_id"));
    let mut rows =
        Vec::from_iter(ids.zip(table.floats("rank")).map(|((a, b), x)| [a, b, spell(x as i64)]));
    for list in rows.clone().chunk_by(|a, b| a[0] == b[0]) {
        let others =
            (101..).map(|id: i32| id.to_string()).filter(|id| list.iter().all(|row| row[1] != *id));
        rows.extend(others.take(2).map(|id| [list[0][0].clone(), id, mark.to_owned()]));
    }
    let column = |at: usize| texts(rows.iter().map(|row| &row[at]));
    Table::new([("student_id", column(0)), ("college_id", column(1)), (name, column(2))])
}

/// The run under the file that `init` writes, and that file.
fn as_proposed(project: &Project) -> (Run, toml::Table) {
    let own = std::fs::read(project.path("pipeline.toml")).unwrap();
    let file = init(project, "parquet");
    let run = project.run(&["train.mode=deterministic", "features.same=[]", "--accept"]);
    project.write("pipeline.toml", own);
    (run, file)
}

#[test]
fn marks_for_not_ranked_are_no_choices() {
    for (mark, key) in
        [("0", "0"), ("-99", "-99"), ("999", "999"), ("", "\"\""), ("Not ranked", "")]
    {
        let project = Project::sample();
        let clean = project.run(&[]).scores();
        project.put("preferences", with_others(&project, "rank", |x| x.to_string(), mark));
        let run = project.run(&[&format!("preferences.not_chosen=[{key}]")]);
        assert!(run.scores() == clean && !run.log.contains("warning"), "{mark}");
        match mark.parse::<i32>() {
            Ok(_) => project.refuses(&[], &[&format!("not_chosen = [{mark}]")]),
            Err(_) if mark.is_empty() => project.refuses(&[], &["preferences.not_chosen"]),
            Err(_) => {}
        }
        assert!(as_proposed(&project).0.scores() == clean, "{mark}");
    }
}

#[test]
fn ranks_may_count_from_zero_be_worded_or_be_huge() {
    let project = Project::sample();
    let (clean, table) = (project.run(&[]).scores(), project.input("preferences"));
    let ranks = || table.floats("rank").into_iter().map(|rank| rank as i64);
    let worded = texts(ranks().map(|rank| format!("Choice {rank}")));
    for column in [ints(ranks().map(|x| x - 1)), ints(ranks().map(|x| (1 << 62) + x)), worded] {
        project.put("preferences", table.clone().with("rank", column));
        let run = project.run(&[]);
        assert!(run.scores() == clean && !run.log.contains("warning"), "{}", run.log);
        assert!(as_proposed(&project).0.scores() == clean);
    }
}

#[test]
fn a_key_confirms_that_zero_is_a_rank() {
    let project = Project::sample();
    let clean = project.run(&[]).scores();
    let from_zero = |table: Table| {
        let each = table.floats("rank").into_iter().zip(table.floats("student_id"));
        table.with("rank", ints(each.map(|(rank, id)| rank as i64 - id as i64 % 2)))
    };
    project.edit("preferences", from_zero);
    project.refuses(&[], &["preferences.not_chosen = [0]", "preferences.not_chosen = []"]);
    assert!(project.run(&["preferences.not_chosen=[]"]).scores() == clean);
}

#[test]
fn several_words_in_place_of_ranks_are_not_one_tie() {
    let project = Project::sample();
    let word = |_, rank: &str| if rank == "1" { "Love" } else { "like" }.to_owned();
    project.edit("preferences", |table| table.respell("rank", word));
    project.refuses(&[], &["`rank`", "`like`, `love`", "preferences.not_chosen"]);
    let tied = project.run(&["preferences.ranked=false"]).scores();
    assert!(project.run(&["preferences.not_chosen=[]"]).scores() == tied);
}

#[test]
fn dislikes_are_no_choices() {
    let project = Project::sample();
    let clean = project.run(&[]).scores();
    project.put("preferences", with_others(&project, "score", |x| (20 - x).to_string(), "-5"));
    let keys = ["preferences.rank=score", "preferences.high_first=true", "preferences.least=1"];
    assert!(project.run(&keys).scores() == clean);
    project.refuses(&keys[..2], &["preferences.least"]);
    project.refuses(&keys[..1], &["looks like a score", "preferences.high_first"]);
    let confirmed = project.run(&[keys[0], keys[1], "preferences.not_chosen=[]"]);
    assert_eq!(confirmed.manifest["cohort"]["choices"], project.input("preferences").len());
    assert!(as_proposed(&project).0.scores() == clean);
}

#[test]
fn likes_and_flags_are_one_tie() {
    let project = Project::sample();
    let (ranked, flags) = (project.input("preferences"), [["1", "0"], ["TRUE", "FALSE"]]);
    let swipes = with_others(&project, "reaction", |_| "like".to_owned(), "dislike");
    let flags = flags.map(|[yes, no]| with_others(&project, "choice", |_| yes.to_owned(), no));
    project.put("preferences", ranked.clone().respell("rank", |_, _| "1".to_owned()));
    let clean = project.run(&[]).scores();
    project.put("preferences", ranked.without("rank"));
    project.refuses(&[], &["preferences.ranked = false"]);
    assert!(project.run(&["preferences.ranked=false"]).scores() == clean);
    assert!(as_proposed(&project).0.scores() == clean);
    project.put("preferences", swipes);
    assert!(as_proposed(&project).0.scores() == clean);
    for table in flags {
        project.put("preferences", table);
        let (run, file) = as_proposed(&project);
        assert!(run.scores() == clean && file["preferences"]["least"] == Value::from(1));
        project.refuses(&["preferences.rank=choice"], &["`choice`", "preferences.least = 1"]);
    }
}

#[test]
fn a_flag_of_availability_closes_a_pair() {
    let project = Project::sample();
    let offers = with_others(&project, "avail", |_| "1".to_owned(), "0");
    project.put("open", offers.only("avail", "1").without("avail"));
    let key = "eligibility.table=open.parquet";
    let clean = project.run(&[key]).table("recommendations");
    project.put("open", offers.clone());
    assert_eq!(project.run(&[key, "eligibility.open=avail"]).table("recommendations"), clean);
    project.refuses(&[key], &["open.parquet", "`avail` is not used", "eligibility.open"]);
    let plain = project.run(&[key, "eligibility.open=true"]);
    assert!(plain.table("recommendations") != clean);

    let ranks = with_others(&project, "rank", |x| x.to_string(), "0");
    project.put("preferences", ranks.with("avail", offers.column("avail").clone()));
    project.refuses(&[], &["eligibility.open"]);
    project.refuses(&["preferences.not_chosen=[0]"], &["`avail`", "eligibility.open"]);
    project.run(&["preferences.not_chosen=[0]", "eligibility.open=true", "--accept"]);
    assert_eq!(as_proposed(&project).0.table("recommendations"), clean);
}

#[test]
fn in_one_pool_nobody_is_offered_to_themselves() {
    let likes = (0..90).flat_map(|who| (1..4).map(move |rank| (who, (who + 3 * rank) % 90, rank)));
    let project = Project::bare(90, 90, &Vec::from_iter(likes));
    let people =
        Table::new([("id", ints(0..90)), ("club", texts((0..90).map(|x| ["a", "b", "c"][x % 3])))]);
    project.put("students", people.clone());
    project.put("colleges", people);
    project.edit("preferences", |table| {
        Table(
            ["who", "whom", "rank"]
                .map(String::from)
                .into_iter()
                .zip(table.0)
                .map(|(a, b)| (a, b.1))
                .collect(),
        )
    });
    let keys =
        ["students.id=id", "colleges.id=id", "preferences.student=who", "preferences.college=whom"];
    project.refuses(&keys, &[r#"eligibility.different = [["id", "id"]]"#]);
    project.run(&[&keys[..], &["eligibility.open=true"]].concat());

    let (run, file) = as_proposed(&project);
    assert_eq!(file["preferences"]["student"].as_str(), Some("who"));
    for (id, scores) in run.scores() {
        let closed = Vec::from_iter((0..90).filter(|&at| !scores[at].is_finite()));
        assert_eq!(closed, [id.parse::<usize>().unwrap()]);
    }
    let answer = run.recommend(&[r#"{"profile": {"id": 7, "club": "b"}}"#], 90);
    let colleges = crate::personal::colleges(&answer[0]);
    assert!(colleges.len() == 89 && !colleges.contains(&"7".to_owned()));
}

#[test]
fn numbers_with_leading_zeros_are_numbers_on_request() {
    let project = Project::sample();
    project
        .edit("colleges", |table| table.with("tuition", ints((0..60).map(|row| 900 + 317 * row))));
    let clean = project.run(&[]).scores();
    project.edit("colleges", |table| table.respell("tuition", |_, x| format!("{x:0>9}")));
    assert!(project.run(&["colleges.numeric=['tuition']"]).scores() == clean);
    let log = project.run(&[]).log;
    assert!(log.contains("leading zeros") && log.contains("`numeric`"), "{log}");
}

#[test]
fn a_profile_may_spell_a_missing_category_as_its_table_did() {
    let project = Project::sample();
    project.edit("students", |table| {
        table.respell("region", |row, x| if row % 9 == 0 { "N/A" } else { x }.to_owned())
    });
    project.write("students.csv", project.input("students").plain_csv());
    let run =
        project.run(&["students.path=students.csv", "eligibility.same=[['region','region']]"]);
    let answers = run
        .recommend(&[r#"{"profile": {"region": "N/A"}}"#, r#"{"profile": {"region": null}}"#], 60);
    assert!(answers[0] == answers[1] && crate::personal::colleges(&answers[0]).len() == 60);
}

#[test]
fn by_cosine_the_width_is_never_one() {
    // Everyone has the same list, so that one dimension is enough for a dot product.
    let choices =
        Vec::from_iter((0..300).flat_map(|student| [0, 1, 2].map(|at| (student, at, at))));
    let project = Project::bare(300, 9, &choices);
    project.edit("students", |table| table.with("age", ints((0..300).map(|row| row % 17))));
    assert_eq!(project.run(&["split.validation=0.3"]).manifest["factors"]["dimensions"], 1);
    let run = project.run(&["split.validation=0.3", "score.similarity=cosine"]);
    assert!(run.manifest["factors"]["dimensions"].as_u64() > Some(1));
    assert!(run.flat_scores().iter().any(|score| score.abs() < 0.999_999));
    assert_close(&[run.validation_ndcg()], &[1.0], 0.2);
}
