//! Reads the sources of the tables, and writes the encoded cohort to a store.

use arrow::array::ArrayRef;
use arrow::datatypes::{Float64Type, UInt32Type};
use serde::{Deserialize, Serialize};

use super::encoding::{Colleges, Fitted, shared_terms};
use super::horizon_shards::write_horizons;
use super::layout::{
    ALL_CLOSED, CAPACITIES, CLOSED, DECLINED_PAIRS, LABELS, LAYOUT, Layout, PRIORITIES,
    SCORING_RULES, SLICES, ShardInfo, encoded_columns, json_table, list_columns, lists_table,
    part_of, score_columns, students_table,
};
use super::log::{Everyone, Horizons, Log};
use super::raw_columns::{RawArray, raw_rows};
use super::rule_columns::COLLEGE_COLUMNS;
use super::scoring_rules::{EVENT_TIME, ScoringRules, profile_spellings};
use super::split::{ShardRows, Split};
use super::tables::{Sources, Tables};
use super::{
    choice::Choice, choice::Lists, choice::closed_choices, roles::Roles, slices::Slices,
    stats::TableStats,
};
use crate::error::{Result, bail};
use crate::features::{Encoder, Encoders, UnknownValues, check_raw};
use crate::input::{Column, folded, text::ColumnSpellings};
use crate::store::columns::{flags, list_column, numbers, texts};
use crate::store::{Columns, Store};
use crate::{index::PeriodIndex, monitor::Monitor};

/// Training holds about six copies of W: 5 GB at this size.
pub const MAX_WEIGHTS: usize = 200_000_000;
/// This many students with a list and no open college may be exceptions. More, if they are also
/// most students with a list, show a wrong rule.
const FEW_SHUT_OUT: usize = 10;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ShardCounts {
    pub info: ShardInfo,
    pub choices: usize,
    pub without_list: usize,
    closed_choices: usize,
    without_open_college: usize,
    /// How many students stated a list, and how many of these have no open college.
    applicants: usize,
    shut_out_applicants: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct IngestSummary {
    /// The latest period's name, empty without periods.
    pub period: String,
    pub colleges: usize,
    pub shards: Vec<ShardCounts>,
    pub dropped_choices: usize,
    pub has_declined: bool,
    pub stats: TableStats,
    pub fitted: Fitted,
    pub spellings: [ColumnSpellings; 2],
}

/// Checks the tables, fits encoders unless they are given, and writes what [`Cohort`] opens.
pub fn ingest(
    sources: &Sources,
    roles: &Roles,
    fitted: Option<&Fitted>,
    store: &Store,
    monitor: &Monitor,
) -> Result<IngestSummary> {
    let roles = &fitted.map_or(roles.clone(), |fitted| fitted.roles(roles.clone()));
    let slice_rules = fitted.map_or(&[][..], |fitted| &fitted.slice_rules);
    let mut tables = Tables::read(sources, roles, slice_rules, Some(store.spill()?), monitor)?;
    let encoders = match fitted {
        Some(fitted) => tables.conform_to(fitted.encoders.clone(), roles, monitor)?,
        None => tables.fit_encoders(roles, monitor)?,
    };
    let rows = encoders.students.width();
    let columns =
        encoders.colleges.width() - encoders.colleges.ids().len() + encoders.pairs.width();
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
        let ids = tables.students.ids.column(rows);
        let name = part_of(students_table(period), shard);
        let lists = tables.open_lists(rows, &students, set);
        store.write(&name, encoded_columns(&ids, &students))?;
        store.write(&part_of(lists_table(split), shard), tables.list_columns(rows, &lists))?;
        if let Some(declined) = &tables.declined {
            let own = declined.select(rows.iter().map(|&row| row as usize));
            let columns = vec![("colleges", list_column::<UInt32Type, _>(&own, |x| x.0))];
            store.write(&part_of(DECLINED_PAIRS, shard), columns)?;
        }
        if period == PeriodIndex::LATEST && tables.log.is_none() {
            store.write(
                &part_of(SLICES, shard),
                Slices::new(&tables.groupings, rows).to_columns(&ids),
            )?;
            tables.write_for_seats(period, shard, rows, store)?;
        }
        if split == Split::Validation {
            write_raw(store, &name, &ids, used_columns(&encoders.students, &columns, &all))?;
        }
        let stated: usize = rows.iter().map(|&row| tables.lists[row as usize].len()).sum();
        let shut_out = (0..rows.len()).filter(|&student| set.open(&students, student).len() == 0);
        let shut_out = Vec::from_iter(shut_out);
        let has_list = |student: &usize| !tables.lists[rows[*student] as usize].is_empty();
        // A split may hold whole groups out on purpose, whose values training then never sees.
        let is_held_out = fitted.is_none() && split != Split::Train && !roles.split.by_period;
        let is_checked = |&student: &u32| {
            period == PeriodIndex::LATEST && !(is_held_out && has_list(&(student as usize)))
        };
        let checked = Vec::from_iter(all.iter().copied().filter(is_checked));
        let counts = ShardCounts {
            info: ShardInfo { period, split, students: rows.len(), is_within: false },
            choices: lists.items().len(),
            without_list: lists.iter().filter(|list| list.is_empty()).count(),
            closed_choices: stated - lists.items().len(),
            without_open_college: shut_out.len(),
            applicants: (0..rows.len()).filter(has_list).count(),
            shut_out_applicants: shut_out.into_iter().filter(has_list).count(),
        };
        let unknown = UnknownValues::count(&encoders.students, &columns, &checked);
        Ok(((counts, unknown), tables.log.is_some().then_some((ids, students))))
    })?;
    let ((mut shards, unknown), of_log): ((Vec<_>, Vec<_>), Vec<_>) = shards.into_iter().collect();
    if let Some(unknown) = unknown.into_iter().reduce(UnknownValues::merge) {
        tables.students.origin.report(unknown.check(), monitor)?;
    }
    check_open_colleges(&shards, monitor)?;
    tables.write_earlier_markets(&encoders, &colleges, store, monitor)?;
    let (stats, has_declined) = (tables.stats(), tables.has_declined());
    if let Some(Log { horizons, .. }) = tables.log.take() {
        let everyone = &Everyone::new(of_log.into_iter().flatten().collect())?;
        let backtest = Horizons { everyone, colleges: &colleges[PeriodIndex::LATEST].set };
        let written = write_horizons(&tables, &backtest, &horizons, store, monitor)?;
        shards.extend(written.into_iter().map(|(info, choices)| ShardCounts {
            info,
            choices,
            without_list: 0,
            closed_choices: 0,
            without_open_college: 0,
            applicants: info.students,
            shut_out_applicants: 0,
        }));
    }
    let mut rules = ScoringRules {
        without_seats: tables.without_seats.clone(),
        has_eligibility_table: tables.open.is_some(),
        are_lists_ties: !roles.preferences.ranked,
        spellings: profile_spellings(&encoders.of_students(), &tables.spellings[0], roles.spelling),
    };
    let of_times = tables.time_spelling.unwrap_or(roles.spelling);
    if encoders.pairs.log.is_some() && of_times.date_order.is_some() {
        rules.spellings.insert(EVENT_TIME.to_owned(), of_times);
    }
    store.write(SCORING_RULES, json_table(&rules))?;

    let has_validation = shards.iter().any(|x| x.info.split == Split::Validation && x.choices > 0);
    let infos = shards.iter().map(|shard| shard.info).collect();
    let layout = Layout { encoders, periods: colleges.len(), shards: infos, has_validation };
    store.write(LAYOUT, json_table(&layout))?;
    let slice_rules = tables.groupings.iter().map(|grouping| grouping.rule.clone()).collect();
    Ok(IngestSummary {
        period: tables.periods[PeriodIndex::LATEST].name.clone(),
        colleges: colleges[PeriodIndex::LATEST].set.len(),
        shards,
        dropped_choices: tables.dropped.count,
        has_declined,
        stats: without_names(stats, &layout.encoders.students),
        spellings: tables.spellings.clone(),
        fitted: Fitted { encoders: layout.encoders, slice_rules },
    })
}

/// Drops the common values of each student column that is no feature. Such a column may hold names,
/// which recur when their students do.
fn without_names(mut stats: TableStats, students: &Encoder) -> TableStats {
    for (name, column) in stats.columns.iter_mut().filter(|x| x.1.shares.len() > 1) {
        let is_used = |name: &str| students.columns.iter().any(|x| folded(&x.name) == name);
        if name.strip_prefix("students.").is_some_and(|name| !is_used(name)) {
            column.shares.clear();
        }
    }
    stats
}

fn check_open_colleges(shards: &[ShardCounts], monitor: &Monitor) -> Result<()> {
    let total = |count: fn(&ShardCounts) -> usize| shards.iter().map(count).sum::<usize>();
    let (applicants, shut_out) = (total(|x| x.applicants), total(|x| x.shut_out_applicants));
    if shut_out > FEW_SHUT_OUT && 2 * shut_out > applicants {
        bail!(
            "{shut_out} of the {applicants} students who have a list have no open college; check \
             that the columns of [eligibility] are spelled alike, and that its table has their rows"
        );
    }
    let not_open = "choice(s) are of a college that is not open to the student, and are skipped";
    monitor.warn_of(total(|x| x.closed_choices), not_open);
    let no_college = "student(s) have no open college; check [eligibility]";
    monitor.warn_of(total(|x| x.without_open_college), no_college);
    Ok(())
}

impl Tables {
    fn write_colleges(&self, encoders: &Encoders, store: &Store) -> Result<Vec<Colleges>> {
        self.write_seats(PeriodIndex::LATEST, store)?;
        let periods = self.periods.iter().enumerate().map(|(at, period)| {
            let colleges = self.encode_colleges(encoders, period);
            let (ids, name) = (&colleges.ids.array, part_of("colleges/", at));
            store.write(&name, encoded_columns(ids, &colleges.set.encoded))?;
            let raw = used_columns(&encoders.colleges, &self.college_columns, &period.colleges);
            write_raw(store, &name, ids, raw).map(|()| colleges)
        });
        periods.collect()
    }

    /// Writes the labels and the seats of a period's colleges, and their columns for the rules.
    pub(super) fn write_seats(&self, period: PeriodIndex, store: &Store) -> Result<()> {
        let (rows, name) = (&self.periods[period].colleges, &self.periods[period].name);
        let seats = |&row: &u32| self.capacities.as_ref().map_or(f64::NAN, |all| all[row as usize]);
        let (labels, names) = (texts(self.colleges.labels(rows)), texts(rows.iter().map(|_| name)));
        store.write(LABELS, vec![("label", labels), ("period", names)])?;
        store.write(
            CAPACITIES,
            vec![("capacity", numbers::<Float64Type>(rows.iter().map(seats)))],
        )?;
        store.write(COLLEGE_COLUMNS, json_table(&self.college_rules[period]))
    }

    /// Writes the priorities of a shard's students, and their columns for the rules.
    pub(super) fn write_for_seats(
        &self,
        period: PeriodIndex,
        shard: usize,
        rows: &[u32],
        store: &Store,
    ) -> Result<()> {
        self.rule_columns[period].write(store, shard, rows)?;
        let Some(scores) = &self.scores else { return Ok(()) };
        let scores = scores.select(rows.iter().map(|&row| row as usize));
        store.write(&part_of(PRIORITIES, shard), score_columns(&scores))
    }

    /// The columns that store `lists`, which are the open choices of the students in `rows`.
    pub(super) fn list_columns(&self, rows: &[u32], lists: &Lists) -> Columns<'static> {
        let has_stated = |row: &u32| {
            !self.lists[*row as usize].is_empty()
                || self.dropped.students.binary_search(row).is_ok()
        };
        let each = rows.iter().zip(lists.iter());
        let closed = Vec::from_iter(each.map(|(row, list)| list.is_empty() && has_stated(row)));
        let mut columns = list_columns(lists);
        columns.extend(closed.contains(&true).then(|| (ALL_CLOSED, flags(closed))));
        let each = rows.iter().zip(lists.iter());
        let closed: Lists =
            each.map(|(&row, open)| closed_choices(&self.lists[row as usize], open)).collect();
        if !closed.items().is_empty() {
            let parts: [fn(&Choice) -> u32; 2] = [|x| x.college.0, |x| x.place];
            columns.extend(
                CLOSED.into_iter().zip(parts.map(|x| list_column::<UInt32Type, _>(&closed, x))),
            );
        }
        columns
    }
}

/// Some `rows` of the columns that `encoder` reads. Other columns may hold names or addresses, and
/// are not stored.
fn used_columns(encoder: &Encoder, columns: &[Column], rows: &[u32]) -> Vec<RawArray> {
    let is_used = |column: &&Column| encoder.columns.iter().any(|x| x.name == column.name);
    columns.iter().filter(is_used).map(|column| raw_rows(column)(rows)).collect()
}

/// Stores the unencoded columns of the table `name`, so that another model can be rated on them.
fn write_raw(store: &Store, name: &str, ids: &ArrayRef, raw: Vec<RawArray>) -> Result<()> {
    let arrays = raw.iter().map(|(name, array)| (name.as_str(), array.clone()));
    store.write(&format!("raw/{name}"), [("id", ids.clone())].into_iter().chain(arrays).collect())
}
