//! The colleges' order of the students, in every layout and spelling, gives the same seats.

use crate::project::{Project, Run, TABLES};
use crate::table::{Table, floats, ints, texts};

const STUDENTS: i64 = 41;
const NAMES: [&str; 4] = ["Ash", "Birch", "Cedar", "Oak"];
const SEATS: usize = 8;
const TABLE: &str = "assign.priorities=order.csv";

fn list(student: i64) -> [i64; 3] {
    [0, 1, 2].map(|at| (student % 3 + at * (1 + 2 * (student % 2))) % 4)
}

/// Each college ranks every student, from 1 and with no tie.
fn rank(student: i64, college: i64) -> i64 {
    1 + (student * [7, 11, 17, 23][college as usize] + college) % STUDENTS
}

fn project() -> Project {
    let choices = (0..STUDENTS).flat_map(|id| (1..).zip(list(id)).map(move |x| (id, x.1, x.0)));
    let project = Project::bare(STUDENTS, 4, &Vec::from_iter(choices));
    project
        .edit("colleges", |x| x.with("seats", ints([SEATS as i64; 4])).with("name", texts(NAMES)));
    project.configure("colleges.capacity = 'seats'\ncolleges.label = 'name'\ntrain.epochs = 1");
    project
}

/// Deferred acceptance in rounds. A college takes only those whom `rank` ranks, the lowest first.
fn expected(rank: impl Fn(i64, i64) -> Option<i64>) -> Vec<String> {
    let mut tried = vec![0; STUDENTS as usize];
    loop {
        let asked = Vec::from_iter((0..).zip(&tried).map(|(id, &at)| list(id).get(at).copied()));
        let is_refused = |id: i64, college: i64| {
            let rivals = (0..STUDENTS).filter(|&other| asked[other as usize] == Some(college));
            let ahead = |own| rivals.filter(|&x| rank(x, college).is_some_and(|x| x < own)).count();
            rank(id, college).is_none_or(|own| ahead(own) >= SEATS)
        };
        let refused =
            (0..STUDENTS).filter(|&id| asked[id as usize].is_some_and(|x| is_refused(id, x)));
        let refused = Vec::from_iter(refused);
        if refused.is_empty() {
            return asked
                .iter()
                .map(|seat| seat.map_or(String::new(), |x| x.to_string()))
                .collect();
        }
        refused.into_iter().for_each(|id| tried[id as usize] += 1);
    }
}

fn by_rank() -> Vec<String> {
    expected(|student, college| Some(rank(student, college)))
}

fn seats(run: &Run) -> Vec<String> {
    run.table("assignment.parquet").texts("college_id")
}

/// Writes a row for each application, from the student, the college and the student's own rank.
fn write(project: &Project, header: &str, row: impl Fn(i64, i64, i64) -> String) {
    let rows = (0..STUDENTS).flat_map(|id| (1..).zip(list(id)).map(move |x| (id, x.1, x.0)));
    let rows = String::from_iter(rows.map(|(id, college, own)| row(id, college, own) + "\n"));
    project.write("order.csv", format!("{header}\n{rows}"));
}

/// A college's students, best first.
fn ordered(college: i64) -> Vec<String> {
    let mut students = Vec::from_iter(0..STUDENTS);
    students.sort_by_key(|&student| rank(student, college));
    students.iter().map(i64::to_string).collect()
}

#[test]
fn every_layout_of_the_priorities_gives_the_same_seats() {
    let project = project();
    let check = |keys: &[&str]| {
        assert_eq!(seats(&project.run(&[&[TABLE], keys].concat())), by_rank(), "{keys:?}")
    };
    let by_college = |header: &str, row: &dyn Fn(i64) -> String| {
        project.write("order.csv", format!("{header}\n{}\n", [0, 1, 2, 3].map(row).join("\n")))
    };
    write(&project, "student_id,college_id,rank", |s, c, _| format!("{s},{c},{}", rank(s, c)));
    check(&[]);
    write(&project, "Who;Where;Merit", |s, c, _| {
        format!("{s};{};{},5", NAMES[c as usize], 99 - rank(s, c))
    });
    check(&[
        "assign.priorities={path='order.csv', student='who', college='where', rank='merit', high_first=true, by='label'}",
    ]);
    write(&project, "student_id,college_id,applied", |s, c, _| {
        format!("{s},{c},2026-01-05 09:{:02}", rank(s, c))
    });
    check(&["assign.priorities.rank=applied", "assign.priorities.high_first=false"]);
    project
        .refuses(&[TABLE, "assign.priorities.rank=applied"], &["`assign.priorities.high_first`"]);

    by_college("college_id,notes,ranking", &|c| format!("{c},none,{}", ordered(c).join(" ")));
    check(&[]);
    let places = String::from_iter((1..=STUDENTS).map(|at| format!(",pick_{at}")));
    by_college(&format!("college_id{places}"), &|c| {
        format!("{},{}", NAMES[c as usize], ordered(c).join(","))
    });
    check(&["assign.priorities.choices=pick_[1-41]", "assign.priorities.by=label"]);
    project.refuses(&[TABLE], &["order.csv", "`assign.priorities.choices`"]);

    let ranks =
        |all: &mut dyn Iterator<Item = i64>| String::from_iter(all.map(|x| format!(",{x}")));
    by_college(&format!("college_id{}", ranks(&mut (0..STUDENTS))), &|c| {
        format!("{c}{}", ranks(&mut (0..STUDENTS).map(|s| rank(s, c))))
    });
    check(&["assign.priorities.options=*"]);
    let rows = (0..STUDENTS).map(|s| format!("{s}{}\n", ranks(&mut (0..4).map(|c| rank(s, c)))));
    project
        .write("order.csv", format!("student_id,at 0,at 1,at 2,at 3\n{}", String::from_iter(rows)));
    check(&["assign.priorities.options=at *"]);
}

#[test]
fn other_tables_may_name_colleges_as_the_choices_do() {
    let project = project();
    project.edit("preferences", |x| {
        x.respell("college_id", |_, id| NAMES[id.parse::<usize>().unwrap()].into())
    });
    write(&project, "student_id,college_id,rank", |s, c, _| {
        format!("{s},{},{}", NAMES[c as usize], rank(s, c))
    });
    project.configure("preferences.by = 'label'");
    assert_eq!(seats(&project.run(&[TABLE])), by_rank());
    let run = project
        .run(&[TABLE, "simulate={draws=2, scenario=[{name='same', priorities='order.csv'}]}"]);
    assert_eq!(run.table("simulation/displaced.parquet").len(), 0);
    write(&project, "student_id,college_id,rank", |s, c, _| format!("{s},{c},{}", rank(s, c)));
    assert_eq!(seats(&project.run(&[TABLE])), by_rank());

    let rows =
        (0..STUDENTS).map(|id| format!("{id},{}\n", list(id).map(|x| NAMES[x as usize]).join(";")));
    project.write("open.csv", format!("pupil,may attend\n{}", String::from_iter(rows)));
    let run = project
        .run(&["eligibility.table={path='open.csv', student='pupil', choices='may attend'}"]);
    for (id, scores) in run.scores() {
        let is_open = |college| list(id.parse().unwrap()).contains(&college);
        assert_eq!(Vec::from_iter(scores.iter().map(|x| x.is_finite())), [0, 1, 2, 3].map(is_open));
    }
    project.refuses(
        &["features.table={path='open.csv', rank='x'}"],
        &["`features.table` has no key `rank`"],
    );
    project.refuses(
        &["assign.priorities={path='order.csv', shet='x'}"],
        &["`assign.priorities", "`sheet`"],
    );
}

#[test]
fn the_students_own_ranks_are_never_taken_for_the_colleges() {
    let project = project();
    let row = |s, c, own| format!("{s},{c},{own},{}", 100 - rank(s, c));
    write(&project, "student_id,college_id,rank,priority", row);
    let scenario = "simulate.scenario=[{name='a', priorities='order.csv'}]";
    for key in [TABLE, scenario, "mutual.other=order.csv"] {
        project.refuses(
            &[key],
            &["`rank` repeats the students' own", "`priority` could be the order"],
        );
    }
    for own in [|s, own| if s == 0 { 4 - own } else { own }, |_, own: i64| own - 1]
        as [fn(i64, i64) -> i64; 2]
    {
        write(&project, "student_id,college_id,rank", |s, c, x| format!("{s},{c},{}", own(s, x)));
        project.refuses(&[TABLE], &["`rank` repeats the students' own"]);
    }
    write(&project, "student_id,college_id,rank,priority", row);
    let named = [TABLE, "assign.priorities.rank=priority", "assign.priorities.high_first=true"];
    assert_eq!(seats(&project.run(&named)), by_rank());
    write(&project, "student_id,college_id,rank,score", row);
    assert_eq!(seats(&project.run(&[TABLE])), by_rank());
    project.refuses(&[TABLE, "assign.priorities.rank=score"], &["`assign.priorities.high_first`"]);

    write(&project, "student_id,college_id,score,rank", |s, c, own| {
        format!("{s},{c},{},{}", 9 - own, rank(s, c))
    });
    let keys = [TABLE, "preferences={path='order.csv', rank='score', high_first=true}"];
    assert_eq!(seats(&project.run(&keys)), by_rank());
}

#[test]
fn a_column_that_could_be_the_order_is_used_or_refused() {
    let project = project();
    let with = |name: &str, score: fn(i64) -> i64, other: fn(i64) -> i64| {
        let row = |s, c, _| format!("{s},{c},{},{}", score(rank(s, c)), other(rank(s, c)));
        write(&project, &format!("student_id,college_id,score,{name}"), row)
    };
    with("rank", |rank| 9 - rank / 10, |rank| rank);
    assert_eq!(seats(&project.run(&[TABLE])), by_rank());
    for harmless in ["lottery", "exam_score", "order_id"] {
        with(harmless, |rank| 100 - rank, |rank| rank % 7);
        assert_eq!(seats(&project.run(&[TABLE])), by_rank());
    }
    for name in ["rank", "Priority group"] {
        with(name, |rank| 100 - rank, |rank| 1 + rank % 7);
        project
            .refuses(&[TABLE], &[&format!("`{name}` would go unused"), "`assign.priorities.rank`"]);
    }
    with("lottery", |rank| 9 - rank / 10, |rank| rank);
    project.refuses(&[TABLE], &["`lottery` would go unused"]);
    // A score that is best when lowest.
    for name in ["rank", "priority_rank"] {
        with(name, |rank| rank, |rank| rank);
        project.refuses(&[TABLE], &[&format!("`{name}` would go unused")]);
    }
    write(&project, "student_id,college_id,score,lottery", |s, c, _| {
        format!("{s},{c},{},x{s:x}", s % 3)
    });
    project.refuses(&[TABLE], &["`lottery` would go unused", "combines"]);
}

#[test]
fn a_mark_for_not_ranked_puts_nobody_first() {
    let project = project();
    let given = |s, c| Some(rank(s, c)).filter(|&rank| rank <= 15);
    let keys = [TABLE, "assign.unranked=unacceptable"];
    for mark in [0, -1, 999] {
        write(&project, "student_id,college_id,rank", |s, c, _| {
            format!("{s},{c},{}", given(s, c).unwrap_or(mark))
        });
        let key = format!("assign.priorities.not_chosen = [{mark}]");
        project.refuses(&keys, &["order.csv", &key]);
        assert_eq!(seats(&project.run(&[keys[0], keys[1], &key])), expected(given));
    }
    project.run(&[TABLE]);
    let with = |header: &str, cell: &dyn Fn(i64) -> i64| {
        write(&project, header, |s, c, _| format!("{s},{c},{}", given(s, c).map_or(0, cell)))
    };
    with("student_id,college_id,rank", &|rank| 1 + rank / 6);
    project.refuses(&[TABLE], &["assign.priorities.not_chosen = [0]"]);
    with("student_id,college_id,score", &|rank| 100 - rank);
    project.refuses(&keys, &["assign.priorities.not_chosen = [0]"]);
    project.run(&[TABLE]);
}

#[test]
fn a_scenarios_priorities_are_those_of_the_last_period() {
    let project = project();
    let twice = |table: Table, years: [i64; 2]| {
        let rows = table.len();
        table
            .rows((0..rows).chain(0..rows))
            .with("year", ints(years.into_iter().flat_map(|x| vec![x; rows])))
    };
    TABLES.iter().for_each(|name| project.edit(name, |table| twice(table, [2024, 2025])));
    write(&project, "year,student_id,college_id,rank", |s, c, _| {
        format!("2024,{s},{c},{}\n2025,{s},{c},{}", 99 - rank(s, c), rank(s, c))
    });
    let run = project.run(&[
        TABLE,
        "period=year",
        "simulate={draws=2, scenario=[{name='a', priorities='order.csv'}]}",
    ]);
    assert_eq!(seats(&run), by_rank());
    assert_eq!(run.table("simulation/displaced.parquet").len(), 0);
}

#[test]
fn an_infinite_priority_is_refused() {
    let project = project();
    let scores = floats([1.0, f64::INFINITY]);
    project.put(
        "order",
        Table::new([("student_id", ints([0, 1])), ("college_id", ints([0, 0])), ("score", scores)]),
    );
    for key in ["assign.priorities=order.parquet", "mutual.other=order.parquet"] {
        project.refuses(&[key], &["order.parquet", "`score`", "are infinite", "row 2"]);
    }
    project.edit("students", |x| x.with("exam", floats((0..STUDENTS).map(|id| 1.0 / id as f64))));
    project.refuses(&["assign.priority_by=['exam']"], &["`exam`", "are infinite", "row 1"]);
}

#[test]
fn a_students_column_may_be_low_first_and_may_hold_codes() {
    let project = project();
    let ranks = || (0..STUDENTS).map(|id| rank(id, 0));
    let code = |rank: i64| {
        if rank % 2 == 0 { format!("{:03x}-f", rank * 90) } else { format!("{:03X}-F", rank * 90) }
    };
    project.edit("students", |table| {
        table
            .with("class_rank", ints(ranks()))
            .with("priority_points", ints(ranks().map(|rank| -rank)))
            .with("code", texts(ranks().map(code)))
            .with("ticket", ints(ranks().map(|rank| (1 << 62) + rank)))
            .with("applied", texts(ranks().map(|rank| format!("2026-01-05 09:{rank:02}"))))
            .with("grade", texts(ranks().map(|rank| ["A", "B"][rank as usize / 21])))
            .with("band", texts(ranks().map(|rank| format!("Band {}", rank / 10))))
            .with(
                "hour",
                texts(ranks().map(|rank| {
                    format!("{:02}:00 {}M", 1 + rank % 12, ["A", "P"][rank as usize % 2])
                })),
            )
            .with("nothing", texts(ranks().map(|_| "")))
    });
    project.configure("students.columns = []");
    let key = |keys: &str| format!("assign.priority_by=[{keys}]");
    for keys in
        ["'-class_rank'", "'priority_points'", "'-grade', '-code'", "'-ticket'", "'-applied'"]
    {
        assert_eq!(
            seats(&project.run(&[&key(keys)])),
            expected(|id, _| Some(rank(id, 0))),
            "{keys}"
        );
    }
    for keys in ["'+class_rank'", "'code'"] {
        assert_eq!(
            seats(&project.run(&[&key(keys)])),
            expected(|id, _| Some(-rank(id, 0))),
            "{keys}"
        );
    }
    for name in ["class_rank", "applied", "grade", "band"] {
        project.refuses(&[&key(&format!("'{name}'"))], &[&format!("\"-{name}\" puts the")]);
    }
    project.refuses(&[&key("'-hour'")], &["`hour`", "takes numbers"]);
    project.refuses(&[&key("'nothing'")], &["`nothing`", "is empty for every student"]);
}

#[test]
fn a_run_gives_priorities_only_where_it_stands_for_the_colleges_lists() {
    let project = project();
    let swapped = [
        "output=swapped",
        "students={path='colleges.parquet', id='college_id', columns=[]}",
        "colleges={path='students.parquet', id='student_id'}",
        "preferences.student=college_id",
        "preferences.college=student_id",
    ];
    project.run(&swapped);
    let key = "assign.priorities=swapped/latest";
    project.refuses(&[key, "assign.unranked=unacceptable"], &["`assign.unranked", "stated lists"]);
    project.edit("students", |_| Table::new([("student_id", ints(0..=STUDENTS))]));
    project.edit("preferences", |x| {
        x.respell("student_id", |row, id| if row < 3 { "41" } else { id }.into())
    });
    project.refuses(&[key], &["lacks the student or the college of 3 application(s)"]);
}

#[test]
fn a_priority_that_a_table_of_applications_lacks_is_unknown() {
    let project = project();
    // The table of priorities is rewritten below with far fewer rows.
    project.configure("gate = false");
    write(&project, "student_id,college_id,rank", |s, c, _| format!("{s},{c},{}", rank(s, c)));
    let run = project.run(&[TABLE, "simulate.draws=3"]);
    let chances = run.table("simulation/chances");
    let pairs = chances.floats("student_id").into_iter().zip(chances.floats("college_id"));
    assert_eq!(chances.len(), 4 * STUDENTS as usize);
    for ((student, college), admission) in pairs.zip(chances.floats("admission")) {
        assert_eq!(admission.is_nan(), !list(student as i64).contains(&(college as i64)));
    }
    let risks = run.table("simulation/risks");
    assert_eq!(risks.len(), STUDENTS as usize - 4 * SEATS);
    assert!(risks.floats("college_id").iter().all(|x| x.is_finite()));
    assert!(risks.floats("risk_if_added").iter().all(|x| x.is_nan()));
    let drawn = [TABLE, "simulate={draws=3, lists='predicted'}"];
    project.refuses(&drawn, &["`assign.priorities` has no row", "`priority_by`"]);

    // One college scores its applicants, in a few grades, and the others go by lot.
    let applicants = (0..STUDENTS).filter(|&id| list(id).contains(&1) && id > 0);
    let rows = String::from_iter(applicants.map(|id| format!("{id},1,{}\n", 1 + id % 4)));
    project.write("order.csv", format!("student_id,college_id,score\n{rows}"));
    let unknown =
        project.run(&[TABLE, "simulate.draws=3"]).table("simulation/chances").only("admission", "");
    let others = (0..STUDENTS).filter(|&id| !list(id).contains(&1)).count();
    assert_eq!(unknown.texts("college_id"), vec!["1"; others]);

    // A table that favours a few, such as siblings, says that everyone else comes last.
    project.write("order.csv", "student_id,college_id,score\n0,0,1\n1,1,1\n");
    let chances = project.run(&drawn).table("simulation/chances");
    assert!(chances.floats("admission").iter().all(|x| x.is_finite()));
}
