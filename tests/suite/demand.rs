//! Forecasts of demand, and each college's likely applicants.

use std::collections::{BTreeMap, BTreeSet};

use crate::project::{Project, Run};
use crate::real_cohorts::lithuania;
use crate::table::{Table, assert_close, ints, texts};

/// The default mode on one thread, and the mode whose result no number of threads changes. Both give
/// the same figures on every run, so no assertion depends on how threads happen to take turns.
const MODES: [&[&str]; 2] = [&["train.mode=hogwild", "--threads=1"], &["train.mode=deterministic"]];

/// Removes some students' lists, forecasts them, and returns the run, the share of colleges whose
/// first choices lie in their interval, and the error over that of scaling up the other students' counts.
fn forecast(project: &Project, waiting: Vec<String>, flags: &[&str]) -> (Run, f64, f64) {
    let (whole, waiting) = (project.input("preferences"), BTreeSet::from_iter(waiting));
    project.put("preferences", whole.filter("student_id", |id| !waiting.contains(id)));
    let run = project.run(&[&["demand={}", "score.matrix=false", "--force"], flags].concat());
    let (demand, firsts) = (run.table("demand.parquet"), whole.only("rank", "1"));
    let training =
        BTreeSet::from_iter(project.input("students").only("split", "train").texts("student_id"));
    let count = |holds: &dyn Fn(&str) -> bool| -> Vec<f64> {
        let mut counts = BTreeMap::new();
        firsts
            .filter("student_id", holds)
            .texts("college_id")
            .into_iter()
            .for_each(|x| *counts.entry(x).or_insert(0.0) += 1.0);
        demand.texts("college_id").iter().map(|id| counts.get(id).copied().unwrap_or(0.0)).collect()
    };
    let (truth, known) = (
        count(&|id| waiting.contains(id)),
        count(&|id| !waiting.contains(id) && training.contains(id)),
    );
    let scale = waiting.len() as f64 / known.iter().sum::<f64>();
    let error = |guess: Vec<f64>| guess.iter().zip(&truth).map(|(a, b)| (a - b).abs()).sum::<f64>();
    let ratio = error(demand.floats("first_choices"))
        / error(known.iter().map(|count| count * scale).collect());
    let (low, high) = (demand.floats("first_choices_low"), demand.floats("first_choices_high"));
    let covered = (0..truth.len()).filter(|&j| (low[j]..=high[j]).contains(&truth[j])).count()
        as f64
        / truth.len() as f64;
    println!("{flags:?}: covered {covered:.3}, error {ratio:.3} of the baseline's");
    project.put("preferences", whole);
    (run, covered, ratio)
}

fn students(project: &Project, column: &str, value: &str) -> Vec<String> {
    project.input("students").only(column, value).texts("student_id")
}

#[test]
fn a_region_that_has_not_chosen_yet_is_forecast_from_its_profiles() {
    MODES.into_iter().for_each(forecast_the_north);
}

fn forecast_the_north(flags: &[&str]) {
    let project = Project::split_sample();
    project.configure("features.same = [['region', 'region']]");
    let waiting = students(&project, "region", "North");
    let (run, covered, ratio) = forecast(&project, waiting.clone(), flags);
    assert!(covered > 0.85 && ratio < 0.65);
    let demand = run.table("demand.parquet");
    let [first, all] = ["first_choices", "applicants"].map(|name| demand.floats(name));
    assert_close(
        &[first.iter().sum(), all.iter().sum::<f64>() / 5.0],
        &[waiting.len() as f64; 2],
        0.02 * waiting.len() as f64,
    );
    assert!(first.iter().zip(&all).all(|(first, all)| first <= all));
    let per_seat = all.iter().zip(project.input("colleges").floats("capacity")).map(|(a, b)| a / b);
    assert_close(&demand.floats("applicants_per_seat"), &Vec::from_iter(per_seat), 1e-12);

    let prospects = run.table("prospects.parquet");
    assert!(
        prospects.len() == 60 * 100
            && prospects.texts("student_id").iter().all(|id| waiting.contains(id))
    );
    let lawyers = students(&project, "interest", "law");
    for college in project.input("colleges").only("field", "law").texts("college_id") {
        let best = prospects.only("college_id", &college).rows(0..5);
        assert!(best.texts("student_id").iter().all(|id| lawyers.contains(id)));
        assert!(best.floats("chance").is_sorted_by(|a, b| a >= b));
    }
}

#[test]
fn a_college_that_is_new_this_year_is_forecast_from_its_profile() {
    // In 2023, four in five choose a college of kind x. In 2024, 6 (an x) and 7 (a y) open.
    let choices: Vec<_> = (0..600).map(|id| (id, id % 3 + 3 * i64::from(id % 5 == 0), 1)).collect();
    let project = Project::bare(1200, 8, &choices);
    project.edit("students", |table| table.with("year", ints((0..1200).map(|id| 2023 + id / 600))));
    project.edit("preferences", |table| table.with("year", ints([2023; 600])));
    project.edit("colleges", |table: Table| {
        let table = table.with("kind", texts(["x", "x", "x", "y", "y", "y", "x", "y"]));
        table
            .rows((0..6).chain(0..8))
            .with("year", ints((0..14).map(|row| 2023 + i64::from(row > 5))))
    });
    let demand =
        project.run(&["period=year", "demand={}", "split.validation=0.3"]).table("demand.parquet");
    let [mean, low, high] =
        ["", "_low", "_high"].map(|end| demand.floats(&format!("first_choices{end}")));
    assert_close(&[mean.iter().sum()], &[600.0], 1e-3);
    assert!(mean[6] > 1.8 * mean[7] && mean[6] > 0.6 * mean[0], "{mean:?}");
    assert!(high[6] - low[6] > 2.0 * (high[0] - low[0]));
    assert!(demand.floats("applicants_per_seat").iter().all(|x| x.is_nan()));
}

#[test]
#[cfg_attr(not(has_cohorts), ignore = "needs the real cohorts")]
fn lithuanias_test_students_are_forecast_as_well_as_by_their_peers_counts() {
    let project = lithuania();
    for flags in MODES {
        let (_, covered, ratio) = forecast(&project, students(&project, "split", "test"), flags);
        assert!(covered >= 0.85 && ratio <= 1.05);
    }
}

#[test]
#[cfg_attr(not(has_cohorts), ignore = "needs the real cohorts")]
fn each_of_lithuanias_largest_municipalities_is_forecast_far_better() {
    let project = lithuania();
    for name in ["Vilniaus m. sav.", "Kauno m. sav.", "Klaipėdos m. sav."] {
        for flags in MODES {
            let waiting = students(&project, "residence_municipality", name);
            assert!(forecast(&project, waiting, flags).2 <= 0.65, "{name}");
        }
    }
}
