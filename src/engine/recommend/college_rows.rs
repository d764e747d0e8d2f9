//! A row of the colleges' table that a request gives, and what it says of seats and times.

use chrono::{DateTime, Utc};

use super::follow::ServedRun;
use super::request::{JsonObject, cells};
use crate::error::{Error, Result, bail};
use crate::features::{NamedCells, lone_number};
use crate::history::{DAY, TimeScale};
use crate::input::{text::is_gap, text::is_null, whole_number};

/// A log may be replayed long after its own time. So the machine's clock closes a college of a log
/// only if that is not longer ago than this.
const LATELY: f64 = 30.0 * DAY;

#[derive(Clone)]
pub(super) struct CollegeRow {
    pub cells: NamedCells,
    pub given: DateTime<Utc>,
}

/// What a row means under one run.
pub(super) struct RowStatus {
    /// Whether the row replaces the college's columns, and does not only say if it is open.
    pub has_columns: bool,
    /// Whether it gives seats, or a time at which the college opens or closes.
    pub has_status: bool,
    pub capacity: Option<f64>,
    pub has_seats: Option<bool>,
    /// When the college opens and closes, for a log's own clock.
    pub times: [Option<f64>; 2],
    /// When it opens and closes by the machine's clock.
    pub window: [f64; 2],
}

pub(super) fn microseconds(time: DateTime<Utc>) -> f64 {
    time.timestamp_micros() as f64
}

impl CollegeRow {
    /// Returns the college's id too, as `run` would spell it.
    pub fn read(row: &JsonObject, run: &ServedRun) -> Result<(String, Self)> {
        let (mut cells, roles) = (cells(row, &run.spellings[1]), &run.model.setup.config.colleges);
        let (name, features) = (&roles.id, &run.model.ranking.encoders().colleges);
        // The name of each key stands for its column too.
        for (key, column) in
            [("capacity", &roles.capacity), ("opens", &roles.opens), ("closes", &roles.closes)]
        {
            if let Some(column) =
                column.as_ref().filter(|x| cells.has(key) && !cells.has(x) && !features.uses(key))
            {
                cells.set(column, cells.get(key).unwrap_or("").to_owned());
            }
        }
        let Some(id) = cells.get(name).or(cells.get("college_id")) else {
            bail!("it has no `{name}`; give each row its id");
        };
        Ok((spelled(id, run), Self { cells, given: Utc::now() }))
    }

    pub fn status(&self, run: &ServedRun) -> Result<RowStatus> {
        let (model, config, cells) = (&run.model.ranking, &run.model.setup.config, &self.cells);
        let (roles, log) = (&config.colleges, model.log());
        let reader = model.encoders().of_colleges(roles.location.as_ref());
        let capacity = roles.capacity.as_deref().unwrap_or("capacity");
        let closes = roles.closes.as_deref().or(Some("closes").filter(|name| !reader.uses(name)));
        let other = run.mutual.as_ref().and_then(|sides| sides.other.model());
        let readers = [Some(reader), other.map(|model| model.encoders().of_students())];
        let mut statuses = NamedCells::default();
        let names = [Some(&*roles.id), Some(capacity), roles.opens.as_deref(), closes];
        names.into_iter().flatten().for_each(|name| statuses.set(name, String::new()));
        let mut columns = readers.iter().flatten().flat_map(|reader| reader.columns());
        let has_columns = columns.any(|name| cells.has(name) && !statuses.has(name));

        let scale = log.map_or(TimeScale::Dates, |log| log.scale);
        let time = |name: Option<&str>, unbounded: f64| match name.filter(|x| cells.has(x)) {
            None => Ok(has_columns.then_some(unbounded)),
            Some(name) => match cells.get(name).filter(|cell| !is_null(cell)) {
                None => Ok(Some(unbounded)),
                Some(cell) => scale
                    .read(cell, config.input)
                    .map(Some)
                    .map_err(|problem| Error::input(format!("column `{name}`: {problem}"))),
            },
        };
        let (opens, closes) =
            (time(roles.opens.as_deref(), f64::NEG_INFINITY)?, time(closes, f64::INFINITY)?);
        let (given, of_run) = (microseconds(self.given), log.map(|log| log.cuts[0]));
        let by_clock =
            |time: &f64| scale == TimeScale::Dates && (log.is_none() || *time > given - LATELY);
        let window = [
            opens.filter(by_clock).unwrap_or(f64::NEG_INFINITY),
            closes.filter(by_clock).unwrap_or(f64::INFINITY),
        ];
        let cell = cells.get(capacity).filter(|cell| !is_gap(cell.trim()));
        let seats = cell.and_then(lone_number);
        // As in a table, a whole row may say `unlimited` where only a 0 matters.
        let may_be_a_word = has_columns && run.mutual.is_none();
        let is_wrong = seats.map_or(!may_be_a_word, |seats| !seats.is_finite() || seats < -1e-6);
        if let Some(cell) = cell.filter(|_| is_wrong) {
            let problem =
                if seats.is_some_and(|x| x < 0.0) { "below 0" } else { "no number of seats" };
            bail!(
                "column `{capacity}` is {problem}: `{cell:.40}`; give a number, or 0 to withdraw the college"
            );
        }
        let is_past =
            window[1] <= given || closes.zip(of_run).is_some_and(|(closes, now)| closes <= now);
        let is_withdrawn = is_past || seats.is_some_and(|seats| seats < 1e-6);
        Ok(RowStatus {
            has_columns,
            has_status: names.into_iter().skip(1).flatten().any(|name| cells.has(name)),
            capacity: seats,
            has_seats: (is_withdrawn || has_columns || cells.has(capacity))
                .then_some(!is_withdrawn),
            // A college that was posted since the run is open to those who are asked at its time.
            times: [opens.zip(of_run).map(|(opens, now)| opens.min(now)), closes],
            window,
        })
    }
}

/// An id as `run` spells it, or would if it knew it.
pub(super) fn spelled(id: &str, run: &ServedRun) -> String {
    let ids = &run.model.ranking.colleges.ids;
    match (ids.find::<u32>(id), whole_number(id).filter(|_| ids.is_numeric())) {
        (Some(at), _) => ids.texts[at as usize].clone(),
        (None, number) => number.map_or(id.to_owned(), |number| number.to_string()),
    }
}
