//! What scenarios change, what they leave be, and how their faults are told.

use crate::project::{Project, Run};
use crate::simulation::{market, measure};
use crate::table::{Table, assert_close, floats, ints, texts};

fn add(project: &Project, name: &str, keys: &str) {
    project.configure(&format!("[[simulate.scenario]]\nname = '{name}'\n{keys}"));
}

/// A value for one college.
fn of(run: &Run, scenario: &str, name: &str, college: &str, column: &str) -> f64 {
    measure(run, "colleges", scenario, name).only("college_id", college).floats(column)[0]
}

#[test]
fn a_scenario_that_changes_nothing_changes_every_measure_by_exactly_0() {
    let project = market();
    let (colleges, lists) = (project.input("colleges"), project.input("preferences"));
    project.write("some.csv", colleges.rows([9, 3]).plain_csv());
    project.put(
        "priorities",
        lists.clone().with("score", ints((0..lists.len() as i64).map(|row| row % 3))),
    );
    add(&project, "empty", "");
    add(&project, "seats", &format!("capacity = {{ 101 = {} }}", colleges.texts("capacity")[0]));
    add(&project, "colleges", "colleges = 'some.csv'");
    add(&project, "students", "students = 'students.parquet'");
    let tabled = "simulate.scenario=[{name='same', priorities='priorities.parquet'}, {name='twins', students='students.parquet'}]";
    let keyed = "assign.priority_by=['first_generation', 'distance']";
    for flags in [
        &["simulate.lists=predicted"][..],
        &[keyed],
        &[tabled, "assign.priorities=priorities.parquet"],
    ] {
        let run = project.run(flags);
        for table in
            ["colleges", "summary"].map(|name| run.table(&format!("simulation/{name}.parquet")))
        {
            let table = table.filter("value", |value| !value.is_empty());
            assert!(table.filter("scenario", |name| name != "baseline").len() > 50);
            for name in ["change", "change_low", "change_high"] {
                assert!(table.texts(name).iter().all(|change| change == "0.0"), "{flags:?}");
            }
        }
    }
}

#[test]
fn a_college_that_nobody_wants_moves_almost_nobody() {
    let project = market();
    let colleges = project.input("colleges");
    let far = |table: Table, at: usize| {
        let with = |table: Table, name, value: &str| {
            table.respell(name, |row, x| if row == at { value } else { x }.to_owned())
        };
        [("college_id", "7"), ("capacity", "0"), ("lat", "53.0")]
            .into_iter()
            .fold(table, |table, x| with(table, x.0, x.1))
    };
    project.write("far.csv", far(colleges.rows([0]), 0).plain_csv());
    project.write("all.csv", far(colleges.rows((0..60).chain([0])), 60).plain_csv());
    project.run(&["output=first", "assign={}"]);
    add(&project, "far", "colleges = 'far.csv'");
    let run = project.run(&["simulate.lists=predicted"]);
    assert!(
        run.table("simulation/displaced.parquet").floats("students").iter().sum::<f64>() < 10.0
    );

    project.write("none.csv", colleges.plain_csv());
    let [before, after] = ["none", "all"].map(|name| {
        let flags = [
            "model=first/latest",
            "preferences={}",
            "assign={}",
            "simulate.scenario=[]",
            &format!("colleges.path={name}.csv"),
        ];
        project.run(&flags).table("assignment.parquet").texts("college_id")
    });
    let moved = before.iter().zip(&after).filter(|seats| seats.0 != seats.1).count();
    assert!(moved < 20, "{moved} of 2000");
}

/// Twelve colleges of three kinds. Nothing tells the 900 students apart, but each lists three
/// colleges of one kind, and kind x is twice as wanted as each other. The last 300 have no list.
fn kinds() -> Project {
    let listed = |id: i64| {
        (0..3)
            .map(move |at| (id, 4 * (id % 4 % 3) + (id / 4 + at * (1 + 2 * (id / 16 % 2))) % 4, at))
    };
    let project = Project::bare(900, 12, &Vec::from_iter((0..600).flat_map(listed)));
    project.edit("colleges", |table| {
        table
            .with("kind", texts((0..12).map(|id| ["x", "y", "z"][id / 4])))
            .with("seats", ints([900; 12]))
    });
    project.configure("colleges.capacity = 'seats'\n[simulate]\ndraws = 40");
    project
}

#[test]
fn a_closed_colleges_students_go_to_colleges_like_it() {
    let project = kinds();
    add(&project, "close", "close = [0]");
    for lists in ["simulate.lists=stated", "simulate.lists=predicted"] {
        let run = project.run(&[lists]);
        let changes = measure(&run, "colleges", "close", "placed").floats("change");
        assert_close(&changes[..1], &[-112.5], 8.0);
        assert!(changes[1..4].iter().sum::<f64>() > -0.95 * changes[0], "{changes:?}");
        assert_close(
            &[run.table("simulation/displaced.parquet").floats("students").iter().sum()],
            &[-changes[0]],
            1e-6,
        );
        assert_eq!(
            ["applicants", "placed"].map(|name| of(&run, "close", name, "0", "high")),
            [0.0; 2]
        );
        let chances =
            run.table("simulation/chances").only("scenario", "close").only("college_id", "0");
        assert!(chances.len() > 0 && chances.floats("admission").iter().all(|&x| x == 0.0));
    }
}

#[test]
fn a_new_college_draws_from_its_kind_and_a_changed_profile_moves_a_college_over() {
    let project = kinds();
    project.write("new.csv", "Kind;College ID;Seats\ny;Oak & Elm;900\n");
    project.write("changed.csv", "college_id,kind\n0,z\n");
    add(&project, "open", "colleges = 'new.csv'");
    add(&project, "small", "colleges = 'new.csv'\ncapacity = { 'Oak & Elm' = 3 }");
    add(&project, "change", "colleges = 'changed.csv'");
    let run = project.run(&[]);
    let new = |scenario, name, column| of(&run, scenario, name, "Oak & Elm", column);
    assert!(
        (80.0..260.0).contains(&new("open", "applicants", "value")),
        "{}",
        new("open", "applicants", "value")
    );
    let width = |scenario, id| {
        of(&run, scenario, "applicants", id, "high") - of(&run, scenario, "applicants", id, "low")
    };
    assert!(width("open", "Oak & Elm") > 2.0 * width("baseline", "5"));
    assert_eq!(new("small", "applicants", "value"), new("open", "applicants", "change"));
    assert!(new("small", "placed", "high") == 3.0 && new("open", "placed", "value") > 10.0);
    let applicants = |scenario| measure(&run, "colleges", scenario, "applicants").floats("change");
    let lost = |kind: usize| -applicants("open")[4 * kind..4 * kind + 4].iter().sum::<f64>();
    assert!(lost(1) > 2.0 * lost(2), "{:?}", applicants("open"));
    assert!(
        applicants("change")[0] < -20.0 && applicants("change")[1..4].iter().all(|&x| x > 0.0),
        "{:?}",
        applicants("change")
    );
    assert_close(
        &[applicants("open").iter().sum(), applicants("change").iter().sum()],
        &[0.0; 2],
        1e-6,
    );
}

#[test]
fn more_seats_make_nobody_worse_off_and_a_scenario_retrains_nothing() {
    let project = market();
    let alone = project.run(&[]);
    add(&project, "grow", "capacity = { 'North College of Education 101' = 200 }");
    let run = project.run(&[]);
    assert_eq!(run.worked(), ["simulate", "report", "publish"]);
    let baseline =
        |run: &Run| run.table("simulation/colleges.parquet").only("scenario", "baseline");
    assert!(
        baseline(&alone) == baseline(&run) && run.table("simulation/displaced.parquet").len() == 0
    );
    assert!(measure(&run, "summary", "grow", "unplaced").floats("change_high")[0] <= 0.0);
    assert!(
        of(&run, "grow", "placed", "101", "change") > 0.0
            && of(&run, "grow", "placed", "101", "capacity") == 200.0
    );

    add(&project, "by marks", "priority_by = ['gpa']");
    let run = project.run(&[]);
    assert_eq!(run.worked(), ["ingest", "simulate", "report", "publish"]);
    let cutoffs = measure(&run, "colleges", "by marks", "cutoff");
    assert!(
        cutoffs
            .floats("value")
            .iter()
            .zip(measure(&run, "colleges", "by marks", "full").floats("value"))
            .all(|(x, full)| if full > 0.0 { (0.0..=4.0).contains(x) } else { x.is_nan() })
            && cutoffs.floats("change")[0].is_nan()
    );
}

#[test]
fn another_cohort_takes_the_students_place() {
    let project = market();
    let lawyers = project.input("students").only("interest", "law");
    project.write(
        "next.csv",
        lawyers.clone().respell("student_id", |_, id| format!("n{id}")).plain_csv(),
    );
    add(&project, "lawyers", "students = 'next.csv'");
    let run = project.run(&[]);
    let firsts = measure(&run, "colleges", "lawyers", "first_choices").floats("value");
    let of_law =
        firsts.iter().zip(project.input("colleges").texts("field")).filter(|x| x.1 == "law");
    assert_close(&[firsts.iter().sum()], &[lawyers.len() as f64], 1e-6);
    assert!(of_law.map(|x| x.0).sum::<f64>() > 0.4 * lawyers.len() as f64);
    let ids = run.table("simulation/chances").only("scenario", "lawyers").texts("student_id");
    assert!(ids.len() == 10 * lawyers.len() && ids.iter().all(|id| id.starts_with('n')));
    assert_eq!(
        run.table("simulation/summary.parquet")
            .only("scenario", "lawyers")
            .only("measure", "km")
            .len(),
        7
    );
}

#[test]
fn a_number_in_a_scenario_finds_an_id_with_a_leading_zero() {
    let project = Project::bare(2, 2, &[(0, 1, 1), (1, 2, 1)]);
    project.write("colleges.csv", "college_id,seats\n01,1\n02,1\n");
    project.write("plan.csv", "college_id,seats\n1,7\n");
    project.configure("colleges.capacity = 'seats'");
    add(&project, "plan", "colleges = 'plan.csv'\nclose = [2]");
    let rows = measure(&project.run(&["colleges.path=colleges.csv"]), "colleges", "plan", "placed");
    assert_eq!([rows.texts("college_id"), rows.texts("capacity")], [["01", "02"], ["7", "0"]]);
}

#[test]
fn new_students_are_refused_where_a_table_of_pairs_has_no_rows_for_them() {
    let project = market();
    let lists = project.input("preferences");
    project.put("open", lists.clone().without("rank"));
    project.put("scores", lists.clone().with("score", ints(0..lists.len() as i64)));
    project.put("next", project.input("students").respell("student_id", |_, id| format!("n{id}")));
    add(&project, "next", "students = 'next.parquet'");
    project
        .refuses(&["eligibility.table=open.parquet"], &["2000 student(s)", "`eligibility.table`"]);
    project.refuses(&["assign.priorities=scores.parquet"], &["2000 student(s)", "`priority_by`"]);
}

#[test]
fn a_new_college_is_open_and_takes_students_by_lot_where_no_table_names_it() {
    let project = kinds();
    let pairs = || (0..900).flat_map(|student| (0..12).map(move |college| (student, college)));
    let ids = Table::new([
        ("student_id", ints(pairs().map(|x| x.0))),
        ("college_id", ints(pairs().map(|x| x.1))),
    ]);
    project.put("pairs", ids.with("score", floats(pairs().map(|x| x.0 as f64))));
    project.write("new.csv", "college_id,kind,seats\n12,x,20\n");
    add(&project, "open", "colleges = 'new.csv'");
    let run = project.run(&[
        "eligibility.table=pairs.parquet",
        "assign={priorities='pairs.parquet', unranked='unacceptable'}",
    ]);
    assert!(of(&run, "open", "placed", "12", "value") > 15.0);
}

#[test]
fn a_scenarios_table_is_read_in_any_case_and_what_the_model_does_not_know_is_told() {
    let project = market();
    let students = project.input("students");
    project.write("upper.csv", students.clone().plain_csv().replacen("region", "REGION", 1));
    project
        .write("short.csv", students.respell("region", |_, x| x.replace("West", "W")).plain_csv());
    let scenarios = "{name='a', students='upper.csv'}, {name='b', students='short.csv'}, \
                     {name='c', priority_by=['income']}, {name='d', priority_by=['income', 'gpa']}";
    let scenarios = format!("simulate.scenario=[{scenarios}]");
    let run =
        project.run(&[&scenarios, "evaluate.slices=['region']", "assign.priority_by=['gpa']"]);
    let summary = run.table("simulation/summary.parquet").only("scenario", "a");
    let by_region = summary.only("measure", "unplaced").only("slice_column", "region");
    // One for each region.
    assert_eq!(by_region.floats("change"), [0.0; 6]);
    let warnings = run.manifest["warnings"].to_string();
    assert!(
        warnings.contains("does not know (`W`)") && !warnings.contains("scenario `a`"),
        "{warnings}"
    );
    // An income less a mark is no change, and two keys make no score.
    let [c, d] = ["c", "d"].map(|name| measure(&run, "colleges", name, "cutoff").floats("change"));
    assert!(!c.is_empty() && c.iter().all(|x| x.is_nan()) && d.is_empty());
}

#[test]
fn a_fault_in_a_scenario_is_told_before_any_training() {
    let project = market();
    let college =
        project.input("colleges").rows([0]).respell("college_id", |_, _| "900".to_owned());
    project.write("unsized.csv", college.clone().without("capacity").plain_csv());
    project.write("negative.csv", college.clone().with("capacity", ints([-4])).plain_csv());
    project.write("short.csv", college.clone().without("field").plain_csv());
    project.write("twice.csv", college.rows([0, 0]).plain_csv());
    project.write(
        "renamed.csv",
        college.clone().without("capacity").with("Seats", ints([4])).plain_csv(),
    );
    project.write(
        "labelled.csv",
        college.clone().with("college_id", college.column("name").clone()).plain_csv(),
    );
    project.write("namesake.csv", college.plain_csv());
    project.write("ranks.csv", "student_id,college_id,rank\n1,900,1\n");
    for (scenarios, words) in [
        ("{name='a', close=[417]}", &["scenario `a`", "`close` names `417`"][..]),
        ("{name='a', capacity={417=1}}", &["`capacity` names `417`"]),
        ("{name='a', capacity={101=-1}}", &["scenario `a`", "`101`", "negative"]),
        ("{name='a', close=[101], capacity={101=5}}", &["`101`", "twice"]),
        ("{name='a'}, {name='A '}", &["two scenarios have the name"]),
        ("{name='Baseline'}", &["another name"]),
        ("{close=[101]}", &["scenario 1 has no `name`"]),
        ("{name='a', closed=[101]}", &["closed", "`close`"]),
        ("{name='a', colleges='absent.csv'}", &["absent.csv", "scenario `a`"]),
        ("{name='a', colleges='unsized.csv'}", &["`900` has no seats"]),
        ("{name='a', colleges='negative.csv'}", &["negative.csv", "`-4`"]),
        ("{name='a', colleges='short.csv'}", &["short.csv", "no column `field`"]),
        ("{name='a', colleges='renamed.csv'}", &["renamed.csv", "call the column `Seats` so"]),
        (
            "{name='a', colleges='namesake.csv', close=['north college of education 101']}",
            &["several colleges", "101, 900"],
        ),
        ("{name='a', colleges='labelled.csv'}", &["labelled.csv", "is the label of `101`"]),
        ("{name='a', colleges='twice.csv'}", &["repeat an id"]),
        ("{name='a', priorities='ranks.csv'}", &["ranks.csv", "`900`"]),
        ("{name='a', priority_by=['exam']}", &["no column `exam`"]),
    ] {
        let told = project.exits(2, &[&format!("simulate.scenario=[{scenarios}]")], words);
        assert!(!String::from_utf8_lossy(&told.stderr).contains("train:"), "{scenarios}");
    }
    project.refuses(&["simulate.draws=0"], &["`simulate.draws`"]);
    Project::bare(1, 2, &[(0, 0, 1)]).refuses(&["simulate={}"], &["`colleges.capacity`"]);
}
