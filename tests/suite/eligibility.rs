//! A student is ranked only against the colleges open to them.

use crate::project::{Project, Run};
use crate::table::{Table, assert_close, ints};

const STUDENTS: i64 = 300;
const COLLEGES: i64 = 12;
const BY_COLUMN: &str = "eligibility.same=[['grade', 'grade']]";

const RULES: [&str; 2] = ["eligibility.table=open.parquet", BY_COLUMN];

/// Three grades of four colleges each. Every student lists two of their own grade.
fn project() -> Project {
    let list = |id: i64| [(id, id % 3 + 3 * (id % 2), 1), (id, id % 3 + 6, 2)];
    let choices: Vec<_> = (0..STUDENTS).flat_map(list).collect();
    let project = Project::bare(STUDENTS, COLLEGES, &choices);
    for (name, count) in [("students", STUDENTS), ("colleges", COLLEGES)] {
        project.edit(name, |table| table.with("grade", ints((0..count).map(|id| id % 3))));
    }
    project
}

fn is_open(student: &str, college: &str) -> bool {
    student.parse::<i64>().unwrap() % 3 == college.parse::<i64>().unwrap() % 3
}

fn all_open(table: &Table) -> bool {
    table.texts("student_id").iter().zip(table.texts("college_id")).all(|x| is_open(x.0, &x.1))
}

fn open_table() -> Table {
    let rows = || (0..STUDENTS).flat_map(|id| (0..4).map(move |nth| (id, id % 3 + 3 * nth)));
    let (students, colleges) = (ints(rows().map(|row| row.0)), ints(rows().map(|row| row.1)));
    Table::new([("student_id", students), ("college_id", colleges)])
}

#[test]
fn a_closed_college_has_a_null_score_and_is_in_no_pair_or_list() {
    let run = project().run(&[BY_COLUMN, "pairs.unlisted=all", "score.completions=true"]);
    for (student, scores) in run.scores() {
        for (college, score) in run.college_ids().iter().zip(scores) {
            assert_eq!(score.is_finite(), is_open(&student, college));
        }
    }
    for (name, column, rows_each) in [
        ("pairs", "other_id", 5),
        ("recommendations", "college_id", 4),
        ("completions", "college_id", 2),
    ] {
        let table = run.table(name);
        let mut rows = table.texts("student_id").into_iter().zip(table.texts(column));
        assert!(rows.all(|(student, college)| is_open(&student, &college)), "{name}");
        assert_eq!(table.len(), rows_each * STUDENTS as usize, "{name}");
    }
}

#[test]
fn implied_pairs_and_metrics_count_open_colleges_only() {
    let project = project();
    let [implied, all] = ["pairs.unlisted=implied", "pairs.unlisted=all"]
        .map(|form| project.run(&[BY_COLUMN, form]));
    let open = |run: &Run| -> Vec<_> {
        run.flat_scores().into_iter().filter(|score| score.is_finite()).collect()
    };
    assert_close(&open(&implied), &open(&all), 1e-3);
    // Within a grade, popularity puts the second choice first and ties the two first choices.
    let ideal = 10.0 + 9.0 / 3f64.log2();
    let expected = (9.0 + 10.0 * (1.0 / 3f64.log2() + 0.5) / 2.0) / ideal;
    assert_close(&[implied.metric("popularity", "train", "ndcg", 10)], &[expected], 1e-9);
}

#[test]
fn a_table_opens_the_same_colleges_as_equal_columns() {
    let (project, table) = (project(), open_table());
    project.put("open", table.clone());
    let [by_table, by_column] = RULES.map(|rule| project.run(&[rule]).table("recommendations"));
    assert_eq!(by_table, by_column);

    project.put("open", table.rows(4..table.len()));
    let run = project.run(&["eligibility.table=open.parquet"]);
    assert!(run.scores()["0"].iter().all(|score| score.is_nan()));
    assert!(
        run.log.contains("2 choice(s)") && run.log.contains("1 student(s) have no open college")
    );
}

#[test]
fn a_missing_value_closes_nothing_and_recommend_follows_the_rule() {
    let project = project();
    let blank = |row, old: &str| if row == 0 { "" } else { old }.to_owned();
    project.edit("students", |table| table.respell("grade", blank));
    let run = project.run(&[BY_COLUMN]);
    assert!(run.scores()["0"].iter().all(|score| score.is_finite()));
    let answers =
        run.recommend(&[r#"{"profile": {"grade": 1.0}}"#, r#"{"profile": {"grade": null}}"#], 99);
    let colleges = crate::personal::colleges(&answers[0]);
    assert!(colleges.len() == 4 && colleges.iter().all(|college| is_open("1", college)));
    assert_eq!(crate::personal::colleges(&answers[1]).len(), 12);
    let refusal = run.explain("1", "2");
    assert!(
        refusal.status.code() == Some(2) && crate::project::stderr(&refusal).contains("not open")
    );
}

/// Seats for all, and no list yet from the 50 students of grade 0 whose id is odd.
fn market(rule: &str) -> Run {
    let project = project();
    project.edit("preferences", |table| {
        table.filter("student_id", |id| id.parse::<i64>().unwrap() % 6 != 3)
    });
    project.edit("colleges", |table| table.with("seats", ints([26; COLLEGES as usize])));
    project.put("open", open_table());
    project.run(&[rule, "colleges.capacity=seats", "demand={}", "assign.blank=drawn"])
}

#[test]
fn demand_is_forecast_at_open_colleges_only() {
    for run in RULES.map(market) {
        let demand = run.table("demand.parquet");
        let [open, closed] = [true, false]
            .map(|wanted| demand.filter("college_id", |id| is_open("0", id) == wanted));
        assert_close(&[open.floats("first_choices").iter().sum()], &[50.0], 1e-3);
        assert_close(&[open.floats("applicants").iter().sum()], &[100.0], 1.0);
        for column in ["first_choices", "first_choices_high", "applicants", "applicants_high"] {
            assert_eq!(closed.floats(column), [0.0; 8], "{column}");
        }
        let prospects = run.table("prospects.parquet");
        assert!(prospects.len() == 4 * 50 && all_open(&prospects));
    }
}

#[test]
fn drawn_lists_and_seats_hold_open_colleges_only() {
    for run in RULES.map(market) {
        let lists = run.table("assignment_lists");
        assert!(lists.len() == 2 * STUDENTS as usize && all_open(&lists));
        let placed = run.table("assignment.parquet").filter("college_id", |id| !id.is_empty());
        assert!(placed.len() > 200 && all_open(&placed));
        assert!(placed.only("predicted", "true").len() > 20);
    }
}
