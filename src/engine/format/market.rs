//! The tables of demand.

use arrow::datatypes::{Float32Type, Float64Type, Int32Type};

use crate::cohort::Cohort;
use crate::market::{Forecast, Prospect, Prospects};
use crate::store::columns::{numbers, optional_numbers, take};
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
