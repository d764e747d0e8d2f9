//! The keys of `[preferences]`, which say how a table of pairs is read.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use crate::input::Location;

#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PreferenceRoles {
    pub path: Location,
    pub sheet: Option<String>,
    pub version: Option<u64>,
    pub header: Option<Vec<String>>,
    #[default = "student_id"]
    pub student: String,
    #[default = "college_id"]
    pub college: String,
    #[default = "rank"]
    pub rank: String,
    /// Whether `rank` is a score, of which the highest is the best.
    pub high_first: Option<bool>,
    /// Set for one row a student; `college` and `rank` are then not read.
    pub choices: Option<Choices>,
    pub unknown_ids: UnknownIds,
    /// Set for one row a student and one column a college, which the `*` in its name stands for.
    pub options: Option<String>,
    pub by: Option<CollegeKey>,
    /// Whether the choices have an order. If not, each list is one tie.
    #[default = true]
    pub ranked: bool,
    /// Ranks that mean "not on the list". An empty array says that every value is a rank.
    pub not_chosen: Option<Vec<Mark>>,
    /// The least score that is a choice. It needs `high_first`.
    pub least: Option<f64>,
    pub repeats: Repeats,
    /// A column of dates, times or rising numbers. It makes the table a log of events.
    pub time: Option<String>,
    /// The column that says what kind of event each row of a log is.
    pub kind: Option<String>,
    /// The level of each kind. A higher level is preferred, and 0 is declined.
    pub levels: Option<BTreeMap<String, f64>>,
    /// Later events are not read. By default, it is the time of the last event.
    pub as_of: Option<Mark>,
}

impl PreferenceRoles {
    /// Whether the table has a row for each choice.
    pub fn is_long(&self) -> bool {
        self.options.is_none() && self.choices.is_none()
    }

    /// Whether a key says that there is a column of ranks, or how to read it.
    pub fn names_a_rank(&self) -> bool {
        self.rank != Self::default().rank || self.high_first.is_some() || self.not_chosen.is_some()
    }

    pub fn is_high_first(&self) -> bool {
        self.high_first == Some(true)
    }

    pub fn is_by_label(&self) -> bool {
        self.by == Some(CollegeKey::Label)
    }

    pub fn marks(&self) -> &[Mark] {
        self.not_chosen.as_deref().unwrap_or_default()
    }

    /// The columns by which the table names colleges.
    pub(super) fn college_columns(&self) -> Vec<String> {
        match (&self.options, &self.choices) {
            (Some(name), _) | (_, Some(Choices::One(name))) => vec![name.clone()],
            (_, Some(Choices::Many(names))) => names.clone(),
            (None, None) => vec![self.college.clone()],
        }
    }
}

/// How choices name a college.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CollegeKey {
    Id,
    Label,
}

/// What becomes of a student's several rows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Repeats {
    #[default]
    Refuse,
    Last,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number or a text")]
pub enum Mark {
    Number(f64),
    Text(String),
}

impl Mark {
    pub fn text(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text.clone(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a column's name, a glob, or an array of names")]
pub enum Choices {
    /// A column of lists, or a glob.
    One(String),
    Many(Vec<String>),
}

/// What becomes of a row that names a student or a college with no profile.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum UnknownIds {
    #[default]
    Refuse,
    Drop,
}
