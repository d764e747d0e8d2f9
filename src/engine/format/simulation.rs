//! The tables of `simulation/`.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::{Float32Type, Float64Type, Int32Type, Int64Type};

use super::summaries::{ScenarioRecord, SimulationRecord};
use crate::cohort::{Cohort, Scenario, part_of};
use crate::error::Result;
use crate::input::{id_texts, typed_like};
use crate::market::{
    Backtest, CollegeMeasure, Compared, Interval, Market, ScenarioResult, ShardChances, Simulation,
    SliceResult, StudentMeasure,
};
use crate::store::columns::{numbers, optional_numbers, take, texts};
use crate::store::{Columns, Store};

const SIMULATION: &str = "simulation/";

const COLLEGE_MEASURES: [(&str, CollegeMeasure); 6] = [
    ("first_choices", CollegeMeasure::FirstChoices),
    ("applicants", CollegeMeasure::Applicants),
    ("placed", CollegeMeasure::Placed),
    ("full", CollegeMeasure::Full),
    ("admitted_share", CollegeMeasure::AdmittedShare),
    ("cutoff", CollegeMeasure::Cutoff),
];
const STUDENT_MEASURES: [(&str, StudentMeasure); 7] = [
    ("unplaced", StudentMeasure::Unplaced),
    ("first_choice", StudentMeasure::FirstChoice),
    ("top_3", StudentMeasure::Top3),
    ("km", StudentMeasure::Km),
    ("better_off", StudentMeasure::BetterOff),
    ("worse_off", StudentMeasure::WorseOff),
    ("dissimilarity", StudentMeasure::Dissimilarity),
];
const LEVEL: [&str; 3] = ["value", "low", "high"];
const CHANGE: [&str; 3] = ["change", "change_low", "change_high"];

pub struct SimulationWriter<'a> {
    store: &'a Store,
    /// Empty columns of the types of the students' and the colleges' ids: the cohort's own, unless
    /// a scenario brings an id that only text can hold.
    id_types: [ArrayRef; 2],
    /// The number of each scenario's first part.
    first_parts: Vec<usize>,
    has_locations: bool,
}

fn interval_columns(
    names: [&'static str; 3],
    all: impl Iterator<Item = Option<Interval>> + Clone,
) -> Columns<'static> {
    let parts: [fn(Interval) -> f64; 3] = [|x| x.value, |x| x.low, |x| x.high];
    let columns =
        parts.map(|part| optional_numbers::<Float64Type>(all.clone().map(|x| x.map(part))));
    names.into_iter().zip(columns).collect()
}

fn measure_columns<'a>(rows: impl Iterator<Item = (&'a str, Compared)> + Clone) -> Columns<'a> {
    let mut columns = vec![("measure", texts(rows.clone().map(|row| row.0)))];
    columns.extend(interval_columns(LEVEL, rows.clone().map(|row| row.1.level)));
    columns.extend(interval_columns(CHANGE, rows.map(|row| row.1.change)));
    columns
}

/// The measures of a college. The last, the cut-off, is left out if the priorities have no scores.
fn college_measures(result: &ScenarioResult) -> &'static [(&'static str, CollegeMeasure)] {
    &COLLEGE_MEASURES[..COLLEGE_MEASURES.len() - usize::from(result.unit.is_none())]
}

/// The measures of a slice. The shares are always there, and the others where they have a meaning.
fn student_measures(
    slice: &SliceResult,
    has_km: bool,
) -> impl Iterator<Item = (&'static str, StudentMeasure)> {
    STUDENT_MEASURES.into_iter().filter(move |&(_, measure)| match measure {
        StudentMeasure::Unplaced | StudentMeasure::FirstChoice | StudentMeasure::Top3 => true,
        StudentMeasure::Km => has_km,
        _ => slice.measure(measure).level.is_some(),
    })
}

fn owned(ids: &ArrayRef) -> Vec<String> {
    id_texts(ids).iter().map(|id| id.unwrap_or("").to_owned()).collect()
}

/// A column of texts, with a null for each empty one.
fn optional_texts<'a>(all: impl Iterator<Item = &'a String>) -> ArrayRef {
    Arc::new(StringArray::from_iter(all.map(|text| Some(text).filter(|x| !x.is_empty()))))
}

impl From<&Simulation> for SimulationRecord {
    fn from(simulation: &Simulation) -> Self {
        let record = |x: &ScenarioResult| ScenarioRecord {
            name: x.name.clone(),
            students: x.students,
            predicted: x.drawn,
            unplaced: x.slices[0].measure(StudentMeasure::Unplaced).level.map_or(0.0, |x| x.value),
            at_risk: x.at_risk,
            seats: x
                .changed_seats(&simulation.scenarios[0])
                .map(|(now, before)| (now.id.clone(), [before.unwrap_or(0), now.seats]))
                .collect(),
        };
        let scenarios = simulation.scenarios.iter().map(record).collect();
        Self { draws: simulation.draws, drift: simulation.drift, scenarios }
    }
}

impl<'s> SimulationWriter<'s> {
    pub fn new(store: &'s Store, cohort: &Cohort, scenarios: &[&Scenario]) -> Result<Self> {
        let mut id_types = [cohort.ids(0)?, cohort.latest_colleges().ids.array.clone()];
        let mut first_parts = vec![0];
        for scenario in scenarios {
            id_types[1] = typed_like(&scenario.colleges.ids, &id_types[1]);
            let students = scenario.students.as_ref().map_or(cohort, |x| &x.0);
            if scenario.students.is_some() {
                id_types[0] = typed_like(&owned(&students.latest_ids()?), &id_types[0]);
            }
            first_parts.push(first_parts[first_parts.len() - 1] + students.shards.len());
        }
        let id_types = id_types.map(|x| take(&x, Vec::<u32>::new()));
        let has_locations = cohort.encoders.pairs.location.is_some();
        Ok(Self { store, id_types, first_parts, has_locations })
    }

    fn write(&self, name: &str, columns: Columns) -> Result<()> {
        self.store.write(&format!("{SIMULATION}{name}"), columns)
    }

    /// A column of college ids in their stored type, with a null for each `None`.
    fn college_ids<'a>(&self, ids: impl Iterator<Item = Option<&'a String>> + Clone) -> ArrayRef {
        let (present, mut next) = (Vec::from_iter(ids.clone().flatten().cloned()), 0u32..);
        let rows = Vec::from_iter(ids.map(|id| id.and_then(|_| next.next())));
        take(&typed_like(&present, &self.id_types[1]), rows)
    }

    pub fn write_chances(
        &self,
        number: usize,
        market: &Market,
        shard: usize,
        rows: ShardChances,
    ) -> Result<()> {
        let (ShardChances { chances, risks }, part) = (rows, self.first_parts[number] + shard);
        let colleges = self.college_ids(market.scenario.colleges.ids.iter().map(Some));
        let write = |table: &str, students: Vec<u32>, rest: Columns<'static>| {
            let names = take(&texts([&market.scenario.name]), vec![0; students.len()]);
            let mut ids = take(&market.students.applicants.ids, students);
            if ids.data_type() != self.id_types[0].data_type() {
                ids = typed_like(&owned(&ids), &self.id_types[0]);
            }
            let keys = vec![("scenario", names), ("student_id", ids)];
            self.write(&part_of(table, part), [keys, rest].concat())
        };
        let columns = vec![
            ("college_id", take(&colleges, Vec::from_iter(chances.iter().map(|row| row.1.0)))),
            ("admission", optional_numbers::<Float32Type>(chances.iter().map(|row| row.2))),
            ("placement", numbers::<Float32Type>(chances.iter().map(|row| row.3))),
        ];
        write("chances/", chances.iter().map(|row| row.0).collect(), columns)?;
        let added = || risks.iter().map(|row| row.2);
        let columns = vec![
            ("risk", numbers::<Float32Type>(risks.iter().map(|row| row.1))),
            ("college_id", take(&colleges, Vec::from_iter(added().map(|x| Some(x?.0.0))))),
            ("rank", optional_numbers::<Int32Type>(added().map(|x| Some(x?.1)))),
            ("risk_if_added", optional_numbers::<Float32Type>(added().map(|x| x?.2))),
        ];
        write("risks/", risks.iter().map(|row| row.0).collect(), columns)
    }

    pub fn write_results(&self, results: &[ScenarioResult]) -> Result<()> {
        let (mut colleges, mut slices, mut displaced) = (Vec::new(), Vec::new(), Vec::new());
        for result @ ScenarioResult { name, .. } in results {
            for college in &result.colleges {
                for &(label, measure) in college_measures(result) {
                    colleges.push((name, college, (label, college.measure(measure))));
                }
                displaced.push((name, Some(&college.id), college.takes_displaced));
            }
            for slice in &result.slices {
                for (label, measure) in student_measures(slice, self.has_locations) {
                    slices.push((name, slice, (label, slice.measure(measure))));
                }
            }
            displaced.extend(result.moves.map(|[.., unplaced]| (name, None, unplaced.value)));
        }
        let seats = colleges.iter().map(|row| row.1.seats.min(i64::MAX as u64) as i64);
        let mut columns = vec![
            ("scenario", texts(colleges.iter().map(|row| row.0))),
            ("college_id", self.college_ids(colleges.iter().map(|row| Some(&row.1.id)))),
            ("capacity", numbers::<Int64Type>(seats)),
        ];
        columns.extend(measure_columns(colleges.iter().map(|row| row.2)));
        self.write("colleges.parquet", columns)?;
        let mut columns = vec![
            ("scenario", texts(slices.iter().map(|row| row.0))),
            ("slice_column", optional_texts(slices.iter().map(|row| &row.1.column))),
            ("slice_value", optional_texts(slices.iter().map(|row| &row.1.value))),
        ];
        columns.extend(measure_columns(slices.iter().map(|row| row.2)));
        self.write("summary.parquet", columns)?;
        self.write_make_up(results)?;
        displaced.retain(|row| row.2 > 0.0);
        let columns = vec![
            ("scenario", texts(displaced.iter().map(|row| row.0))),
            ("college_id", self.college_ids(displaced.iter().map(|row| row.1))),
            ("students", numbers::<Float64Type>(displaced.iter().map(|row| row.2))),
        ];
        self.write("displaced.parquet", columns)
    }

    fn write_make_up(&self, results: &[ScenarioResult]) -> Result<()> {
        let rows = || results.iter().flat_map(|x| x.make_up.iter().map(move |row| (x, row)));
        let slices = || rows().map(|(result, row)| &result.slices[row.slice]);
        let mut columns = vec![
            ("scenario", texts(rows().map(|(result, _)| &result.name))),
            (
                "college_id",
                self.college_ids(rows().map(|(x, row)| Some(&x.colleges[row.college].id))),
            ),
            ("slice_column", texts(slices().map(|slice| &slice.column))),
            ("slice_value", texts(slices().map(|slice| &slice.value))),
        ];
        columns.extend(interval_columns(LEVEL, rows().map(|(_, row)| row.share.level)));
        columns.extend(interval_columns(CHANGE, rows().map(|(_, row)| row.share.change)));
        if rows().next().is_none() { Ok(()) } else { self.write("make_up.parquet", columns) }
    }

    pub fn write_backtest(
        &self,
        test @ Backtest { actual, forecast, ahead, .. }: &Backtest,
    ) -> Result<()> {
        let (mut rows, results) =
            (Vec::new(), [Some(actual), Some(forecast), ahead.as_ref().map(|x| &x.1)]);
        for (label, measure) in student_measures(&actual.slices[0], false) {
            rows.push((None, label, results.map(|x| x?.slices[0].measure(measure).level)));
        }
        let measures =
            Vec::from_iter(college_measures(actual).iter().map(|x| (x.0, test.by_college(x.1))));
        for (at, college) in actual.colleges.iter().enumerate() {
            rows.extend(
                measures.iter().map(|(label, levels)| (Some(&college.id), *label, levels[at])),
            );
        }
        let values = |at: usize| {
            optional_numbers::<Float64Type>(rows.iter().map(|row| Some(row.2[at]?.value)))
        };
        let mut columns = vec![
            ("college_id", self.college_ids(rows.iter().map(|row| row.0))),
            ("measure", texts(rows.iter().map(|row| row.1))),
            ("actual", values(0)),
        ];
        columns.extend(interval_columns(LEVEL, rows.iter().map(|row| row.2[1])));
        columns.push(("previous", values(2)));
        self.write("backtest.parquet", columns)
    }
}
