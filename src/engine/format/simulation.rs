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
    StudentMeasure,
};
use crate::store::columns::{numbers, optional_numbers, take, texts};
use crate::store::{Columns, Store};

const SIMULATION: &str = "simulation/";

/// In the order of each type's `ALL`.
const COLLEGE_MEASURES: [&str; 6] =
    ["first_choices", "applicants", "placed", "full", "admitted_share", "cutoff"];
const STUDENT_MEASURES: [&str; 4] = ["unplaced", "first_choice", "top_3", "km"];
const LEVEL: [&str; 3] = ["value", "low", "high"];

pub struct SimulationWriter<'a> {
    store: &'a Store,
    /// Empty columns of the types of the students' and the colleges' ids: the cohort's own, unless a
    /// scenario brings an id that only text can hold.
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
    names
        .into_iter()
        .zip(parts)
        .map(|(name, part)| {
            (name, optional_numbers::<Float64Type>(all.clone().map(|x| x.map(part))))
        })
        .collect()
}

fn measure_columns(
    rows: impl Iterator<Item = (&'static str, Compared)> + Clone,
) -> Columns<'static> {
    let mut columns = vec![("measure", texts(rows.clone().map(|row| row.0)))];
    columns.extend(interval_columns(LEVEL, rows.clone().map(|row| row.1.level)));
    columns.extend(interval_columns(
        ["change", "change_low", "change_high"],
        rows.map(|row| row.1.change),
    ));
    columns
}

fn college_measures(
    result: &ScenarioResult,
) -> impl Iterator<Item = (&'static str, CollegeMeasure)> {
    COLLEGE_MEASURES
        .into_iter()
        .zip(CollegeMeasure::ALL)
        .filter(|x| x.1 != CollegeMeasure::Cutoff || result.has_cutoffs)
}

fn owned(ids: &ArrayRef) -> Vec<String> {
    id_texts(ids).iter().map(|id| id.unwrap_or("").to_owned()).collect()
}

/// Null where there is no text.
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
        };
        Self {
            draws: simulation.draws,
            drift: simulation.drift,
            scenarios: simulation.scenarios.iter().map(record).collect(),
        }
    }
}

impl<'s> SimulationWriter<'s> {
    pub fn new(store: &'s Store, cohort: &Cohort, scenarios: &[&Scenario]) -> Result<Self> {
        let (mut id_types, mut first_parts) =
            ([cohort.ids(0)?, cohort.latest_colleges().ids.array.clone()], vec![0]);
        for scenario in scenarios {
            id_types[1] = typed_like(&scenario.colleges.ids, &id_types[1]);
            let students = scenario.students.as_ref().map_or(cohort, |x| &x.0);
            if scenario.students.is_some() {
                id_types[0] = typed_like(&owned(&students.latest_ids()?), &id_types[0]);
            }
            first_parts.push(first_parts[first_parts.len() - 1] + students.shards.len());
        }
        let (id_types, has_locations) = (
            id_types.map(|x| take(&x, Vec::<u32>::new())),
            cohort.encoders.pairs.location.is_some(),
        );
        Ok(Self { store, id_types, first_parts, has_locations })
    }

    fn write(&self, name: &str, columns: Columns) -> Result<()> {
        self.store.write(&format!("{SIMULATION}{name}"), columns)
    }

    /// Null where there is no id.
    fn college_ids<'a>(&self, ids: impl Iterator<Item = Option<&'a String>> + Clone) -> ArrayRef {
        let (present, mut next) = (Vec::from_iter(ids.clone().flatten().cloned()), 0u32..);
        take(
            &typed_like(&present, &self.id_types[1]),
            Vec::from_iter(ids.map(|id| id.and_then(|_| next.next()))),
        )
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
            self.write(
                &part_of(table, part),
                [vec![("scenario", names), ("student_id", ids)], rest].concat(),
            )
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

    fn student_measures(&self) -> impl Iterator<Item = (&'static str, StudentMeasure)> {
        STUDENT_MEASURES
            .into_iter()
            .zip(StudentMeasure::ALL)
            .filter(|x| x.1 != StudentMeasure::Km || self.has_locations)
    }

    pub fn write_results(&self, results: &[ScenarioResult]) -> Result<()> {
        let (mut colleges, mut slices, mut displaced) = (Vec::new(), Vec::new(), Vec::new());
        for result @ ScenarioResult { name, .. } in results {
            for college in &result.colleges {
                colleges.extend(
                    college_measures(result).map(|x| (name, college, (x.0, college.measure(x.1)))),
                );
                displaced.push((name, Some(&college.id), college.takes_displaced));
            }
            for slice in &result.slices {
                slices.extend(
                    self.student_measures().map(|x| (name, slice, (x.0, slice.measure(x.1)))),
                );
            }
            displaced.extend(result.moves.map(|[.., unplaced]| (name, None, unplaced.value)));
        }
        let columns = vec![
            ("scenario", texts(colleges.iter().map(|row| row.0))),
            ("college_id", self.college_ids(colleges.iter().map(|row| Some(&row.1.id)))),
            (
                "capacity",
                numbers::<Int64Type>(
                    colleges.iter().map(|row| row.1.seats.min(i64::MAX as u64) as i64),
                ),
            ),
        ];
        self.write(
            "colleges.parquet",
            [columns, measure_columns(colleges.iter().map(|row| row.2))].concat(),
        )?;
        let columns = vec![
            ("scenario", texts(slices.iter().map(|row| row.0))),
            ("slice_column", optional_texts(slices.iter().map(|row| &row.1.column))),
            ("slice_value", optional_texts(slices.iter().map(|row| &row.1.value))),
        ];
        self.write(
            "summary.parquet",
            [columns, measure_columns(slices.iter().map(|row| row.2))].concat(),
        )?;
        displaced.retain(|row| row.2 > 0.0);
        let columns = vec![
            ("scenario", texts(displaced.iter().map(|row| row.0))),
            ("college_id", self.college_ids(displaced.iter().map(|row| row.1))),
            ("students", numbers::<Float64Type>(displaced.iter().map(|row| row.2))),
        ];
        self.write("displaced.parquet", columns)
    }

    pub fn write_backtest(&self, Backtest { actual, forecast, .. }: &Backtest) -> Result<()> {
        let measures = self.student_measures().filter(|x| x.1 != StudentMeasure::Km);
        let mut rows = Vec::from_iter(
            measures
                .map(|x| (None, x.0, [actual, forecast].map(|y| y.slices[0].measure(x.1).level))),
        );
        for (a, b) in actual.colleges.iter().zip(&forecast.colleges) {
            rows.extend(
                college_measures(actual)
                    .map(|x| (Some(&a.id), x.0, [a, b].map(|y| y.measure(x.1).level))),
            );
        }
        let columns = vec![
            ("college_id", self.college_ids(rows.iter().map(|row| row.0))),
            ("measure", texts(rows.iter().map(|row| row.1))),
            (
                "actual",
                optional_numbers::<Float64Type>(rows.iter().map(|row| Some(row.2[0]?.value))),
            ),
        ];
        self.write(
            "backtest.parquet",
            [columns, interval_columns(LEVEL, rows.iter().map(|row| row.2[1]))].concat(),
        )
    }
}
