//! The assignment of seats. `tests/python/test_seats.py` holds it to the package `matching`.

use std::fs;

use crate::project::{Project, Run, in_repository, matchrank, outside, stdout};
use crate::table::{Table, floats, ints};

/// Four students list 0, 1, 2 in order, and those have 0, 1 and 2 seats.
fn crowded() -> Project {
    let choices: Vec<_> =
        (0..4).flat_map(|id| (0..3).map(move |college| (id, college, college))).collect();
    let project = Project::bare(4, 3, &choices);
    project.edit("colleges", |table| table.with("seats", ints(0..3)));
    project.configure("colleges.capacity = 'seats'\n[assign]");
    project
}

fn seats(run: &Run) -> Vec<String> {
    run.table("assignment.parquet").texts("college_id")
}

#[test]
fn too_few_seats_a_college_with_none_and_a_student_whom_nobody_ranks() {
    let project = crowded();
    project.write(
        "by_score.csv",
        "student_id,college_id,score\n2,1,9\n1,1,8\n1,2,-5\n2,2,1\n3,0,1\n3,2,-7\n",
    );
    project.write("by_rank.csv", "student_id;college_id;rank\n2;1;1\n1;1;2\n1;2;2\n2;2;1\n");
    let run = project.run(&["assign.priorities=by_score.csv"]);
    assert_eq!(seats(&run), ["", "2", "1", "2"]);
    assert_eq!(run.table("assignment.parquet").texts("rank"), ["", "3", "2", "3"]);
    assert_eq!(run.manifest["placements"]["unplaced"], 1);

    let last = project.run(&["assign.priorities=by_rank.csv"]);
    assert!(!last.worked().contains(&"train"));
    let lottery = last.table("assignment.parquet").floats("lottery");
    assert_eq!(
        seats(&last),
        if lottery[0] < lottery[3] { ["2", "2", "1", ""] } else { ["", "2", "1", "2"] }
    );
    let strict = project.run(&["assign.priorities=by_rank.csv", "assign.unranked=unacceptable"]);
    assert_eq!(seats(&strict), ["", "2", "1", ""]);
}

#[test]
fn the_lottery_follows_the_seed() {
    let project = crowded();
    let outcomes = (0..6).map(|seed| {
        let run = project.run(&[&format!("seed={seed}")]);
        let lottery = run.table("assignment.parquet").floats("lottery");
        assert_eq!(
            seats(&run),
            Vec::from_iter(lottery.iter().map(|&x| ["1", "2", "2", ""][x as usize - 1]))
        );
        assert_eq!(seats(&project.run(&[&format!("seed={seed}"), "--force"])), seats(&run));
        seats(&run)
    });
    assert!(outcomes.collect::<std::collections::BTreeSet<_>>().len() > 2);
}

#[test]
fn the_lotterys_own_seed_takes_the_place_of_the_runs_and_retrains_nothing() {
    let project = crowded();
    let lottery = |run: &Run| run.table("assignment.parquet").floats("lottery");
    let (first, other) = (project.run(&[]), project.run(&["assign.seed=5"]));
    assert_eq!(other.worked(), ["assign", "publish"]);
    assert_ne!(lottery(&other), lottery(&first));
    assert_eq!(lottery(&other), lottery(&project.run(&["seed=5"])));
}

#[test]
fn a_blank_form_takes_no_seat_unless_nobody_has_a_list() {
    let project = crowded();
    let alone = seats(&project.run(&[]));
    project.put("students", Table::new([("student_id", ints(0..40))]));
    let run = project.run(&["simulate.draws=3"]);
    assert_eq!(seats(&run), [alone, vec![String::new(); 36]].concat());
    assert_eq!(run.manifest["placements"]["predicted"], 0);
    assert_eq!(run.manifest["simulation"]["scenarios"][0]["predicted"], 0);

    project.run(&["output=first"]);
    let forecast = ["model=first/latest", "preferences={}"];
    assert_eq!(project.run(&forecast).manifest["placements"]["predicted"], 40);
    let run = project.run(&[forecast[0], forecast[1], "assign.blank=unplaced"]);
    assert_eq!(run.manifest["placements"]["unplaced"], 40);
}

#[test]
fn choices_that_are_closed_or_gone_are_never_replaced() {
    // Student 0 lists a college of another grade, 1 one that is gone, and 2 nothing.
    let choices = (3..12).map(|id| (id, id % 2, 1)).chain([(0, 2, 1), (1, 9, 1)]);
    let project = Project::bare(12, 3, &Vec::from_iter(choices));
    project.edit("students", |table| table.with("grade", ints([1; 12])));
    project.edit("colleges", |table| {
        table.with("grade", ints([1, 1, 2])).with("seats", ints([12; 3]))
    });
    project.configure("colleges.capacity = 'seats'\neligibility.same = [['grade', 'grade']]");
    let run = project.run(&[
        "preferences.unknown_ids=drop",
        "assign.blank=drawn",
        "simulate.draws=3",
        "demand={}",
    ]);
    assert_eq!(Vec::from_iter(seats(&run)[..3].iter().map(String::is_empty)), [true, true, false]);
    assert_eq!(run.manifest["simulation"]["scenarios"][0]["predicted"], 1);
    let waiting: f64 = run.table("demand.parquet").floats("first_choices").iter().sum();
    assert!((waiting - 1.0).abs() < 1e-3, "{waiting}");
}

#[test]
fn a_student_with_no_list_gets_a_drawn_one_on_request_and_is_marked() {
    let project = Project::sample();
    project.edit("preferences", |table| table.filter("student_id", |id| !id.ends_with('7')));
    project.configure("[assign]\nblank = 'drawn'");
    let stated = project.input("preferences").texts("student_id");
    let (alone, run) = (project.run(&[]), project.run(&["demand={}", "--force"]));
    let table = run.table("assignment.parquet");
    assert_eq!(table, alone.table("assignment.parquet"));
    let drawn = table.only("predicted", "true").texts("student_id");
    assert!(
        table.len() == 2000 && drawn.len() == 200 && drawn.iter().all(|id| !stated.contains(id))
    );

    let (students, fields) =
        (project.input("students").texts("interest"), project.input("colleges").texts("field"));
    let lists = run.table("assignment_lists").filter("student_id", |id| id.ends_with('7'));
    let firsts = lists.only("position", "1");
    let suited = firsts.floats("student_id").into_iter().zip(firsts.floats("college_id"));
    let suited =
        suited.filter(|&(i, j)| students[i as usize - 1] == fields[j as usize - 101]).count();
    assert!((900..1100).contains(&lists.len()) && suited > 80, "{} {suited}", lists.len());
    let page = fs::read_to_string(run.folder.join("report.html")).unwrap();
    assert!(
        ["for their seats", "No seat: ", "must not decide"]
            .iter()
            .all(|words| page.contains(words))
    );
    assert_eq!(project.run(&["demand={}"]).worked(), ["publish"]);
}

#[test]
fn seats_must_be_whole_and_known() {
    let project = crowded();
    project.edit("colleges", |table| table.with("seats", floats([-1.0, f64::NAN, 2.5])));
    project.refuses(&[], &["`-1` (row 1), `2.5` (row 3)", "have no capacity: row 2"]);
    project.refuses(&["assign.unranked=unacceptable"], &["`assign.priorities`"]);
    Project::bare(1, 2, &[(0, 0, 1)]).refuses(&["assign={}"], &["`colleges.capacity`"]);
}

/// A swapped run's scores, as a table of priorities.
fn as_table(run: &std::path::Path) -> Table {
    let (rankers, students) =
        (Table::read(&run.join("scores")), Table::read(&run.join("embeddings/colleges.parquet")));
    let pairs = || (0..rankers.len()).flat_map(|j| (0..students.len()).map(move |i| (i, j)));
    Table::new([
        ("student_id", students.rows(pairs().map(|x| x.0)).column("college_id").clone()),
        ("college_id", rankers.rows(pairs().map(|x| x.1)).column("student_id").clone()),
        ("score", floats(rankers.vectors("scores").concat())),
    ])
}

#[test]
fn a_run_with_the_sides_swapped_gives_the_priorities() {
    let project = Project::sample();
    let swapped = project.run(&[
        "output=swapped",
        "students.path=colleges.parquet",
        "students.id=college_id",
        "colleges={path='students.parquet', id='student_id'}",
        "preferences.student=college_id",
        "preferences.college=student_id",
    ]);
    assert_eq!(swapped.manifest["cohort"]["students"], 60);
    project.put("priorities", as_table(&project.path("swapped/latest")));
    let [by_run, by_table, by_lot] =
        ["assign.priorities=swapped/latest", "assign.priorities=priorities.parquet", "assign={}"]
            .map(|key| seats(&project.run(&[key])));
    assert!(by_run == by_table && by_run != by_lot);
    let project = crowded();
    project.refuses(
        &[&format!("assign.priorities={}", in_repository("tests/fixtures/run-v1").display())],
        &["as its colleges"],
    );
}

#[test]
#[cfg_attr(not(has_cohorts), ignore = "needs the real cohorts")]
fn the_worked_example_on_wpi_runs() {
    let cohorts = outside("MATCHRANK_COHORTS", "data");
    let project = Project::empty();
    std::os::unix::fs::symlink(cohorts, project.path("cohorts")).unwrap();
    for name in ["pipelines/wpi/centres.toml", "pipelines/wpi/students.toml"] {
        project.write(name, fs::read(in_repository(name)).unwrap());
        println!("{}", stdout(&matchrank().arg("run").arg(project.path(name)).output().unwrap()));
    }
    let table = Table::read(&project.path("out/wpi/latest/assignment.parquet"));
    assert!(table.len() == 1126 && table.only("rank", "1").len() > 800);
}
