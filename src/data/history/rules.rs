//! How a model reads a log, and the times at which its run cut the log.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{event::DECLINED, time::TimeScale};
use crate::input::{category_key, plain_spelling};
use crate::{error::first_few, index::PeriodIndex};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LogRules {
    pub scale: TimeScale,
    pub horizon: f64,
    /// The time from which each period is predicted. The first is the time of the run itself.
    pub cuts: Vec<f64>,
    /// `preferences.levels`, which is empty if the events have no kinds.
    pub levels: BTreeMap<String, f64>,
    /// Whether a college that a student has chosen or declined stays open to them.
    pub keeps_seen: bool,
    /// If the weights come from an earlier run, the time up to which they have learned from the log.
    pub learned_until: Option<f64>,
}

impl LogRules {
    /// Whether a period is predicted from a time up to which the weights may have learned, so that
    /// it can measure them.
    pub fn can_measure(&self, period: PeriodIndex) -> bool {
        self.learned_until.is_none_or(|time| time <= self.cuts[period])
    }

    /// The level of a kind of event, however it is spelled.
    pub fn level_of(&self, kind: &str) -> Option<f32> {
        let key = |text: &str| category_key(plain_spelling(text));
        let alike = || self.levels.iter().find(|known| key(known.0) == key(kind));
        let level = *self.levels.get(kind).or_else(|| Some(alike()?.1))?;
        Some(if level == 0.0 { DECLINED } else { level as f32 })
    }

    /// The kinds that have a level, for a message.
    pub fn known_kinds(&self) -> String {
        first_few(self.levels.keys().map(|kind| format!("`{kind:.40}`")))
    }

    /// What a sentence calls an event of this level at `college`, as in "application to 104".
    pub fn describe(&self, level: f32, college: &str) -> String {
        let mut kinds = self.levels.keys().filter(|kind| self.level_of(kind) == Some(level));
        let kind = kinds.next().filter(|_| kinds.next().is_none());
        let kind = kind.filter(|kind| kind.contains(char::is_alphabetic));
        match kind.map(|kind| kind.to_lowercase()) {
            _ if level == DECLINED => format!("refusal of {college}"),
            Some(kind) if kind.starts_with("appl") => format!("application to {college}"),
            Some(kind) => format!("{kind} of {college}"),
            None => format!("choice of {college}"),
        }
    }
}
