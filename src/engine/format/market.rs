//! The tables of demand and of seats.

use arrow::datatypes::{Float32Type, Float64Type, Int32Type, Int64Type};
use rayon::prelude::*;

use crate::cohort::{Cohort, part_of};
use crate::market::{Applicants, Assignment, Forecast, Prospect, Prospects};
use crate::store::columns::{flags, numbers, optional_numbers, take};
use crate::{error::Result, store::Columns, store::Store};

pub fn write_demand(run: &Store, cohort: &Cohort, forecast: &Forecast) -> Result<()> {
    let mut columns = vec![("college_id", cohort.latest_colleges().ids.array.clone())];
    for ([mean, low, high], all) in [
        (["first_choices", "first_choices_low", "first_choices_high"], &forecast.first_choices),
        (["applicants", "applicants_low", "applicants_high"], &forecast.applicants),
    ] {
        columns.push((mean, numbers::<Float64Type>(all.iter().map(|x| x.mean))));
        columns.push((low, numbers::<Float64Type>(all.iter().map(|x| x.interval[0]))));
        columns.push((high, numbers::<Float64Type>(all.iter().map(|x| x.interval[1]))));
    }
    let each = forecast.applicants.iter().zip(cohort.capacities()?);
    let per_seat = each.map(|(applicants, seats)| (seats > 0.0).then(|| applicants.mean / seats));
    columns.push(("applicants_per_seat", optional_numbers::<Float64Type>(per_seat)));
    run.write("demand.parquet", columns)
}

pub fn write_prospects(run: &Store, cohort: &Cohort, all: Prospects) -> Result<()> {
    run.write("prospects.parquet", best_student_columns(cohort, &all.finish(), "chance")?)
}

/// A table of each college's best students, with their values in the column `name`.
pub(super) fn best_student_columns<'a>(
    cohort: &Cohort,
    best: &[Vec<Prospect>],
    name: &'a str,
) -> Result<Columns<'a>> {
    let students = Vec::from_iter(best.iter().flatten().map(|prospect| prospect.1.0));
    let colleges = (0u32..).zip(best).flat_map(|(college, best)| best.iter().map(move |_| college));
    let chances = best.iter().flatten().map(|prospect| prospect.0);
    Ok(vec![
        ("college_id", take(&cohort.latest_colleges().ids.array, Vec::from_iter(colleges))),
        ("student_id", take(&cohort.latest_ids()?, students)),
        ("rank", numbers::<Int32Type>(best.iter().flat_map(|best| 1..=best.len() as i32))),
        (name, numbers::<Float32Type>(chances)),
    ])
}

/// `lottery` has each student's lottery number.
pub fn write_assignment(
    run: &Store,
    applicants: &Applicants,
    assignment: &Assignment,
    lottery: &[u32],
) -> Result<()> {
    let (cohort, seats) = (applicants.view.cohort, || assignment.seats());
    let (students, colleges) = (applicants.ids.clone(), &cohort.latest_colleges().ids.array);
    applicants.shards().into_par_iter().try_for_each(|(shard, positions)| {
        let lists = || positions.clone().map(|at| (at as u32, &assignment.lists[at]));
        let owners = lists().flat_map(|(student, list)| std::iter::repeat_n(student, list.len()));
        let chosen = lists().flat_map(|(_, list)| list).map(|application| application.college.0);
        let columns = vec![
            ("student_id", take(&students, Vec::from_iter(owners))),
            ("college_id", take(colleges, Vec::from_iter(chosen))),
            ("position", numbers::<Int32Type>(lists().flat_map(|x| 1..=x.1.len() as i32))),
        ];
        run.write(&part_of("assignment_lists/", shard), columns)
    })?;
    let columns = vec![
        ("student_id", students),
        ("college_id", take(colleges, Vec::from_iter(seats().map(|x| Some(x?.college.0))))),
        ("rank", optional_numbers::<Int32Type>(seats().map(|x| Some(x?.place as i32 + 1)))),
        ("predicted", flags(applicants.is_drawn.iter().copied())),
        ("lottery", numbers::<Int64Type>(lottery.iter().copied().map(i64::from))),
    ];
    run.write("assignment.parquet", columns)
}
