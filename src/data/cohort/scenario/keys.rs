//! A scenario, as the pipeline file gives it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    pub priority_by: Option<Vec<String>>,
}
