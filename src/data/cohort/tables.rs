//! The input tables, checked and joined.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, LargeStringArray};

use super::college_columns::CollegeColumns;
use super::log::{Log, LogTable, VALIDATION_PERIOD, read_windows};
use super::profiles::{Profiles, Side};
use super::raw_columns::{raw_column, raw_rows};
use super::slices::{Grouping, SliceRule};
use super::split::{ShardRows, Split};
use super::stats::{ColumnStats, TableStats};
use super::{capacities, compared, eligibility, periods, preferences, resubmissions};
use super::{
    choice::Choice, choice::Declined, choice::Lists, joiner::Joiner, periods::Period, roles::Roles,
    roles::SplitRule, scores::GivenScores,
};
use super::{
    joiner::OtherRows, links::Dropped, rule_columns::NamedColleges, rule_columns::RuleColumns,
};
use super::{scores, slices, split};
use crate::index::{CollegeIndex, PeriodIndex};
use crate::input::{
    Column, Diagnostics, IdIndex, Source, Table, folded, text::ColumnSpellings, text::Spelling,
};
use crate::store::{Spill, Spilled, columns::take};
use crate::{
    error::Result, features::PairColumns, history::LogEvent, monitor::Monitor, ragged::Ragged,
};

/// Encoders are fitted on at most this many students, which settles any quantile or common
/// category.
const SAMPLE_STUDENTS: usize = 1 << 17;

pub struct Sources {
    /// A log may have no table of students.
    pub students: Option<Box<dyn Source>>,
    pub colleges: Box<dyn Source>,
    pub preferences: Option<Box<dyn Source>>,
    pub pair_features: Option<Box<dyn Source>>,
    pub eligibility: Option<Box<dyn Source>>,
    /// Another model's scores, or the colleges' priorities.
    pub scores: Option<Box<dyn Source>>,
    pub other_rows: OtherRows,
}

impl Sources {
    /// The profiles, and no other table yet.
    pub fn new(students: Option<Box<dyn Source>>, colleges: Box<dyn Source>) -> Self {
        let (preferences, pair_features, eligibility, scores) = Default::default();
        let other_rows = OtherRows::Refused;
        Self { students, colleges, preferences, pair_features, eligibility, scores, other_rows }
    }

    /// Each source that is given, with its name in a manifest.
    pub fn named(&self) -> impl Iterator<Item = (&'static str, &dyn Source)> {
        let all = [
            ("students", self.students.as_deref()),
            ("colleges", Some(&*self.colleges)),
            ("preferences", self.preferences.as_deref()),
            ("features", self.pair_features.as_deref()),
            ("eligibility", self.eligibility.as_deref()),
            ("priorities", self.scores.as_deref()),
        ];
        all.into_iter().filter_map(|(name, source)| Some((name, source?)))
    }
}

/// The checked tables. Whatever is held for each student is indexed by row of the student table.
pub struct Tables {
    pub students: Profiles,
    pub colleges: Profiles,
    /// The periods, the latest first. Without a period column there is one.
    pub periods: Vec<Period>,
    pub lists: Lists,
    /// What lies under `preferences.least`, if that is set for lists.
    pub declined: Option<Declined>,
    /// The choices that were dropped on request. Their students are in order.
    pub dropped: Dropped,
    /// The events, if the preferences are a log. Every list is then empty.
    pub log: Option<Log>,
    /// In a log, when each row of the college table opens, and when it closes.
    pub windows: [Vec<f64>; 2],
    pub pair_columns: Option<PairColumns>,
    /// The colleges that the eligibility table opens to each student, in order.
    pub open: Option<Ragged<CollegeIndex>>,
    pub scores: Option<GivenScores>,
    /// The seats in each row of the college table, NaN where unknown.
    pub capacities: Option<Vec<f64>>,
    /// The latest period's colleges whose capacity is 0.
    pub without_seats: Vec<CollegeIndex>,
    /// The columns that the rules for seats read, in the latest period and in each earlier market.
    pub(super) rule_columns: Vec<RuleColumns>,
    pub(super) college_rules: Vec<CollegeColumns>,
    /// The shards of the earlier markets.
    pub(super) earlier_shards: Vec<ShardRows>,
    pub groupings: Vec<Grouping>,
    /// The shards, with the latest period's first.
    pub shards: Vec<ShardRows>,
    /// The features of every row of the college table.
    pub college_columns: Vec<Column>,
    /// Each feature column in pieces: the rows of each shard, of the sample, and of each earlier shard.
    student_columns: Vec<Vec<(String, Spilled)>>,
    /// The college table's cells in each overlap. The students' are in pieces, like their features.
    pub college_overlaps: Vec<LargeStringArray>,
    student_overlaps: Vec<Vec<Spilled>>,
    column_stats: Vec<(String, ColumnStats)>,
    /// How numbers and dates are spelled in the students' columns, and in the colleges'.
    pub spellings: [ColumnSpellings; 2],
    /// How the times are spelled, in a log whose times are text.
    pub(super) time_spelling: Option<Spelling>,
}

impl Tables {
    /// Reads and checks the tables. An error lists every problem that could be found. The students'
    /// features go to `spill`; without one, no feature is read. `slice_rules` are any that were
    /// fitted on other students.
    pub fn read(
        sources: &Sources,
        roles: &Roles,
        slice_rules: &[SliceRule],
        spill: Option<Spill>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let diagnostics = Diagnostics::default();
        let tables = Self::check(sources, roles, slice_rules, spill, &diagnostics);
        sources.named().try_for_each(|(_, source)| source.check_unchanged())?;
        diagnostics.finish(tables, monitor)
    }

    fn check<'a>(
        sources: &'a Sources,
        roles: &Roles,
        slice_rules: &[SliceRule],
        spill: Option<Spill>,
        diagnostics: &'a Diagnostics,
    ) -> Option<Self> {
        let scratch = spill.clone().unwrap_or_else(Spill::temporary);
        let parse = |source: &dyn Source, section: &str| {
            Table::parse(source, &roles.expected(section), roles.spelling, &scratch, diagnostics)?
                .with_times(roles.times)
                .with_rows()
        };
        let (students, preferences) = rayon::join(
            || sources.students.as_deref().map(|source| parse(source, "students")),
            || sources.preferences.as_deref().map(|source| parse(source, "preferences")),
        );
        let students = students.map(|table| diagnostics.keep(table));
        let colleges = diagnostics.keep(parse(&*sources.colleges, "colleges"));
        let preferences = preferences.and_then(|table| diagnostics.keep(table));
        let log = preferences.as_ref().zip(roles.preferences.time.as_ref());
        let log =
            log.and_then(|(table, name)| diagnostics.keep(LogTable::read(table, name, roles)));
        if roles.preferences.time.is_some() && sources.preferences.is_some() && log.is_none() {
            return None;
        }
        let times = preferences.as_ref().zip(roles.preferences.time.as_ref());
        let time_spelling = times.and_then(|(table, name)| table.spellings().remove(&folded(name)));
        let students = students.unwrap_or_else(|| {
            let ids = log.as_ref().expect("only a log has no table of students").students();
            diagnostics.keep(ids.and_then(|ids| parse(&*ids, "students")))
        });
        let linking = [(&sources.pair_features, "features"), (&sources.eligibility, "eligibility")];
        let [pair_features, eligibility] =
            linking.map(|x| diagnostics.keep(parse(x.0.as_deref()?, x.1)));
        let mut of_students = roles.of_students();
        let both = students.as_ref().zip(preferences.as_ref());
        let choices =
            both.map(|x| preferences::among_profiles(x.1, roles, x.0)).unwrap_or_default();
        of_students.reserved.extend(&choices);
        let has_features = spill.is_some() && !roles.has_no_features;
        let [students, colleges] =
            [(students, of_students), (colleges, roles.of_colleges())].map(|(table, roles)| {
                let profiles = Profiles::read(table.as_ref()?, &roles, has_features);
                table.zip(diagnostics.keep(profiles))
            });
        let ((student_table, mut students), (college_table, colleges)) = (students?, colleges?);
        if !choices.is_empty() {
            diagnostics.keep(resubmissions::keep_last(&student_table, &mut students, roles))?;
        }
        students.keys = compared::read_students(&student_table, roles, &colleges);
        let sides = [(&student_table, &students), (&college_table, &colleges)];
        let sides = sides.map(|(table, profiles)| Side { table, profiles });
        let periods = diagnostics.keep(periods::read(sides, roles))?;

        let joiner =
            Joiner { other_rows: sources.other_rows, ..Joiner::new(sides, &periods, roles) };
        let latest = &periods[PeriodIndex::LATEST];
        let windows = log.as_ref().map(|x| read_windows(&college_table, &roles.colleges, x.scale));
        let windows = windows.and_then(|windows| diagnostics.keep(windows)).unwrap_or_default();
        let of_lists = preferences.as_ref().filter(|_| log.is_none());
        let log = log.and_then(|log| diagnostics.keep(log.join(&joiner)));
        let stated = of_lists.and_then(|x| diagnostics.keep(preferences::read(x, &joiner)));
        let no_lists = || (joiner.by_student(&[], |_, _| {}), None, Dropped::default());
        let (lists, declined, mut dropped) = stated.unwrap_or_else(no_lists);
        dropped.count += log.as_ref().map_or(0, |log| log.dropped);
        let read_scores = |source| scores::read(&parse(source, "priorities")?, &joiner, &lists);
        let scores = sources.scores.as_deref().and_then(|x| diagnostics.keep(read_scores(x)));
        let pair_columns = pair_features.and_then(|x| diagnostics.keep(joiner.pair_columns(&x)));
        if let Some(table) = preferences.filter(|_| eligibility.is_none()) {
            let chosen = |x: &LogEvent| Choice { college: x.college, place: 0 };
            let of_log =
                log.as_ref().map(|x| x.events.with_items(x.events.items().iter().map(chosen)));
            eligibility::check_rules(
                &table,
                sides,
                &joiner,
                latest,
                of_log.as_ref().unwrap_or(&lists),
            );
        }
        let open =
            eligibility.and_then(|table| diagnostics.keep(eligibility::read(&table, &joiner)));
        drop(joiner);
        let capacities =
            diagnostics.keep(capacities::read(&college_table, roles, &latest.colleges));
        let without_seats = capacities::without_seats(&college_table, roles, &latest.colleges);
        let (table, shuffled) = (&student_table, spill.is_some());
        // A log is split by time, so all its students are in one split here.
        let unsplit = SplitRule { validation: 0.0, test: 0.0, ..SplitRule::default() };
        let rule = if log.is_some() { &unsplit } else { &roles.split };
        let (groupings, shards) = rayon::join(
            || slices::read(table, &roles.slices, slice_rules, &latest.students, &lists),
            || split::shards(table, rule, &students, &periods, &lists, shuffled),
        );
        let (college_columns, column_stats) = colleges.read_columns(&college_table, "colleges", Ok);
        let overlaps = colleges.overlap_fields.iter().map(|&field| college_table.term_cells(field));
        // If the rules come from other students, these students are one part of a cluster's, and
        // their priorities may all be blank.
        let checked = if slice_rules.is_empty() { &latest.students[..] } else { &[] };
        let replays = roles.has_earlier_markets && slice_rules.is_empty();
        let earlier_shards =
            if replays { split::earlier_shards(&periods, &lists) } else { Vec::new() };
        let markets = 1 + earlier_shards.last().map_or(0, |shard| usize::from(shard.period));
        let of_market = |(at, period): (usize, &Period)| {
            let (rows, checked) = (&period.colleges, if at == 0 { checked } else { &[] });
            let columns = CollegeColumns::read(&college_table, roles, rows, true);
            let (ids, labels) = (&IdIndex::new(colleges.ids.column(rows)), &colleges.labels(rows));
            let named = NamedColleges { ids, labels, columns: &columns };
            (RuleColumns::read(table, &roles.student_rules, checked, &named), columns)
        };
        let (rule_columns, college_rules) =
            periods.iter().take(markets).enumerate().map(of_market).unzip();
        let mut tables = Self {
            college_overlaps: overlaps.filter_map(|cells| diagnostics.keep(cells)).collect(),
            student_overlaps: Vec::new(),
            students,
            colleges,
            periods,
            lists,
            declined,
            dropped,
            log,
            windows,
            pair_columns,
            open,
            scores,
            capacities: capacities.flatten(),
            without_seats: diagnostics.keep(without_seats).unwrap_or_default(),
            rule_columns,
            college_rules,
            earlier_shards,
            groupings,
            shards: diagnostics.keep(shards).unwrap_or_default(),
            college_columns,
            student_columns: Vec::new(),
            column_stats,
            spellings: Default::default(),
            time_spelling,
        };
        if let Some(spill) = spill {
            let sample = tables.sample();
            let earlier = || tables.earlier_shards.iter().map(|shard| &shard.rows);
            let sets =
                || tables.shards.iter().map(|shard| &shard.rows).chain([&sample]).chain(earlier());
            let keep = |(name, array)| Ok((name, spill.write(array)?));
            let write = |x| sets().map(Vec::as_slice).map(raw_rows(&x)).map(keep).collect();
            let (columns, stats) = tables.students.read_columns(table, "students", write);
            let overlaps = tables.students.overlap_fields.iter().map(|&field| {
                let cells: ArrayRef = Arc::new(table.term_cells(field)?);
                sets().map(|rows| spill.write(take(&cells, rows.clone()))).collect()
            });
            tables.student_overlaps = overlaps.filter_map(|x| diagnostics.keep(x)).collect();
            tables.column_stats.extend(stats);
            tables.student_columns = columns;
        }
        Some(Self { spellings: [&student_table, &college_table].map(Table::spellings), ..tables })
    }

    /// Rows of training students who listed something: all, or an even sample of very many.
    pub fn sample(&self) -> Vec<u32> {
        let training = self.shards.iter().filter(|shard| shard.split == Split::Train);
        let rows = training.flat_map(|shard| shard.rows.iter().copied());
        let has_chosen = |&row: &u32| match &self.log {
            Some(log) => log.events[row as usize]
                .first()
                .is_some_and(|x| x.time <= log.rules.cuts[VALIDATION_PERIOD]),
            None => !self.lists[row as usize].is_empty(),
        };
        let mut rows: Vec<_> = rows.filter(has_chosen).collect();
        if self.log.is_some() {
            // Students who come later change the shards, and must not change the sample.
            rows.sort_by_cached_key(|&row| self.students.ids.hash(row));
        }
        rows.iter().copied().step_by(rows.len().div_ceil(SAMPLE_STUDENTS).max(1)).collect()
    }

    /// The features of a shard's students. The [`sample`](Self::sample) is the shard after the
    /// last.
    pub fn shard_columns(&self, shard: usize) -> Result<Vec<Column>> {
        let pieces = self.student_columns.iter().map(|column| &column[shard]);
        pieces.map(|(name, array)| Ok(raw_column(name, &array.read()?))).collect()
    }

    /// The cells of a shard's students in each overlap. The sample is the shard after the last.
    pub fn shard_overlaps(&self, shard: usize) -> Result<Vec<LargeStringArray>> {
        self.student_overlaps.iter().map(|x| Ok(x[shard].read()?.as_string().clone())).collect()
    }

    /// The latest row of every college of any period, in order of id, on which encoders are fitted.
    pub fn distinct_colleges(&self) -> Vec<u32> {
        let mut rows: Vec<_> = self.periods.iter().flat_map(|x| x.colleges.clone()).collect();
        self.colleges.ids.sort(&mut rows);
        rows.dedup_by_key(|row| self.colleges.ids.key(*row));
        self.opened(rows)
    }

    /// Leaves out of the colleges' `rows` those that open after the time of a log's run, so that
    /// `preferences.as_of` fits what that night did.
    pub(super) fn opened(&self, mut rows: Vec<u32>) -> Vec<u32> {
        if let Some(log) = &self.log {
            rows.retain(|&row| self.windows[0][row as usize] <= log.rules.cuts[0]);
        }
        rows
    }

    /// Whether anyone has declined a college.
    pub(super) fn has_declined(&self) -> bool {
        self.declined.iter().any(|declined| !declined.items().is_empty())
            || self.log.iter().flat_map(|log| log.events.items()).any(|x| !x.is_choice())
    }

    pub fn stats(&self) -> TableStats {
        let rows = [
            ("students", Some(self.students.rows.len())),
            ("colleges", Some(self.colleges.rows.len())),
            (
                "preferences",
                Some(
                    self.log.as_ref().map_or(self.lists.items().len(), |x| x.events.items().len()),
                ),
            ),
            ("features", self.pair_columns.as_ref().map(|table| table.rows.items().len())),
            ("eligibility", self.open.as_ref().map(|open| open.items().len())),
            ("priorities", self.scores.as_ref().map(|scores| scores.items().len())),
        ];
        let rows = rows.into_iter().filter_map(|(table, rows)| Some((table.to_owned(), rows?)));
        TableStats { rows: rows.collect(), columns: self.column_stats.iter().cloned().collect() }
    }
}
