//! `[simulate]`: its measures, chances, priorities and drawn lists. `scenarios.rs` has the scenarios.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use crate::project::{Project, Run, in_repository};
use crate::table::{Table, assert_close, floats, ints, texts};

/// The sample with places, in which students whose id ends in 7 have no list.
pub fn market() -> Project {
    let project = Project::sample();
    project.edit("preferences", |table| table.filter("student_id", |id| !id.ends_with('7')));
    for name in ["students", "colleges"] {
        project.edit(name, |table| {
            let regions = table.texts("region");
            let degrees = |at: usize| {
                floats(regions.iter().map(|x| 50.0 + f64::from(x.as_bytes()[at] % 8) / 8.0))
            };
            table.with("lat", degrees(0)).with("lon", degrees(1))
        });
    }
    project.configure(
        "students.location = ['lat', 'lon']\ncolleges.location = ['lat', 'lon']
        evaluate.slices = ['region']\ntrain.loss = 'plackett-luce'\n[simulate]\ndraws = 20",
    );
    project
}

/// One scenario's rows of a measure, in `colleges` or, for everyone, in `summary`.
pub fn measure(run: &Run, table: &str, scenario: &str, name: &str) -> Table {
    let rows = run
        .table(&format!("simulation/{table}.parquet"))
        .only("scenario", scenario)
        .only("measure", name);
    if table == "summary" { rows.only("slice_column", "") } else { rows }
}

fn tables(run: &Run) -> [Table; 3] {
    ["colleges.parquet", "summary.parquet", "chances"]
        .map(|x| run.table(&format!("simulation/{x}")))
}

#[test]
fn the_chances_of_a_small_lottery_are_those_worked_out_by_hand() {
    // 0, 1 and 2 want college 0, which has one seat; 0 would also take 1. Nobody wants 2.
    let project = Project::bare(3, 3, &[(0, 0, 1), (0, 1, 2), (1, 0, 1), (2, 0, 1)]);
    project.edit("colleges", |table| table.with("seats", ints([1, 1, 5])));
    project.configure("colleges.capacity = 'seats'\n[simulate]\ndraws = 3000");
    let run = project.run(&[]);
    let of = |table, name| measure(&run, table, "baseline", name).floats("value");
    assert_eq!(
        [of("colleges", "first_choices"), of("colleges", "applicants")],
        [[3.0, 0.0, 0.0], [3.0, 1.0, 0.0]]
    );
    assert_close(&of("colleges", "placed"), &[1.0, 2.0 / 3.0, 0.0], 0.03);
    assert_close(&of("colleges", "full"), &[1.0, 2.0 / 3.0, 0.0], 0.03);
    assert_close(&of("colleges", "admitted_share")[..2], &[1.0 / 3.0, 1.0], 1e-9);
    let shares = ["unplaced", "first_choice", "top_3"].map(|name| of("summary", name)[0]);
    assert_close(&shares, &[4.0 / 9.0, 1.0 / 3.0, 5.0 / 9.0], 0.01);
    assert!(of("colleges", "cutoff").is_empty() && of("summary", "km").is_empty());

    let chances = |student| {
        let rows = run.table("simulation/chances").only("student_id", student);
        let rows = ["0", "1", "2"].map(|college| rows.only("college_id", college));
        ["admission", "placement"]
            .map(|name| rows.each_ref().map(|row| row.floats(name)[0]))
            .concat()
    };
    assert_close(&chances("0"), &[1.0 / 3.0, 1.0, 1.0, 1.0 / 3.0, 2.0 / 3.0, 0.0], 0.03);
    // Student 1 clears college 1 unless student 0 needs it and is ahead: the order 2, 0, 1.
    assert_close(&chances("1"), &[1.0 / 3.0, 5.0 / 6.0, 1.0, 1.0 / 3.0, 0.0, 0.0], 0.03);
    let risks = run.table("simulation/risks").only("student_id", "1");
    assert_eq!(risks.texts("college_id"), ["2", "1"]);
    assert_close(
        &[risks.floats("risk"), risks.floats("risk_if_added")].concat(),
        &[2.0 / 3.0, 2.0 / 3.0, 0.0, 1.0 / 6.0],
        0.03,
    );
    assert_eq!(run.manifest["simulation"]["scenarios"][0]["at_risk"], 2);
}

#[test]
fn with_stated_lists_and_strict_priorities_every_draw_is_the_assignment() {
    let project = Project::sample();
    project.configure("students.ignore = ['exam']\n[assign]\n[simulate]\ndraws = 7");
    project
        .edit("students", |table| table.with("exam", ints((0..2000).map(|row| row * 77 % 2003))));
    let lists = project.input("preferences");
    project.put(
        "priorities",
        lists
            .clone()
            .without("rank")
            .with("score", ints((0..lists.len() as i64).map(|row| row * 77 % 99_991))),
    );
    for key in ["assign.priority_by=['exam']", "assign.priorities=priorities.parquet"] {
        let run = project.run(&[key]);
        let seats = run.table("assignment.parquet").filter("college_id", |id| !id.is_empty());
        let chances = run.table("simulation/chances");
        assert!(chances.floats("placement").iter().all(|x| [0.0, 1.0].contains(x)));
        let placed = chances.only("placement", "1.0");
        assert!(["student_id", "college_id"].iter().all(|x| placed.column(x) == seats.column(x)));
        let rows = run.table("simulation/colleges.parquet");
        assert!(
            rows.texts("low") == rows.texts("value") && rows.texts("high") == rows.texts("value")
        );
        if key.contains("exam") {
            let exams = seats
                .only("college_id", "101")
                .floats("student_id")
                .into_iter()
                .map(|id| (id - 1.0) * 77.0 % 2003.0);
            assert_eq!(
                measure(&run, "colleges", "baseline", "cutoff").floats("value")[0],
                exams.fold(f64::MAX, f64::min)
            );
        }
    }
}

#[test]
fn priorities_go_by_each_key_in_turn() {
    // Everyone lists every college in order, and each has one seat, so the seats show the order.
    let choices =
        Vec::from_iter((0..5).flat_map(|id| (0..5).map(move |college| (id, college, college))));
    let project = Project::bare(5, 5, &choices);
    project.edit("colleges", |x| {
        x.with("seats", ints([1; 5])).with("lat", floats([0.0; 5])).with("lon", floats([0.0; 5]))
    });
    project.write(
        "students.csv",
        "student_id;Low income;exam;lat;lon\n0;no;9,5;0;1\n1;yes;;0;2\n2;yes;3;0;2\n3;no;7;0;0\n4;no;8;;\n",
    );
    project.configure("colleges.capacity = 'seats'\nstudents.location = ['lat', 'lon']\ncolleges.location = ['lat', 'lon']");
    for (keys, seats) in [
        ("['low_income', 'exam']", ["2", "1", "0", "4", "3"]),
        ("['distance', 'exam']", ["1", "3", "2", "0", "4"]),
        ("['low_income', 'Distance', 'exam']", ["3", "1", "0", "2", "4"]),
    ] {
        let run =
            project.run(&["students.path=students.csv", &format!("assign.priority_by={keys}")]);
        assert_eq!(run.table("assignment.parquet").texts("college_id"), seats, "{keys}");
    }
    project.refuses(
        &["students.path=students.csv", "assign.priority_by=['exams']"],
        &["`priority_by`", "`exam`"],
    );
    project.refuses(&["assign={priority_by=['exam'], priorities='x.csv'}"], &["set one"]);
    Project::sample().refuses(&["assign.priority_by=['distance']"], &["`students.location`"]);
    Project::sample().refuses(&["assign.priority_by=['region']"], &["`region`", "takes numbers"]);
}

#[test]
fn a_college_that_may_admit_a_student_with_no_score_has_no_cutoff() {
    // Ten students want college 0, and one of two has no score. Student 1 asks college 1 first, and
    // gets it only by lot, so that in some draws the five with a score fill college 0.
    let choices = (0..10).map(|id| (id, 0, 2)).chain([(1, 1, 1), (11, 1, 1), (10, 2, 1)]);
    let project = Project::bare(12, 3, &Vec::from_iter(choices));
    project.edit("students", |x| {
        x.with(
            "exam",
            floats((0..12).map(|id| if id % 2 == 1 || id == 10 { 90.0 } else { f64::NAN })),
        )
    });
    project.edit("colleges", |table| table.with("seats", ints([5, 1, 1])));
    project.configure("colleges.capacity = 'seats'\nassign.priority_by = ['exam']\n[simulate]");
    let run = project.run(&["simulate.scenario=[{name='small', capacity={0=2}}]"]);
    assert_eq!(
        measure(&run, "colleges", "baseline", "cutoff").texts("value"),
        ["", "90.0", "90.0"]
    );
    let small = measure(&run, "colleges", "small", "cutoff");
    assert_eq!([&small.texts("value")[0], &small.texts("change")[0]], ["90.0", ""]);
}

#[test]
fn no_small_group_follows_from_the_others_by_subtraction() {
    let project = Project::bare(75, 2, &Vec::from_iter((0..75).map(|id| (id, 0, 1))));
    let groups = [vec!["a"; 45], vec!["b"; 27], vec!["c"; 3]].concat();
    project.edit("students", |table| {
        table.with("group", texts(groups)).with("few", ints((0..75).map(|id| i64::from(id < 2))))
    });
    project.edit("colleges", |table| table.with("seats", ints([30, 0])));
    project
        .configure("colleges.capacity = 'seats'\nevaluate.slices = ['group', 'few']\n[simulate]");
    let rows = project.run(&[]).table("simulation/summary.parquet").only("measure", "unplaced");
    assert_eq!(rows.texts("slice_value"), ["", "(other)", "a"]);
    let shares = rows.floats("value");
    assert_close(&[30.0 * shares[1] + 45.0 * shares[2]], &[45.0], 1e-6);
}

#[test]
fn threads_change_nothing_and_the_seed_retrains_nothing() {
    let project = market();
    let run = project.run(&["simulate.lists=predicted", "--threads=1"]);
    assert!(
        tables(&run)
            == tables(&project.run(&["simulate.lists=predicted", "--threads=13", "--force"]))
    );
    let other = project.run(&["simulate.lists=predicted", "simulate.seed=1"]);
    assert!(other.worked() == ["simulate", "report", "publish"] && tables(&other) != tables(&run));

    let chances = run.table("simulation/chances");
    assert!(
        chances.floats("placement").iter().zip(chances.floats("admission")).all(|(a, b)| *a <= b)
    );

    let pairs = |x: &Table| {
        BTreeSet::from_iter(x.texts("student_id").into_iter().zip(x.texts("college_id")))
    };
    assert_eq!(
        pairs(&chances),
        &pairs(&run.table("recommendations")) | &pairs(&project.input("preferences"))
    );
    let backtest = run.table("simulation/backtest.parquet");
    let unplaced = backtest.only("measure", "unplaced");
    assert_close(&unplaced.floats("value"), &unplaced.floats("actual"), 0.05);
    assert!(backtest.only("measure", "applicants").len() == 60);
    let page = fs::read_to_string(run.folder.join("report.html")).unwrap();
    assert!(page.find("As things stand").unwrap() < page.find("The model ranks").unwrap());
}

#[test]
fn a_stored_model_forecasts_as_its_own_run_did() {
    let project = market();
    let flags = ["simulate.lists=predicted", "demand={}"];
    let own = project.run(&flags);
    matchrank::Model::load(&own.folder).unwrap().save(project.path("saved")).unwrap();
    let stored = project.run(&[flags[0], flags[1], "model=saved"]);
    assert!(
        tables(&own) == tables(&stored)
            && own.table("demand.parquet") == stored.table("demand.parquet")
    );

    let without_lists = project.run(&[flags[0], "model=saved", "preferences={}"]);
    assert!(tables(&own)[..2] == tables(&without_lists)[..2]);
    project.edit("students", |table| table.filter("student_id", |id| id.ends_with('7')));
    let waiting = project
        .run(&["demand={}", "model=saved", "preferences={}", "gate=false"])
        .table("demand.parquet");
    for name in ["first_choices", "applicants", "applicants_high"] {
        assert_close(&waiting.floats(name), &own.table("demand.parquet").floats(name), 0.01);
    }
}

#[test]
fn a_stored_model_of_lists_forecasts_as_it_did() {
    // `demand.parquet` is what its run published for these students, who had no lists.
    let (folder, project) = (in_repository("tests/fixtures/lists-v1"), Project::empty());
    for name in ["students", "colleges"] {
        project.put(name, Table::read(&folder.join(format!("{name}.parquet"))));
    }
    project.configure("students.location = ['lat', 'lon']\ncolleges.location = ['lat', 'lon']");
    let run = project.run(&[&format!("model={}", folder.display()), "preferences={}", "demand={}"]);
    for name in ["first_choices", "applicants"] {
        assert_close(
            &run.table("demand.parquet").floats(name),
            &Table::read(&folder.join("demand.parquet")).floats(name),
            0.05,
        );
    }
}

#[test]
fn a_model_that_was_stored_without_lists_says_that_its_forecast_is_rough() {
    let project = Project::sample();
    let stored = project.run(&["output=first"]).manifest["files"].take();
    assert!(stored.get("model/lists.json").is_none());
    let run = project.run(&[
        "model=first/latest",
        "preferences={}",
        "simulate.draws=3",
        "pairs.levels=4",
    ]);
    assert!(run.log.contains("the forecast is rough"));
    assert_close(
        &[measure(&run, "colleges", "baseline", "applicants").floats("value").iter().sum()],
        &[8000.0],
        1e-6,
    );
}

#[test]
fn drawn_lists_keep_to_eligibility_ties_and_the_longest_list() {
    // Each lists two tied colleges of their own parity, and then one more.
    let listed = |id: i64| (0..3).map(move |at| (id, id % 2 + 2 * ((id / 2 + at) % 6), at.max(1)));
    let project = Project::bare(900, 12, &Vec::from_iter((0..600).flat_map(listed)));
    let sides = |count| texts((0..count).map(|id| ["even", "odd"][id % 2]));
    project.edit("students", |table| table.with("side", sides(900)));
    project.edit("colleges", |table| table.with("side", sides(12)).with("seats", ints([70; 12])));
    project
        .configure("colleges.capacity = 'seats'\neligibility.same = [['side', 'side']]\n[assign]\nblank = 'drawn'");
    let run = project.run(&[]);
    let lists = run.table("assignment_lists");
    let mut lengths = BTreeMap::new();
    for (student, college) in lists.floats("student_id").into_iter().zip(lists.floats("college_id"))
    {
        assert_eq!(student % 2.0, college % 2.0);
        *lengths.entry(student as i64).or_insert(0) += 1;
    }
    assert!(lengths.len() == 900 && lengths.values().all(|&length| length == 3));
    let ranks = BTreeSet::from_iter(
        run.table("assignment.parquet").only("predicted", "true").texts("rank"),
    );
    assert_eq!(Vec::from_iter(ranks), ["", "1", "2"]);
}
