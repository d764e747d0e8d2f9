//! The tables that hold an encoded cohort, in memory or on a disk. The tables that
//! [`published_tables`] names become part of a run, and are stored formats.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::{Float32Type, Float64Type, UInt32Type, UInt64Type};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::choice::{Choice, Lists};
use super::{encoding::Colleges, scores::GivenScores, split::Split};
use crate::features::{CollegeSet, Encoded, Encoder, Encoders, Rows};
use crate::index::{CollegeIndex, PeriodIndex};
use crate::store::columns::{list_column, packed, texts, vectors};
use crate::store::{Artifacts, Columns, TableBatch, part_name};
use crate::{error::AtPath, error::Result, history::LogEvent, input::IdIndex};

pub const LAYOUT: &str = "layout.parquet";
/// The latest period's students.
pub const FEATURES: &str = "features/";
/// The students of earlier periods.
pub const EARLIER: &str = "earlier/";
/// What a log said of the colleges at the time of the run, of the test and of the validation.
const SNAPSHOTS: &str = "snapshots/";
pub const SLICES: &str = "student_slices/";
/// Every split's lists.
pub const LISTS: &str = "lists/";
/// The pairs under `preferences.least`, if that is set for lists.
pub const DECLINED_PAIRS: &str = "declined/";
pub const LABELS: &str = "labels.parquet";
pub const CAPACITIES: &str = "capacities.parquet";
pub const SCORING_RULES: &str = "scoring_rules.parquet";
pub const PRIORITIES: &str = "priorities/";
pub const EARLIER_MARKETS: &str = "earlier_markets/";
/// Two columns of a shard's lists, there only if some choices are closed: each closed college, and
/// how many of the open places are as good or better.
pub const CLOSED: [&str; 2] = ["closed", "closed_places"];
/// A column of a shard's lists, there only if some student stated choices and has none left.
pub const ALL_CLOSED: &str = "all_closed";
pub const HELD_OUT_LISTS: [&str; 2] = [lists_table(Split::Validation), lists_table(Split::Test)];

/// What every use of a cohort reads.
pub const PROFILES: [&str; 5] = [LAYOUT, "colleges/", FEATURES, EARLIER, SNAPSHOTS];

/// The columns of positions and of values, for the features that are terms, for a log's content
/// and for overlaps.
const TERMS: [&str; 2] = ["terms", "term_values"];
const CONTENT: [&str; 2] = ["content", "content_values"];
const SHARED: [&str; 2] = ["shared", "shared_values"];

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ShardInfo {
    pub period: PeriodIndex,
    pub split: Split,
    pub students: usize,
    /// Whether the students are asked within a horizon of a log, and not at its cut. They are
    /// trained on or stopped on, but have no metrics.
    pub is_within: bool,
}

/// Nothing here depends on the test students' lists, since the model must not.
#[derive(Serialize, Deserialize)]
pub struct Layout {
    pub encoders: Encoders,
    pub periods: usize,
    /// The shards, with the latest period's first.
    pub shards: Vec<ShardInfo>,
    /// Whether any validation student has a list.
    pub has_validation: bool,
}

/// The name of one shard of a table, whose own name ends in a slash.
pub fn part_of(table: &str, shard: usize) -> String {
    format!("{table}{}", part_name(shard))
}

/// The files of a cohort that become part of a run: the latest period's students, and the tables
/// of the shards that have slices, which in a log are the held-out ones.
pub fn published_tables(files: &Artifacts) -> Artifacts {
    let has_slices = |name: &str| {
        name.rsplit_once('/').is_some_and(|x| files.files.contains_key(&format!("{SLICES}{}", x.1)))
    };
    let tables = files.select(&[&[FEATURES, EARLIER, SLICES][..], &HELD_OUT_LISTS].concat());
    tables.filter(|name| name.starts_with(FEATURES) || has_slices(name))
}

/// The folder of an earlier period's market.
pub(super) fn earlier_market(period: PeriodIndex) -> String {
    format!("{EARLIER_MARKETS}{}/", period.0)
}

/// The name of the table of the latest choices before a period's cut.
pub(super) fn latest_choices_name(period: PeriodIndex) -> String {
    part_of(&format!("{SNAPSHOTS}latest/"), period.into())
}

/// The names of the two tables of a period's snapshot.
pub(super) fn snapshot_names(period: PeriodIndex) -> [String; 2] {
    ["colleges/", "peers/"].map(|table| part_of(&format!("{SNAPSHOTS}{table}"), period.into()))
}

pub(super) fn list_columns(lists: &Lists) -> Columns<'static> {
    vec![
        ("colleges", list_column::<UInt32Type, _>(lists, |choice| choice.college.0)),
        ("places", list_column::<UInt32Type, _>(lists, |choice| choice.place)),
    ]
}

pub fn read_lists(table: &TableBatch) -> Result<Lists> {
    let choice = |college, place| Choice { college, place };
    table.by_college::<UInt32Type, _>("colleges", "places", choice)
}

/// A table of one cell, which holds a value as JSON.
pub(super) fn json_table(value: &impl Serialize) -> Columns<'static> {
    vec![("json", texts([serde_json::to_string(value).expect("plain data")]))]
}

pub(super) fn read_json_table<T: DeserializeOwned>(store: &Artifacts, name: &str) -> Result<T> {
    let table = store.read(name, None)?;
    serde_json::from_str(table.typed::<StringArray>("json")?.value(0))
        .or_cannot("read", name.as_ref())
}

pub fn score_columns(scores: &GivenScores) -> Columns<'static> {
    let colleges = list_column::<UInt32Type, _>(scores, |score| score.0.0);
    vec![("colleges", colleges), ("values", list_column::<Float64Type, _>(scores, |score| score.1))]
}

pub fn read_scores(table: &TableBatch) -> Result<GivenScores> {
    table.by_college::<Float64Type, _>("colleges", "values", |college, value| (college, value))
}

pub fn students_table(period: PeriodIndex) -> &'static str {
    if period == PeriodIndex::LATEST { FEATURES } else { EARLIER }
}

pub const fn lists_table(split: Split) -> &'static str {
    ["lists/train/", "lists/validation/", "lists/test/"][split as usize]
}

/// The columns that store encoded students or colleges. Columns that are not in use are left out.
pub fn encoded_columns(ids: &ArrayRef, encoded: &Encoded) -> Columns<'static> {
    let Encoded { rows, location, keys, open, paired, pair_values, shared, times, events, content } =
        encoded;
    let colleges = |lists| list_column::<UInt32Type, CollegeIndex>(lists, |college| college.0);
    let columns = [
        Some(("id", ids.clone())),
        Some(("dense", packed(&rows.dense))),
        Some(("hot", packed(&rows.hot))),
        (!location.is_empty()).then(|| ("location", vectors::<Float64Type>(location.view()))),
        (!keys.is_empty()).then(|| ("keys", vectors::<UInt64Type>(keys.view()))),
        (!open.is_empty()).then(|| ("open", colleges(open))),
        (!paired.is_empty()).then(|| ("paired", colleges(paired))),
        (!paired.is_empty())
            .then(|| ("pair_values", list_column::<Float32Type, _>(pair_values, |&x| x))),
        (!times.is_empty()).then(|| ("times", vectors::<Float64Type>(times.view()))),
        (!events.is_empty())
            .then(|| ("events", list_column::<UInt32Type, _>(events, |x| x.college.0))),
        (!events.is_empty())
            .then(|| ("event_times", list_column::<Float64Type, _>(events, |x| x.time))),
        (!events.is_empty())
            .then(|| ("event_levels", list_column::<Float32Type, _>(events, |x| x.level))),
    ];
    let weighted = [(TERMS, &rows.terms), (SHARED, shared), (CONTENT, content)]
        .into_iter()
        .filter(|x| !x.1.is_empty());
    let weighted = weighted.flat_map(|([positions, values], lists)| {
        [
            (positions, list_column::<UInt32Type, _>(lists, |x| x.0)),
            (values, list_column::<Float32Type, _>(lists, |x| x.1)),
        ]
    });
    columns.into_iter().flatten().chain(weighted).collect()
}

/// The ids and the members in a table of [`encoded_columns`], which `encoder` encoded.
pub fn read_encoded(table: &TableBatch, encoder: &Encoder) -> Result<(ArrayRef, Encoded)> {
    let (dense, hot) = (table.packed("dense")?, table.packed("hot")?);
    let weighted = |[positions, values]: [&str; 2]| match table.has(positions) {
        true => table.by_college::<Float32Type, _>(positions, values, |at, x| (at.0, x)),
        false => Ok(Default::default()),
    };
    let rows = Rows::new(dense, hot, weighted(TERMS)?, encoder.hot_width());
    let mut encoded =
        Encoded { shared: weighted(SHARED)?, content: weighted(CONTENT)?, ..rows.into() };
    let colleges = |name| {
        table.ragged::<UInt32Type>(name).map(|x| x.with_items(x.items().iter().map(|&j| j.into())))
    };
    if table.has("location") {
        encoded.location = table.vectors::<Float64Type>("location")?;
    }
    if table.has("keys") {
        encoded.keys = table.vectors::<UInt64Type>("keys")?;
    }
    if table.has("open") {
        encoded.open = colleges("open")?;
    }
    if table.has("paired") {
        encoded.paired = colleges("paired")?;
        encoded.pair_values = table.ragged::<Float32Type>("pair_values")?;
    }
    if table.has("times") {
        encoded.times = table.vectors::<Float64Type>("times")?;
    }
    if table.has("events") {
        let levels = table.by_college::<Float32Type, _>("events", "event_levels", |x, y| (x, y))?;
        let times = table.ragged::<Float64Type>("event_times")?;
        let events = levels.items().iter().zip(times.items());
        encoded.events = times.with_items(events.map(|(&(college, level), &time)| LogEvent {
            time,
            college,
            level,
        }));
    }
    Ok((table.column("id")?.clone(), encoded))
}

pub fn read_colleges(table: &TableBatch, encoders: &Encoders) -> Result<Arc<Colleges>> {
    let (ids, encoded) = read_encoded(table, &encoders.colleges)?;
    let set = CollegeSet::new(encoded, encoders.pairs.clone());
    Ok(Arc::new(Colleges { ids: IdIndex::new(ids), set }))
}
