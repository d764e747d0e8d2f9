//! Fits the encoders to the checked tables, and encodes students and colleges with them.

use std::sync::Arc;

use arrow::array::LargeStringArray;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::choice::{Lists, retain_choices};
use super::reading::Mark;
use super::{periods::Period, profiles::Profiles, roles::Roles, slices::SliceRule, tables::Tables};
use crate::error::{Result, bail};
use crate::features::{
    Added, CollegeSet, Encoded, Encoder, Encoders, KnownKeys, NAMING_SHARE, NumberRule, Open,
    OverlapRule, PairRules, StudentScope, UnknownValues, check_raw, encode_content, encode_terms,
    fit_content, why_unique,
};
use crate::history::{LogRules, SnapshotTables};
use crate::input::{
    Column, IdIndex, MISSING, Values, cells_of, folded, prose_or_set, text::TermKind,
};
use crate::monitor::Monitor;
use crate::{index::PeriodIndex, ragged::Ragged};

/// What is fitted on the students. Every part of one cohort must be encoded with the same.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fitted {
    pub encoders: Encoders,
    pub slice_rules: Vec<SliceRule>,
}

/// One period's colleges, with their ids.
pub struct Colleges {
    pub ids: IdIndex,
    pub set: CollegeSet,
}

impl Colleges {
    pub fn with_snapshot(&self, tables: SnapshotTables) -> Arc<Self> {
        Arc::new(Self { ids: self.ids.clone(), set: self.set.with_snapshot(tables) })
    }
}

impl Tables {
    /// Fits the encoders on every college, and on the training students only.
    pub fn fit_encoders(&self, roles: &Roles, monitor: &Monitor) -> Result<Encoders> {
        let (sample, colleges) = (self.sample(), self.distinct_colleges());
        if sample.is_empty() && roles.has_no_features {
            bail!(
                "no student has a list, so there are no seats to give out; check the preferences table"
            );
        } else if sample.is_empty() {
            bail!(
                "no training student has a list, so there is nothing to learn from; \
                 check [split] and the preferences table"
            );
        }
        self.check_compared(roles, StudentScope::Whole, monitor)?;
        let Profiles { origin, ids, id_name, rows, .. } = &self.colleges;
        if roles.raw {
            check_raw(origin, &self.college_columns, rows.iter().map(|&row| (row as usize, row)))?;
        }
        let ids = colleges.iter().map(|&row| ids.key(row).to_owned()).collect();
        let (added, raw) = (Added::Ids { name: id_name.clone(), ids }, roles.raw);
        let mut columns = self.shard_columns(self.shards.len())?;
        let rows = Vec::from_iter(0..sample.len() as u32);
        if self.periods.len() > 1 {
            self.drop_names(&mut columns, &sample, monitor);
        }
        let of_students = &self.students.origin;
        let mut encoders = Encoders {
            students: Encoder::fit(of_students, &columns, &rows, Added::Constant, raw, monitor)?,
            colleges: Encoder::fit(origin, &self.college_columns, &colleges, added, raw, monitor)?,
            pairs: PairRules {
                overlaps: self.fit_overlaps(roles, &rows, monitor)?,
                ..pair_rules(roles, self.pair_columns.as_ref().map(|x| x.fit(&sample, monitor)))
            },
        };
        if let Some(log) = &self.log {
            // The counts of the log say what a weight for each id would, and they keep up with it.
            encoders.colleges.added = Added::Constant;
            encoders.students.has_context = true;
            encoders.pairs.content =
                fit_content(&encoders.colleges, &self.college_columns, &colleges);
            encoders.pairs.log = Some(log.rules.clone());
        }
        Ok(encoders)
    }

    /// A name or an address recurs when its student does, in several periods. It must not become a
    /// category for that, so each student's values are counted once here.
    fn drop_names(&self, columns: &mut Vec<Column>, sample: &[u32], monitor: &Monitor) {
        let mut seen = foldhash::HashSet::default();
        let is_first = |&at: &usize| seen.insert(self.students.ids.hash(sample[at]));
        let firsts = Vec::from_iter((0..sample.len()).filter(is_first));
        columns.retain(|Column { name, values }| {
            let Values::Categories { codes, names } = values else { return true };
            let held = Vec::from_iter(firsts.iter().map(|&at| codes[at]).filter(|&x| x != MISSING));
            let distinct = foldhash::HashSet::from_iter(&held).len();
            let is_name = distinct > 1 && distinct as f64 > NAMING_SHARE * held.len() as f64;
            if is_name {
                monitor
                    .warn(format!("students: column `{name}` is left out: {}", why_unique(names)));
            }
            !is_name
        });
    }

    /// Checks that the latest period's students share values with its colleges in the compared
    /// columns.
    pub fn check_compared(
        &self,
        roles: &Roles,
        scope: StudentScope,
        monitor: &Monitor,
    ) -> Result<()> {
        let (students, latest) = (&self.students, &self.periods[PeriodIndex::LATEST]);
        let select =
            |keys: &[u64], rows: &[u32]| Vec::from_iter(rows.iter().map(|&x| keys[x as usize]));
        let known = self.colleges.keys.iter().take(students.keys.len());
        let known =
            Vec::from_iter(known.map(|keys| KnownKeys::new(select(keys, &latest.colleges))));
        let keys = |at: usize| select(&students.keys[at], &latest.students);
        let checked = pair_rules(roles, None).check_shared_values(keys, &known, scope);
        students.origin.report(checked, monitor)
    }

    /// Fits a rule for each overlap. `sample` holds 0, 1, 2 and so on, one for each sampled
    /// student.
    fn fit_overlaps(
        &self,
        roles: &Roles,
        sample: &[u32],
        monitor: &Monitor,
    ) -> Result<Vec<OverlapRule>> {
        let students = self.shard_overlaps(self.shards.len())?;
        let sides = roles.overlap.iter().zip(students.iter().zip(&self.college_overlaps));
        let rules = sides.map(|(columns, (ours, theirs))| {
            let (ours, theirs) = (
                cells_of(ours, sample),
                cells_of(theirs, &self.opened(self.colleges.rows.clone())),
            );
            let kind = roles.overlap_kind(columns);
            let (rule, shares) = OverlapRule::fit(columns.clone(), kind, [&ours, &theirs]);
            let [a, b] = columns;
            let warn =
                |problem| monitor.warn(format!("`features.overlap`: `{a}` and `{b}` {problem}"));
            let is_prose = |cells| prose_or_set(cells) == Some(TermKind::Words);
            if kind == TermKind::Set && (is_prose(&ours) || is_prose(&theirs)) {
                warn("are compared as sets; to compare their words, put the free text in `text`");
            } else if !shares {
                warn("share nothing; check that they name things alike");
            }
            rule
        });
        Ok(rules.collect())
    }

    /// Takes over encoders that were fitted elsewhere, whose needs these tables must meet.
    pub fn conform_to(
        &mut self,
        encoders: Encoders,
        roles: &Roles,
        monitor: &Monitor,
    ) -> Result<Encoders> {
        self.check_compared(roles, StudentScope::Part, monitor)?;
        let height = self.colleges.rows.last().map_or(0, |&row| row as usize + 1);
        let given = std::mem::take(&mut self.college_columns);
        self.college_columns =
            encoders.colleges.conform_all(&self.colleges.origin, given, height)?;
        let latest = &self.periods[PeriodIndex::LATEST].colleges;
        let unknown = UnknownValues::count(&encoders.colleges, &self.college_columns, latest);
        self.colleges.origin.report(unknown.check(), monitor)?;
        let names =
            |pairs: &[[String; 2]]| Vec::from_iter(pairs.as_flattened().iter().map(|x| folded(x)));
        let has_table = match (&encoders.pairs.table, &self.pair_columns) {
            (Some(rules), Some(table)) => rules.iter().all(|rule| table.find(&rule.0).is_some()),
            (rules, table) => rules.is_none() && table.is_none(),
        };
        let (then, now) = (&encoders.pairs, pair_rules(roles, None));
        let overlapping = Vec::from_iter(then.overlaps.iter().map(|rule| rule.columns.clone()));
        let checks = [
            ("features.overlap", names(&overlapping) == names(&roles.overlap)),
            ("students.location", then.location.is_some() == now.location.is_some()),
            ("features.same", names(&then.matched) == names(&now.matched)),
            ("features.table", has_table),
            (
                "preferences.time",
                then.log.as_ref().map(|x| x.scale) == self.log.as_ref().map(|x| x.rules.scale),
            ),
            (
                "split.horizon",
                then.log.as_ref().map(|x| x.horizon) == self.log.as_ref().map(|x| x.rules.horizon),
            ),
        ];
        if let Some((key, _)) = checks.iter().find(|check| !check.1) {
            let advice = "set it as it was then, which a run's manifest.json records";
            bail!("`{key}` is not as it was when the model was trained; {advice}");
        }
        let PairRules { matched, table, mut overlaps, log, content, .. } = encoders.pairs;
        let log = log.zip(self.log.as_ref()).map(|(then, now)| LogRules {
            learned_until: then.learned_until.or(Some(then.cuts[0])),
            ..now.rules.clone()
        });
        // A term that only a new college has can be shared like any other.
        for (rule, cells) in overlaps.iter_mut().zip(&self.college_overlaps) {
            rule.learn_terms(&[], &cells_of(cells, &self.colleges.rows), 0);
        }
        Ok(Encoders {
            pairs: PairRules { matched, table, overlaps, log, content, ..now },
            ..encoders
        })
    }

    pub fn encode_colleges(&self, encoders: &Encoders, period: &Period) -> Colleges {
        let (Profiles { ids, location, keys, .. }, rows) = (&self.colleges, &period.colleges);
        let features =
            encoders.colleges.encode_columns(&self.college_columns, rows, |x| ids.key(x));
        let shared = shared_terms(encoders, &self.college_overlaps, rows);
        let mut encoded =
            Encoded { shared, ..features.into() }.with_pair_columns(location, keys, rows);
        if encoders.pairs.log.is_some() {
            let time = |(at, side): (usize, usize)| self.windows[side][rows[at] as usize];
            encoded.times = Array2::from_shape_fn((rows.len(), 2), time);
            encoded.content = encode_content(&encoders.pairs.content, &self.college_columns, rows);
        }
        let set = CollegeSet::new(encoded, encoders.pairs.clone());
        Colleges { ids: IdIndex::new(ids.column(rows)), set }
    }

    /// Encodes the students in `rows`. The feature columns `raw` hold just those rows, in order.
    pub fn encode_students(&self, encoders: &Encoders, rows: &[u32], raw: &[Column]) -> Encoded {
        let all = Vec::from_iter(0..rows.len() as u32);
        let features = Encoded::from(encoders.students.encode_columns(raw, &all, |_| ""));
        let mut students =
            features.with_pair_columns(&self.students.location, &self.students.keys, rows);
        if let Some(open) = &self.open {
            students.open = open.select(rows.iter().map(|&row| row as usize));
        }
        self.pair_columns.iter().for_each(|x| encoders.pairs.encode_table(&mut students, x, rows));
        if let Some(log) = &self.log {
            students.set_events(
                log.events.select(rows.iter().map(|&row| row as usize)),
                log.rules.cuts[0],
            );
        }
        students
    }

    /// The lists of `rows`, without closed colleges. Listing a college never opens it, or a test
    /// student's list would show in their scores.
    pub fn open_lists(&self, rows: &[u32], students: &Encoded, colleges: &CollegeSet) -> Lists {
        let mut kept = Lists::default();
        for (student, &row) in rows.iter().enumerate() {
            match (colleges.open(students, student), &self.lists[row as usize]) {
                (Open::All(_), list) => kept.push(list.iter().copied()),
                (open, list) => kept.push(retain_choices(list, |college| open.contains(college))),
            }
        }
        kept
    }
}

/// Encodes some `rows` of one side's `cells`, which hold a column for each overlap.
pub fn shared_terms(
    encoders: &Encoders,
    cells: &[LargeStringArray],
    rows: &[u32],
) -> Ragged<(u32, f32)> {
    let cells = Vec::from_iter(cells.iter().map(|cells| cells_of(cells, rows)));
    encode_terms(&encoders.pairs.overlaps, &cells)
}

/// The pair rules that `roles` give, with no overlaps yet. `table` has the rules for the table of
/// pair features, if there is one.
pub fn pair_rules(roles: &Roles, table: Option<Vec<(String, NumberRule)>>) -> PairRules {
    let (matched, required) = (roles.matched.clone(), roles.required.clone());
    let (location, different) = (roles.students.location.clone(), roles.different.clone());
    PairRules { location, matched, required, different, table, ..PairRules::default() }
}

impl Fitted {
    /// `roles`, with the fitted categories, sets and texts read as such whatever their values look
    /// like.
    pub fn roles(&self, mut roles: Roles) -> Roles {
        roles.students.declare(&self.encoders.students);
        roles.colleges.declare(&self.encoders.colleges);
        roles.times = self.encoders.students.time_reading();
        roles
    }

    /// Takes a trained model's encoders, and sets `roles` to read just the columns that they use.
    pub fn pretrained(encoders: &Encoders, roles: &mut Roles) -> Self {
        roles.students.restrict(&encoders.students);
        roles.colleges.restrict(&encoders.colleges);
        roles.raw = false;
        if let Some(log) = &encoders.pairs.log {
            roles.split.horizon.get_or_insert(Mark::Text(log.scale.spell_span(log.horizon)));
        }
        let seats = roles.colleges.capacity.as_deref();
        roles.seats_are_a_feature = seats.is_some_and(|name| encoders.colleges.uses(name));
        Self { encoders: encoders.clone(), slice_rules: Vec::new() }
    }
}
