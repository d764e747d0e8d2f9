//! The time of a run, its horizon, and the stretches of the log that are predicted.

use crate::cohort::split::Split;
use crate::history::{DAY, LogEvent, TimeScale, until};
use crate::{index::PeriodIndex, ragged::Ragged};

pub const TEST_PERIOD: PeriodIndex = PeriodIndex(1);
pub const VALIDATION_PERIOD: PeriodIndex = PeriodIndex(2);
/// At most this many of the last events can be strays, or one in `STRAY_PARTS` of a long log.
const MAX_STRAYS: usize = 5;
const STRAY_PARTS: usize = 10_000;
/// The horizons that are tried for a log of dates, in days.
const DATED_HORIZONS: [f64; 8] = [1.0 / 24.0, 0.25, 1.0, 3.0, 7.0, 14.0, 28.0, 91.0];
/// The log holds at least `MIN_HORIZONS` of a chosen horizon. If it can, the last so many have this
/// many students on average, which one quiet week does not change.
const HORIZON_STUDENTS: usize = 1500;
const MIN_HORIZONS: usize = 8;
const MAX_TRAINING_HORIZONS: usize = 12;
/// Training goes back until it has this many students, and takes at most so many of one horizon.
const TRAINING_STUDENTS: usize = 10_000;
pub(super) const HORIZON_SAMPLE: usize = TRAINING_STUDENTS / 2;
/// Training goes no further back than to where the log had this share of its events. Before that,
/// histories and counts are too unlike today's.
const LEAST_KNOWN: f64 = 0.3;

/// The events after `cut`, up to and at `end`, which are predicted from those up to `cut`.
#[derive(Clone, Copy)]
pub struct Horizon {
    pub split: Split,
    pub cut: f64,
    pub end: f64,
}

impl Horizon {
    pub fn of(self, events: &[LogEvent]) -> &[LogEvent] {
        &until(events, self.end)[until(events, self.cut).len()..]
    }

    fn students(self, events: &Ragged<LogEvent>) -> usize {
        events.iter().filter(|own| self.of(own).iter().any(LogEvent::is_choice)).count()
    }
}

/// The time of the last event that is no stray. Strays are a few last events after a silence that
/// is longer than a horizon, and far longer than any other of late. `times` are in order.
pub fn last_time(times: &[f64], scale: TimeScale, horizon: Option<f64>) -> f64 {
    let strays = MAX_STRAYS.max(times.len() / STRAY_PARTS).min(times.len() / 10);
    let (bulk, last) = (times.len() - strays, times[times.len() - 1]);
    let longest = times[bulk / 2..bulk].windows(2).map(|x| x[1] - x[0]).fold(0.0, f64::max);
    let usual = horizon.unwrap_or((times[bulk - 1] - times[bulk / 2]) / 10.0);
    // A weekend is no silence, and years are one whatever came before.
    let limit = match scale {
        TimeScale::Dates => (3.0 * longest).clamp(4.0 * DAY, 365.0 * DAY),
        TimeScale::Numbers => 3.0 * longest,
    };
    let is_silence = |x: &&[f64]| x[1] - x[0] > limit.max(usual) && x[0] > times[0];
    times[bulk - 1..].windows(2).find(is_silence).map_or(last, |x| x[0])
}

/// When a log begins, but for any stray early events.
fn first_time(times: &[f64]) -> f64 {
    times[times.len() / 100]
}

/// The shortest round horizon that holds enough students. It is a day at least, if the log is long
/// enough for that.
pub fn choose_horizon(events: &Ragged<LogEvent>, times: &[f64], scale: TimeScale) -> f64 {
    let end = times[times.len() - 1];
    let longest = (end - first_time(times)) / MIN_HORIZONS as f64;
    let mut round = match scale {
        TimeScale::Dates => DATED_HORIZONS.map(|days| (days * DAY).round()).to_vec(),
        TimeScale::Numbers => {
            let steps = times.windows(2).map(|x| x[1] - x[0]).filter(|&step| step > 0.0);
            let power = steps.reduce(f64::min).unwrap_or(1.0).log10().round() as i32;
            (power..power + 20).flat_map(|x| [1.0, 2.0, 5.0].map(|y| y * 10f64.powi(x))).collect()
        }
    };
    round.truncate(round.partition_point(|&horizon| horizon <= longest).max(1));
    let is_enough = |&&horizon: &&f64| {
        let ends = (0..MIN_HORIZONS).map(|back| end - back as f64 * horizon);
        let latest = ends.map(|end| Horizon { split: Split::Test, cut: end - horizon, end });
        (scale == TimeScale::Numbers || horizon >= DAY)
            && latest.map(|x| x.students(events)).sum::<usize>() >= MIN_HORIZONS * HORIZON_STUDENTS
    };
    *round.iter().find(is_enough).unwrap_or(&round[round.len() - 1])
}

/// The horizons of test, of validation and of training, the latest first. One that would hold no
/// choice ends at the last choice before it. `times` are those of the choices, in order. There is
/// no horizon of training if the log is too short.
pub fn horizons(events: &Ragged<LogEvent>, times: &[f64], now: f64, length: f64) -> Vec<Horizon> {
    let known = |time: f64| &times[..times.partition_point(|&other| other <= time)];
    let before = |split, end: f64, length: f64| {
        let last = *known(end).last()?;
        let end = if last > end - length { end } else { last };
        Some(Horizon { split, cut: (end - length).min(end.next_down()), end })
    };
    let test = before(Split::Test, now, length);
    let validation = test.and_then(|test| before(Split::Validation, test.cut, length));
    let mut all = Vec::from_iter(test.into_iter().chain(validation));
    let Some(past) = validation.map(|x| known(x.cut)).filter(|past| !past.is_empty()) else {
        return all;
    };
    // A short log trains on shorter stretches, so that they have some history before them.
    let span = all[1].cut - first_time(past);
    let length = if span > 0.0 { length.min(span / 2.0) } else { length };
    let mut students = 0;
    while let Some(next) = before(Split::Train, all[all.len() - 1].cut, length) {
        let is_early = (known(next.cut).len() as f64) < LEAST_KNOWN * past.len() as f64;
        let is_enough = students >= TRAINING_STUDENTS || all.len() == 2 + MAX_TRAINING_HORIZONS;
        if all.len() > 2 && (is_early || is_enough) {
            break;
        }
        students += next.students(events).min(HORIZON_SAMPLE);
        all.push(next);
    }
    all
}
