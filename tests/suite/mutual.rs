//! `[mutual]`, and `recommend --mutual`.

use std::collections::BTreeMap;
use std::fs;

use matchrank_base::{kernels::gumbel, random::named};
use ndarray::{Array1, Array2, Axis};
use serde_json::{Value, json};

use crate::project::{Project, Run, in_repository, matchrank, stderr};
use crate::serving::{assert_published, by_id, by_profile};
use crate::table::{Table, assert_close, floats, ints, texts};

const STUDENTS: i64 = 600;
const COLLEGES: i64 = 40;

/// The flags that swap the sides, under which the columns keep their names.
const SWAPPED: [&str; 5] = [
    "output=other",
    "students={path='colleges.parquet', id='college_id', location=['y', 'x'], sets=['needs']}",
    "colleges={path='students.parquet', id='student_id', location=['lat', 'lon'], sets=['skills']}",
    "preferences={path='shortlists.parquet', student='college_id', college='student_id'}",
    "features={same=[['field', 'trade']], overlap=[['needs', 'skills']]}",
];
const MUTUAL: &str = "mutual.other=other/latest";

fn pairs(all: impl Iterator<Item = (i64, i64, i64)> + Clone, name: &str) -> Table {
    Table::new([
        ("student_id", ints(all.clone().map(|x| x.0))),
        ("college_id", ints(all.clone().map(|x| x.1))),
        (name, ints(all.map(|x| x.2))),
    ])
}

/// Four trades. Students crowd to the first colleges of theirs, and colleges to the first students.
fn market() -> Project {
    let project = Project::empty();
    let side = |count: i64, [id, trade, lat, lon, skills]: [&str; 5]| {
        Table::new([
            (id, ints(0..count)),
            (trade, texts((0..count).map(|x| ["a", "b", "c", "d"][x as usize % 4]))),
            (lat, floats((0..count).map(|x| 50.0 + (x % 7) as f64))),
            (lon, floats((0..count).map(|x| (x % 3) as f64))),
            (skills, texts((0..count).map(|x| format!("s{}; t{}", x % 5, x % 4)))),
            ("level", floats((0..count).map(|x| x as f64 / count as f64))),
        ])
    };
    project.put("students", side(STUDENTS, ["student_id", "trade", "lat", "lon", "skills"]));
    let seats = floats((0..COLLEGES).map(|j| if j == 7 { f64::NAN } else { (j % 9 * 3) as f64 }));
    project.put(
        "colleges",
        side(COLLEGES, ["college_id", "field", "y", "x", "needs"]).with("seats", seats),
    );
    let chosen =
        |i: i64| (0..3).map(move |at| (i, i % 4 + 4 * (2 * at + i / 4 % 3 % (at + 2)), at));
    project.put("preferences", pairs((0..STUDENTS).flat_map(chosen), "rank"));
    let wanted = |j: i64| (0..12).map(move |at| (j % 4 + 4 * (5 * at + j % 5), j, at));
    project.put("shortlists", pairs((0..COLLEGES).flat_map(wanted), "rank"));
    project.configure(
        "students.location = ['lat', 'lon']\nstudents.sets = ['skills']\ncolleges.location = ['y', 'x']
        colleges.sets = ['needs']\ncolleges.capacity = 'seats'\nsplit.validation = 0.25
        features.same = [['trade', 'field']]\nfeatures.overlap = [['skills', 'needs']]",
    );
    project
}

fn swap(project: &Project, flags: &[&str]) -> Run {
    let mut run = project.run(&[&SWAPPED[..], flags].concat());
    run.folder = project.path("other/latest").canonicalize().unwrap();
    run
}

/// The log of how many times likelier than at random each of a run's students is to choose each college.
fn relative_chances(run: &Run) -> Array2<f64> {
    let model: Value =
        serde_json::from_slice(&fs::read(run.folder.join("model/model.json")).unwrap()).unwrap();
    let (scale, rows) = (model["scale"].as_f64().unwrap(), run.scores());
    let columns = BTreeMap::from_iter(run.college_ids().into_iter().zip(0..));
    let score = |(i, j): (usize, usize)| rows[&i.to_string()][columns[&j.to_string()]];
    let mut all = Array2::from_shape_fn((rows.len(), columns.len()), score);
    for mut row in all.outer_iter_mut() {
        let open = Vec::from_iter(row.iter().filter(|x| x.is_finite()).map(|x| (scale * x).exp()));
        let log_mean = (open.iter().sum::<f64>() / open.len() as f64).ln();
        row.mapv_inplace(|x| if x.is_finite() { scale * x - log_mean } else { f64::NEG_INFINITY });
    }
    all
}

/// The plain twin: log μ by proportional fitting on the whole matrix, with the run's lots.
fn dense_twin(own: &Run, other: &Run, room: &Array1<f64>) -> Array2<f64> {
    let odds = ((relative_chances(own) + relative_chances(other).t()) * 1.5).mapv(f64::exp);
    let root = |room: f64, sum: f64| {
        if room > 0.0 { 2.0 * room / (sum + (sum * sum + 4.0 * room).sqrt()) } else { 0.0 }
    };
    let (mut a, mut b) = (Array1::ones(odds.nrows()), Array1::ones(odds.ncols()));
    for _ in 0..3000 {
        b = a.dot(&odds).iter().zip(room).map(|(&sum, &room)| root(room, sum)).collect();
        a = odds.dot(&b).mapv(|sum| root(1.0, sum));
    }
    let stored = fs::read(own.folder.join("mutual/equilibrium.json")).unwrap();
    let lot = serde_json::from_slice::<Value>(&stored).unwrap()["lot"].as_f64().unwrap();
    let key = |id: usize| named(0, &id.to_string());
    let lots = Array2::from_shape_fn(odds.dim(), |(i, j)| f64::from(gumbel(key(j) as u32, key(i))));
    (odds * a.insert_axis(Axis(1)) * b).mapv(f64::ln) + lot * lots
}

#[track_caller]
fn assert_equals_twin(run: &Run, twin: &Array2<f64>) {
    for (name, by, lines) in [
        ("mutual/students", "student_id", twin.view()),
        ("mutual/colleges.parquet", "college_id", twin.t()),
    ] {
        let table = run.table(name);
        let cells = table.floats("student_id").into_iter().zip(table.floats("college_id"));
        assert_close(
            &table.floats("score"),
            &Vec::from_iter(cells.map(|(i, j)| twin[[i as usize, j as usize]])),
            0.05,
        );
        let mut found = vec![Vec::new(); lines.nrows()];
        for ((owner, score), rank) in
            table.floats(by).into_iter().zip(table.floats("score")).zip(table.floats("rank"))
        {
            found[owner as usize].push(score);
            assert_eq!(found[owner as usize].len() as f64, rank);
        }
        for (found, line) in found.iter().zip(lines.outer_iter()) {
            let mut best = Vec::from_iter(line.iter().copied().filter(|x| x.is_finite()));
            best.sort_by(|a, b| b.total_cmp(a));
            assert_close(found, &best[..best.len().min(10)], 0.05);
        }
    }
}

#[test]
fn the_scores_equal_a_dense_twins_under_capacities_eligibility_and_pair_features() {
    let project = market();
    let all = || (0..STUDENTS).flat_map(|i| (0..COLLEGES).map(move |j| (i, j, (i + j) % 11)));
    project.put("ours", pairs(all().filter(|x| (x.0 + 2 * x.1) % 13 > 0 && x.0 != 5), "value"));
    project.put("theirs", pairs(all().filter(|x| (3 * x.0 + x.1) % 17 > 0), "value"));
    let other = swap(
        &project,
        &[
            "eligibility.table=theirs.parquet",
            "features.table=ours.parquet",
            "eligibility.different=[['x', 'lon']]",
        ],
    );
    let flags = [MUTUAL, "eligibility.table=ours.parquet", "features.table=theirs.parquet"];
    let run = project.run(&[&flags[..], &["--threads=1"]].concat());
    let seats = Array1::from(project.input("colleges").floats("seats"));
    let usual = seats.iter().filter(|x| !x.is_nan()).sum::<f64>() / 39.0;
    assert_equals_twin(
        &run,
        &dense_twin(&run, &other, &seats.mapv(|x| if x.is_nan() { usual } else { x })),
    );
    assert_published(&run.serve(&by_id(&run), &["--mutual"]).0, &run.table("mutual/students"));

    let again = project.run(&[&flags[..], &["--threads=7", "--force"]].concat());
    assert!(
        ["mutual/students", "mutual/colleges.parquet"]
            .iter()
            .all(|x| run.table(x) == again.table(x))
    );
    let even = project.run(
        &[&flags[..], &["colleges={path='colleges.parquet', location=['y', 'x'], sets=['needs']}"]]
            .concat(),
    );
    assert_equals_twin(&even, &dense_twin(&even, &other, &Array1::from_elem(40, 15.0)));
}

#[test]
fn it_spreads_the_recommendations_and_the_report_says_what_that_costs() {
    let project = market();
    // Recommendations follow the seats, so only equal seats call for an even spread.
    project.edit("colleges", |table| table.with("seats", ints([15; 40])));
    swap(&project, &[]);
    let run = project.run(&[MUTUAL]);
    assert_eq!(run.worked()[4..7], ["score", "mutual", "evaluate"]);
    let [alone, product, mutual] = [0, 1, 2].map(|at| &run.manifest["mutual"]["rankings"][at]);
    let figure = |value: &Value| value.as_f64().unwrap();
    assert!(
        figure(&mutual["gini"][0]) < figure(&product["gini"][0]).min(figure(&alone["gini"][0]))
    );
    assert!(figure(&mutual["ndcg"][0]) < figure(&alone["ndcg"][0]));
    // One-sided ranking is each run's own, so its NDCG is that of the run's held-out students.
    for (side, folder) in [run.folder.clone(), project.path("other/latest")].iter().enumerate() {
        let each = Table::read(&folder.join("student_metrics")).filter("split", |x| x != "train");
        let each = each.only("metric", "ndcg").only("k", "10").floats("value");
        assert_close(
            &[figure(&alone["ndcg"][side])],
            &[each.iter().sum::<f64>() / each.len() as f64],
            1e-3,
        );
    }
    let page = fs::read_to_string(run.folder.join("report.html")).unwrap();
    assert!(page.contains("What both sides want") && page.contains("The colleges' NDCG@10"));
    assert_eq!(project.run(&[MUTUAL]).worked(), ["publish"]);
    swap(&project, &["seed=1"]);
    assert_eq!(project.run(&[MUTUAL]).worked(), ["mutual", "report", "publish"]);
}

#[test]
fn a_new_student_is_answered_from_the_stored_equilibrium() {
    let project = market();
    // With raw features no student has weights of their own, so a new one is just like a known one.
    swap(
        &project,
        &[
            "features={raw=true}",
            "students={path='colleges.parquet', id='college_id', columns=['y', 'level']}",
            "colleges={path='students.parquet', id='student_id', columns=['lat', 'level']}",
        ],
    );
    let run = project.run(&[MUTUAL]);
    fs::remove_dir_all(project.path("other")).unwrap();
    assert_published(
        &run.serve(&by_profile(&project.input("students")), &["--mutual"]).0,
        &run.table("mutual/students"),
    );

    swap(&project, &["eligibility.same=[['field', 'trade']]"]);
    let line = json!({"profile": {"trade": "b", "lat": 52, "lon": 1, "skills": "s1"}, "choices": [1], "top_k": 40});
    let (answers, log) = project.run(&[MUTUAL]).serve(&[line.to_string()], &["--mutual"]);
    let mut ids = Vec::from_iter(
        answers[0]["recommendations"]
            .as_array()
            .unwrap()
            .iter()
            .map(|x| x["college_id"].as_i64().unwrap()),
    );
    ids.sort_unstable();
    // College 1 is chosen, and 9 has no room.
    assert!(ids == [5, 13, 17, 21, 25, 29, 33, 37] && log.is_empty(), "{ids:?} {log}");
    let refused =
        matchrank().arg("recommend").arg(project.run(&[]).folder).arg("--mutual").output().unwrap();
    assert!(refused.status.code() == Some(2) && stderr(&refused).contains("add [mutual]"));
}

#[test]
fn a_table_serves_as_the_other_side_whatever_its_units() {
    let project = market();
    let liked = (0..STUDENTS).flat_map(|i| (0..COLLEGES).map(move |j| (i, j, (i + j) % 10)));
    let table = pairs(liked.filter(|x| x.2 > 1), "score");
    project.put("marks", table.clone());
    project.write(
        "points.csv",
        table.respell("score", |_, x| format!("{x}00,5")).csv(";", |_, x| x.to_owned()),
    );
    let [run, points] =
        ["marks.parquet", "points.csv"].map(|x| project.run(&[&format!("mutual.other={x}")]));
    let best = run.table("mutual/colleges.parquet");
    assert_close(
        &best.floats("score"),
        &points.table("mutual/colleges.parquet").floats("score"),
        1e-3,
    );
    let marks = best
        .floats("student_id")
        .into_iter()
        .zip(best.floats("college_id"))
        .map(|(i, j)| (i + j) % 10.0);
    assert!(marks.sum::<f64>() > 7.0 * best.len() as f64);
    assert_published(&run.serve(&by_id(&run), &["--mutual"]).0, &run.table("mutual/students"));
    let (answers, log) = run.serve(&["{}", "{}"], &["--mutual"]);
    assert!(
        answers[0]["recommendations"][9].is_object()
            && log.matches("no row for a new student").count() == 1
    );
}

#[test]
fn ids_that_do_not_match_and_an_equilibrium_that_does_not_converge_are_errors() {
    let project = market();
    project.run(&["output=unswapped"]);
    let told = project.exits(
        2,
        &["mutual.other=unswapped/latest"],
        &["do not match", "560 of the 600 students", "sides swapped"],
    );
    assert!(!stderr(&told).contains("train:"));
    project.refuses(&["mutual.other=unswapped"], &["an output folder", "unswapped/latest"]);
    project.refuses(&["mutual={}"], &["`mutual.other` is missing"]);
    project.refuses(&[MUTUAL], &["other/latest", "`mutual.other`"]);
    swap(&project, &[]);
    project.run(&[MUTUAL]);
    project.refuses(
        &[MUTUAL, "mutual.max_iterations=1"],
        &["did not converge", "college `", "`mutual.max_iterations`"],
    );
    project.edit("colleges", |table| table.with("seats", ints([0; 40])));
    project.refuses(&[MUTUAL], &["`colleges.capacity` is 0"]);
    project.edit("colleges", |x| x.rows((0..40).chain([0])).with("college_id", ints(0..41)));
    project.refuses(&[MUTUAL], &["1 of the 41 colleges", "`40`"]);
}

#[test]
fn a_stored_equilibrium_answers_as_its_run_did() {
    for folder in ["mutual-v1/run", "mutual-v1/table", "mutual-v2"] {
        let mut run = Project::bare(2, 2, &[(0, 0, 1)]).run(&[]);
        run.folder = in_repository("tests/fixtures").join(folder);
        assert_published(&run.serve(&by_id(&run), &["--mutual"]).0, &run.table("mutual/students"));
    }
}
