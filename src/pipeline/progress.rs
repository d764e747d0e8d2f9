//! The stages, and what they tell whoever is watching.

use serde::{Deserialize, Serialize};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Ingest,
    Pairs,
    Train,
    Factorize,
    Score,
    Evaluate,
    Refit,
    Demand,
    Assign,
    Report,
    Publish,
}

impl std::fmt::Display for Stage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

pub enum Event<'a> {
    Started(Stage),
    /// One more of the stage's `total` units of work is done.
    Advanced {
        total: usize,
    },
    /// A line worth keeping in a log.
    Note(&'a str),
    Warning(&'a str),
    Finished(&'a super::manifest::StageRecord),
}

pub type Watcher<'a> = &'a (dyn Fn(Event) + Sync);
