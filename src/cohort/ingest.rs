//! From table sources to an encoded cohort in a store.

use arrow::array::ArrayRef;
use arrow::datatypes::{Float64Type, UInt32Type};
use serde::{Deserialize, Serialize};

use super::encoding::{Colleges, Fitted, shared_terms};
use super::layout::{
    CAPACITIES, LABELS, LAYOUT, Layout, PRIORITIES, PRIORITY_COLUMNS, SLICES, ShardInfo,
    encoded_columns, json_table, lists_table, part_of, score_columns, students_table,
};
use super::raw_columns::{RawArray, raw_rows};
use super::split::{ShardRows, Split};
use super::tables::{Sources, Tables};
use super::{choice::Lists, roles::Roles, slices::Slices, stats::TableStats};
use crate::error::{Result, bail};
use crate::features::{Encoders, check_raw};
use crate::store::columns::{list_column, numbers, texts};
use crate::store::{Columns, Spill, TableStore};
use crate::{index::PeriodIndex, input::text::ColumnSpellings, monitor::Monitor};

/// Training holds about six copies of W: 5 GB at this size.
const MAX_WEIGHTS: usize = 200_000_000;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ShardCounts {
    pub info: ShardInfo,
    pub choices: usize,
    pub without_list: usize,
    closed_choices: usize,
    without_open_college: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct IngestSummary {
    /// The latest period's name, empty without periods.
    pub period: String,
    pub colleges: usize,
    pub shards: Vec<ShardCounts>,
    pub dropped_choices: usize,
    pub stats: TableStats,
    pub fitted: Fitted,
    pub spellings: [ColumnSpellings; 2],
}

/// Checks the tables, fits encoders unless they are given, and writes what [`Cohort`] opens.
pub fn ingest(
    sources: &Sources,
    roles: &Roles,
    fitted: Option<&Fitted>,
    spill: Spill,
    store: &dyn TableStore,
    monitor: &Monitor,
) -> Result<IngestSummary> {
    let roles = &fitted.map_or(roles.clone(), |fitted| fitted.roles(roles.clone()));
    let slice_rules = fitted.map_or(&[][..], |fitted| &fitted.slice_rules);
    let mut tables = Tables::read(sources, roles, slice_rules, Some(spill), monitor)?;
    let encoders = match fitted {
        Some(fitted) => tables.conform_to(fitted.encoders.clone(), roles)?,
        None => tables.fit_encoders(roles, monitor)?,
    };
    let rows = encoders.students.width();
    let columns = encoders.colleges.width() + encoders.pairs.width();
    if rows * columns > MAX_WEIGHTS {
        bail!(
            "the model would have {rows} × {columns} weights, past the limit of {MAX_WEIGHTS}; put \
             columns with many categories in `students.ignore` or `colleges.ignore`"
        );
    }
    let colleges = tables.write_colleges(&encoders, store)?;
    let all = Vec::from_iter(0..tables.shards.len());
    let shards = monitor.map_shards(&all, all.len(), |shard| {
        let ShardRows { period, split, ref rows } = tables.shards[shard];
        let (origin, set) = (&tables.students.origin, &colleges[period].set);
        let mut columns = tables.shard_columns(shard)?;
        if fitted.is_some() {
            columns = encoders.students.conform_all(origin, columns, rows.len())?;
        }
        if roles.raw {
            check_raw(origin, &columns, rows.iter().copied().enumerate())?;
        }
        let all = Vec::from_iter(0..rows.len() as u32);
        let mut students = tables.encode_students(&encoders, rows, &columns);
        students.shared = shared_terms(&encoders, &tables.shard_overlaps(shard)?, &all);
        let (ids, name) =
            (tables.students.ids.column(rows), part_of(students_table(period), shard));
        let lists = tables.open_lists(rows, &students, set);
        store.write(&name, encoded_columns(&ids, &students))?;
        store.write(&part_of(lists_table(split), shard), list_columns(&lists))?;
        if period == PeriodIndex::LATEST {
            tables.write_latest(shard, &ids, store)?;
        }
        if split == Split::Validation {
            write_raw(store, &name, &ids, columns.iter().map(|x| raw_rows(x)(&all)).collect())?;
        }
        let stated: usize = rows.iter().map(|&row| tables.lists[row as usize].len()).sum();
        let shut_out = (0..rows.len()).filter(|&student| set.open(&students, student).len() == 0);
        Ok(ShardCounts {
            info: ShardInfo { period, split, students: rows.len() },
            choices: lists.items().len(),
            without_list: lists.iter().filter(|list| list.is_empty()).count(),
            closed_choices: stated - lists.items().len(),
            without_open_college: shut_out.count(),
        })
    })?;

    let closed = shards.iter().map(|shard| shard.closed_choices).sum();
    let shut_out = shards.iter().map(|shard| shard.without_open_college).sum();
    let not_open = "choice(s) are of a college that is not open to the student, and are skipped";
    monitor.warn_of(closed, not_open);
    monitor.warn_of(shut_out, "student(s) have no open college; check [eligibility]");
    let has_validation = shards.iter().any(|x| x.info.split == Split::Validation && x.choices > 0);
    let infos = shards.iter().map(|shard| shard.info).collect();
    let layout = Layout { encoders, periods: colleges.len(), shards: infos, has_validation };
    store.write(LAYOUT, json_table(&layout))?;
    let slice_rules = tables.groupings.iter().map(|grouping| grouping.rule.clone()).collect();
    Ok(IngestSummary {
        period: tables.periods[PeriodIndex::LATEST].name.clone(),
        colleges: colleges[PeriodIndex::LATEST].set.len(),
        shards,
        dropped_choices: tables.dropped_choices,
        stats: tables.stats(),
        spellings: tables.spellings.clone(),
        fitted: Fitted { encoders: layout.encoders, slice_rules },
    })
}

impl Tables {
    fn write_colleges(&self, encoders: &Encoders, store: &dyn TableStore) -> Result<Vec<Colleges>> {
        let rows = &self.periods[PeriodIndex::LATEST].colleges;
        let seats = |&row: &u32| self.capacities.as_ref().map_or(f64::NAN, |all| all[row as usize]);
        store.write(LABELS, vec![("label", texts(self.colleges.labels(rows)))])?;
        let capacities = numbers::<Float64Type>(rows.iter().map(seats));
        store.write(CAPACITIES, vec![("capacity", capacities)])?;
        let periods = self.periods.iter().enumerate().map(|(at, period)| {
            let colleges = self.encode_colleges(encoders, period);
            let (ids, name) = (&colleges.ids.array, part_of("colleges/", at));
            store.write(&name, encoded_columns(ids, &colleges.set.encoded))?;
            let raw = self.college_columns.iter().map(|x| raw_rows(x)(&period.colleges));
            write_raw(store, &name, ids, raw.collect()).map(|()| colleges)
        });
        periods.collect()
    }

    /// The slices and the priorities, which only the latest period's students have.
    fn write_latest(&self, shard: usize, ids: &ArrayRef, store: &dyn TableStore) -> Result<()> {
        let rows = &self.shards[shard].rows;
        store.write(&part_of(SLICES, shard), Slices::new(&self.groupings, rows).to_columns(ids))?;
        self.priority_columns.write(store, &part_of(PRIORITY_COLUMNS, shard), rows)?;
        let Some(scores) = &self.scores else { return Ok(()) };
        let scores = scores.select(rows.iter().map(|&row| row as usize));
        store.write(&part_of(PRIORITIES, shard), score_columns(&scores))
    }
}

fn list_columns(lists: &Lists) -> Columns<'static> {
    let colleges = list_column::<UInt32Type, _>(lists, |choice| choice.college.0);
    vec![("colleges", colleges), ("places", list_column::<UInt32Type, _>(lists, |x| x.place))]
}

/// Keeps the columns of the encoded table `name`, so that another model can be rated on them.
fn write_raw(store: &dyn TableStore, name: &str, ids: &ArrayRef, raw: Vec<RawArray>) -> Result<()> {
    let arrays = raw.iter().map(|(name, array)| (name.as_str(), array.clone()));
    store.write(&format!("raw/{name}"), [("id", ids.clone())].into_iter().chain(arrays).collect())
}
