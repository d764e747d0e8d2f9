//! A scenario, as the pipeline file gives it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cohort::seat_rules::{
    Blank, Fallback, Lottery, Mechanism, PriorityEntry, Reserve, SeatRules, Unranked,
};
use crate::cohort::table_keys::NamedTable;

/// The name of the scenario that changes nothing.
pub const BASELINE: &str = "baseline";

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a college's id, as a whole number or in quotes")]
pub enum CollegeName {
    Number(i64),
    Text(String),
}

impl CollegeName {
    pub(super) fn text(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text.clone(),
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ScenarioKeys {
    pub name: String,
    /// The ids of the colleges to close.
    pub close: Vec<CollegeName>,
    /// Seats by college id.
    pub capacity: BTreeMap<String, i64>,
    /// Rows that replace a college's profile, or open a new college.
    pub colleges: Option<NamedTable>,
    /// Another cohort, in place of the students.
    pub students: Option<NamedTable>,
    /// The colleges' priorities: a table, or a run with the sides swapped.
    pub priorities: Option<NamedTable>,
    pub priority_by: Option<Vec<PriorityEntry>>,
    // A ledger knows a run by a digest of its settings, so these keys are stored only if they are set.
    /// Seats to add, by college id. A negative number takes seats away.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub add_seats: BTreeMap<String, i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unranked: Option<Unranked>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blank: Option<Blank>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lottery: Option<Lottery>,
    /// As in [assign]; "" is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<String>,
    /// As in [assign]; "" is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guarantee: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mechanism: Option<Mechanism>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub swaps: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Fallback>,
    /// The reserves, in place of all those of [assign].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserve: Option<Vec<Reserve>>,
}

impl ScenarioKeys {
    /// The `baseline`'s rules, as this scenario changes them.
    pub fn rules(&self, baseline: &SeatRules) -> SeatRules {
        let (keys, usual) = (self.clone(), baseline.clone());
        // A table of its own takes the place of the baseline's table, or else of all its keys.
        let is_table_alone = match &keys.priority_by {
            Some(entries) => entries.is_empty(),
            None => !usual.has_table(),
        };
        let column = |own: Option<String>, usual| own.or(usual).filter(|name| !name.is_empty());
        SeatRules {
            priority_by: match keys.priorities.is_some() && is_table_alone {
                true => vec![PriorityEntry::table()],
                false => keys.priority_by.unwrap_or(usual.priority_by),
            },
            unranked: keys.unranked.unwrap_or(usual.unranked),
            blank: keys.blank.or(usual.blank),
            lottery: keys.lottery.unwrap_or(usual.lottery),
            family: column(keys.family, usual.family),
            guarantee: column(keys.guarantee, usual.guarantee),
            mechanism: keys.mechanism.unwrap_or(usual.mechanism),
            swaps: keys.swaps.unwrap_or(usual.swaps),
            fallback: keys.fallback.unwrap_or(usual.fallback),
            reserve: keys.reserve.unwrap_or(usual.reserve),
        }
    }
}
