//! Reads the preferences as a log: each student's events, and the horizons of the backtest.

use arrow::array::BooleanArray;
use rayon::prelude::*;

use super::clock::{Horizon, choose_horizon, horizons, last_time};
use super::times::TimeColumn;
use crate::cohort::joiner::Joiner;
use crate::cohort::links::Link;
use crate::cohort::preferences::{ranked::check_meaning, ranks};
use crate::cohort::reading::{Mark, PreferenceRoles};
use crate::cohort::roles::{Roles, Seen};
use crate::error::{Error, Result};
use crate::history::{DECLINED, LogEvent, LogRules, TimeScale};
use crate::input::{Field, Ids, MemorySource, Source, Table, coded, text::is_null};
use crate::ragged::Ragged;

pub struct Log {
    /// The events of each row of the student table, in order of time and then of college.
    pub events: Ragged<LogEvent>,
    pub rules: LogRules,
    /// The horizons of the periods after the first.
    pub(in crate::cohort) horizons: Vec<Horizon>,
    /// How many events were dropped on request, for an id with no profile.
    pub dropped: usize,
}

/// The table of a log, of which only the times have been read so far.
pub(in crate::cohort) struct LogTable<'a> {
    table: &'a Table<'a>,
    roles: &'a Roles,
    field: Field,
    times: Vec<f64>,
    pub scale: TimeScale,
    horizon: Option<f64>,
    /// The time of the run. Later rows are not read.
    now: f64,
    is_later: BooleanArray,
}

impl<'a> LogTable<'a> {
    pub fn read(table: &'a Table<'a>, name: &str, roles: &'a Roles) -> Result<Self> {
        let column = TimeColumn::read(table, name, "preferences.time")?;
        let given = roles.split.horizon.as_ref().map(Mark::text);
        let is_number = given.as_ref().is_some_and(|text| text.trim().parse::<f64>().is_ok());
        let scale = roles.event_scale.unwrap_or_else(|| column.scale(is_number));
        let (field, times) = (column.field, column.on(scale, table)?);
        let untimed =
            Vec::from_iter((0..times.len() as u32).filter(|&x| times[x as usize].is_nan()));
        let untimed = table.filled(untimed).into_iter().map(|row| (row as usize, ""));
        table.check(field, untimed, "have no time", "fill it in or drop the row")?;
        let of_key = |key| move |problem| Error::input(format!("`{key}` {problem}"));
        let horizon =
            given.map(|x| scale.read_span(&x)).transpose().map_err(of_key("split.horizon"))?;
        let as_of = roles.preferences.as_of.as_ref().map(|x| scale.read(&x.text(), roles.spelling));
        let as_of = as_of.transpose().map_err(of_key("preferences.as_of"))?;
        let is_later = BooleanArray::from(Vec::<bool>::new());
        let mut log = Self { table, roles, field, times, scale, horizon, now: f64::MAX, is_later };
        if roles.event_scale.is_none() {
            log.now = log.clock(as_of)?;
        }
        log.is_later = Vec::from_iter(log.times.iter().map(|&time| time > log.now)).into();
        Ok(log)
    }

    /// The time of the run: `as_of`, or else that of the last event that is no stray.
    fn clock(&self, as_of: Option<f64>) -> Result<f64> {
        let Self { table, field, scale, .. } = *self;
        let is_read = |time: &f64| *time <= as_of.unwrap_or(f64::MAX);
        let mut times = Vec::from_iter(self.times.iter().copied().filter(is_read));
        if times.is_empty() {
            let first = self.times.iter().copied().fold(f64::NAN, f64::min);
            return Err(table.fault(match as_of.filter(|_| first.is_finite()) {
                Some(_) => {
                    format!("it begins at {}, after `preferences.as_of`", scale.spell(first))
                }
                None => "the table is empty; check the export".to_owned(),
            }));
        }
        times.par_sort_unstable_by(f64::total_cmp);
        let last = last_time(&times, scale, self.horizon);
        let problem = format!(
            "come long after the rest, which end at {}, and are not read",
            scale.spell(last)
        );
        let strays = self.times.iter().enumerate().filter(|row| as_of.is_none() && *row.1 > last);
        let strays = strays.map(|(row, &time)| (row, scale.spell(time)));
        if let Err(found) =
            table.check(field, strays, &problem, "correct them, or set `preferences.as_of`")
        {
            table.diagnostics.warn(found.to_string());
        }
        Ok(as_of.unwrap_or(last))
    }

    fn ids(&self, name: &str, key: &str) -> Result<Ids> {
        Ok(Ids::read(self.table, self.table.find(name, key)?)?.without(&self.is_later))
    }

    /// A table of the students who have an event, for a pipeline that names none.
    pub fn students(&self) -> Result<Box<dyn Source>> {
        let ids = self.ids(&self.roles.preferences.student, "preferences.student")?;
        let column = (self.roles.students.id.as_str(), ids.distinct());
        Ok(MemorySource::of(&self.table.origin.name, vec![column]))
    }

    pub fn join(self, joiner: &Joiner) -> Result<Log> {
        let Self { table, roles, scale, now, .. } = self;
        let keys = &roles.preferences;
        let students = self.ids(&keys.student, "preferences.student")?;
        let joined =
            joiner.link(table, students, vec![self.ids(&keys.college, "preferences.college")?])?;
        table.warn_of(joined.blank, "row(s) name no college and are skipped");
        table.warn_of(
            joined.dropped.count,
            "event(s) hold an id that has no profile, and are dropped",
        );
        let mut rules = LogRules {
            scale,
            levels: keys.levels.clone().unwrap_or_default(),
            keeps_seen: roles.seen == Seen::Keep,
            ..LogRules::default()
        };
        let levels = levels(table, joiner, &rules, &joined.links)?;
        let events = joiner.by_student(&joined.links, |links, events| {
            events.extend(links.iter().map(|link| LogEvent {
                time: self.times[link.cell as usize],
                college: link.college,
                level: levels.get(link.cell as usize).copied().unwrap_or(1.0),
            }));
            // The order of the rows plays no part. At one time, a refusal has the last word.
            let tie = |event: &LogEvent| (event.college, !event.is_choice(), event.level.to_bits());
            events.sort_unstable_by(|a, b| a.time.total_cmp(&b.time).then(tie(a).cmp(&tie(b))));
        });
        let (given, dropped) = (self.horizon, joined.dropped.count);
        drop((self, joined, levels));
        if roles.event_scale.is_some() {
            return Ok(Log { events, rules, horizons: Vec::new(), dropped });
        }
        let choices = events.items().iter().filter(|event| event.is_choice());
        let mut times = Vec::from_iter(choices.map(|event| event.time));
        times.par_sort_unstable_by(f64::total_cmp);
        let (Some(&first), Some(&last)) = (times.first(), times.last()) else {
            return Err(table.fault("no event is a choice; check `preferences.levels` and the ids"));
        };
        rules.horizon = given.unwrap_or_else(|| choose_horizon(&events, &times, scale));
        let horizons = horizons(&events, &times, now, rules.horizon);
        let ([from, to], horizon) =
            ([first, last].map(|x| scale.spell(x)), scale.spell_span(rules.horizon));
        if horizons.len() < 3 {
            return Err(table.fault(format!(
                "the log runs from {from} to {to}, which is too short for a horizon of {horizon}: \
                 test and validation take one each, and training needs events before them; shorten \
                 `split.horizon`, or export more of the log"
            )));
        } else if last <= now - rules.horizon {
            table.warn(format!(
                "the last choice was made at {to}, more than a horizon before the time of the run"
            ));
        }
        rules.cuts = [now].into_iter().chain(horizons.iter().map(|x| x.cut)).collect();
        Ok(Log { events, rules, horizons, dropped })
    }
}

impl PreferenceRoles {
    /// Whether a log's levels are in the column `rank`. They are if the table has it, or if a key
    /// says how to read it.
    pub(in crate::cohort) fn has_ratings(&self, table: &Table) -> bool {
        self.kind.is_none() && self.ranked && (self.names_a_rank() || table.has(&self.rank))
    }
}

/// The level of each row, from its kind or its rating; none if every event counts alike.
fn levels(table: &Table, joiner: &Joiner, rules: &LogRules, links: &[Link]) -> Result<Vec<f32>> {
    let keys = &joiner.keys;
    let rows = || links.iter().map(|link| link.cell as usize);
    let in_order = |mut rows: Vec<usize>| {
        rows.sort_unstable();
        rows.into_iter()
    };
    if let Some(name) = &keys.kind {
        let field = table.find(name, "preferences.kind")?;
        let (codes, kinds) = coded(&table.texts(field)?);
        let known = Vec::from_iter(kinds.iter().map(|kind| rules.level_of(kind)));
        let level = |row: usize| *known.get(codes[row] as usize)?;
        let kind = |row: usize| (row, kinds.get(codes[row] as usize).map_or("", String::as_str));
        let wrong = in_order(rows().filter(|&row| level(row).is_none()).collect()).map(kind);
        let (blank, unknown): (Vec<_>, Vec<_>) = wrong.partition(|cell| is_null(cell.1));
        table.note(field, blank, "have no kind", "fill it in or drop the row");
        let advice = "give each kind a level in `preferences.levels`, with 0 for one that declines";
        table.check(field, unknown, "hold a kind that has no level", advice)?;
        return Ok((0..codes.len()).map(|row| level(row).unwrap_or(DECLINED)).collect());
    } else if !keys.has_ratings(table) {
        return Ok(Vec::new());
    }
    let field = table.find(&keys.rank, "preferences.rank")?;
    let ratings = ranks::of_column(table, field, joiner)?;
    let gaps = in_order(rows().filter(|&row| ratings[row].is_nan()).collect()).map(|row| (row, ""));
    let advice = r#"fill it in, or if they decline, set `preferences.not_chosen = [""]`"#;
    table.check(field, gaps, "have no rank", advice)?;
    let chosen = links.iter().filter(|link| ratings[link.cell as usize].is_finite());
    check_meaning(table, joiner, &Vec::from_iter(chosen.copied()), &ratings)?;
    let sign = if keys.is_high_first() { 1.0 } else { -1.0 };
    let level = |rating: f64| match rating.is_infinite() {
        true => DECLINED,
        false => ((sign * rating) as f32).clamp(f32::MIN, f32::MAX),
    };
    Ok(ratings.into_iter().map(level).collect())
}
