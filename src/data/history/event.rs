//! One row of a log, and what a student's several rows of one college come to.

use crate::index::CollegeIndex;

/// The level of an event that turns a college down.
pub const DECLINED: f32 = f32::NEG_INFINITY;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LogEvent {
    /// Microseconds since 1970, or the log's own number.
    pub time: f64,
    pub college: CollegeIndex,
    /// A higher level is preferred.
    pub level: f32,
}

impl LogEvent {
    pub fn is_choice(&self) -> bool {
        self.level != DECLINED
    }
}

/// The events up to and at `time`. A student's events are always in order of time.
pub fn until(events: &[LogEvent], time: f64) -> &[LogEvent] {
    &events[..events.partition_point(|event| event.time <= time)]
}

/// One event for each college, in the order of the colleges' last events. It has the time of the
/// last event. It is declined if the last event is, and otherwise has the highest level.
pub fn outcomes(events: &[LogEvent]) -> Vec<LogEvent> {
    let mut numbered = Vec::from_iter(events.iter().copied().enumerate());
    numbered.sort_unstable_by_key(|(at, event)| (event.college, *at));
    let merged = numbered.chunk_by(|a, b| a.1.college == b.1.college).map(|same| {
        let (at, last) = same[same.len() - 1];
        let highest = same.iter().map(|x| x.1.level).fold(DECLINED, f32::max);
        (at, LogEvent { level: if last.is_choice() { highest } else { DECLINED }, ..last })
    });
    let mut merged = Vec::from_iter(merged);
    merged.sort_unstable_by_key(|event| event.0);
    merged.into_iter().map(|event| event.1).collect()
}
