//! When the gate is on.

use std::path::PathBuf;

use serde_json::Value;

use crate::settings::{Config, GateOptions, GateSetting};
use crate::{cohort::TableKeys, format::Identity};

/// The keys that may differ between two runs of "the same settings", as may every path. They say
/// where a table is, or what is reported, or they change a result only by chance. Other rules for
/// the seats, or other scenarios, ask another question, and often of another cohort.
const NEUTRAL_KEYS: [&str; 20] = [
    "seed",
    "students.sheet",
    "students.version",
    "colleges.sheet",
    "colleges.version",
    "preferences.sheet",
    "preferences.version",
    "preferences.as_of",
    "train.warm_start",
    "train.refit",
    "score.top_k",
    "score.matrix",
    "score.completions",
    "evaluate",
    "demand",
    "assign.seed",
    "simulate.seed",
    "simulate.draws",
    "mutual",
    "report",
];

#[derive(Clone, Copy)]
pub struct GateRule {
    pub options: GateOptions,
    /// Whether the pipeline file has a `[gate]` section. The run must then also keep up with
    /// popularity, and a published run that cannot be compared with is a reason to refuse.
    pub is_explicit: bool,
}

impl GateRule {
    /// The rule in force, or `None` if the gate is off. `published` is the run to be replaced.
    pub fn of(config: &Config, published: Option<&Config>) -> Option<Self> {
        match config.gate {
            Some(GateSetting::Off) => None,
            Some(GateSetting::On(options)) => Some(Self { options, is_explicit: true }),
            None => published
                .filter(|published| are_same(config, published))
                .map(|_| Self { options: GateOptions::default(), is_explicit: false }),
        }
    }
}

fn are_same(today: &Config, published: &Config) -> bool {
    // "auto" tries every loss, so it must do as well as whichever the published run had.
    let loss = today.train.is_auto().then_some("train.loss");
    let [today, published] = [today, published].map(|config| {
        let mut keys = serde_json::to_value(Identity::of(config)).expect("keys are text");
        NEUTRAL_KEYS.into_iter().chain(loss).for_each(|key| remove(&mut keys, key));
        // A stored model needs no preferences, and leaving them out is a change of settings.
        (keys, config.preferences.path.is_set())
    });
    today == published
}

/// Whether a run names other priorities for the same preferences. That is another policy, whose
/// table may have any length. A name that differs only in its digits is the next night's export.
pub(super) fn tries_other_priorities(today: &Config, published: &Config) -> bool {
    let is_digit = |x: char| x.is_ascii_digit();
    let priorities = |config: &Config| {
        let keys = &config.priorities()?.0;
        let path = PathBuf::from(keys.path.clone()).to_string_lossy().replace(is_digit, "");
        let path = PathBuf::from(path).into();
        Some(TableKeys { path, version: None, ..keys.clone() })
    };
    priorities(today) != priorities(published)
        && today.preferences.path == published.preferences.path
}

fn remove(keys: &mut Value, key: &str) {
    let (section, name) = match key.split_once('.') {
        Some((section, name)) => (&mut keys[section], name),
        None => (keys, key),
    };
    section.as_object_mut().into_iter().for_each(|section| _ = section.remove(name));
}
