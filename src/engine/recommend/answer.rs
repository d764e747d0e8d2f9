//! The JSON that answers a request.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::{RawValue, Value, to_raw_value};

use crate::input::IdIndex;

/// A college for a student, or a student for a college.
#[derive(Serialize, JsonSchema)]
pub struct Recommended {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub college_id: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub student_id: Option<Box<RawValue>>,
    /// Higher is better. Scores are comparable only within one answer.
    pub score: f32,
    /// The chance of a yes, if the run has learned it. In mutual ranking, it is that of a yes from both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chance: Option<f32>,
}

/// The answer to a request. It has either `recommendations` or `error`.
#[derive(Default, Serialize, JsonSchema)]
pub struct Answer {
    /// What is wrong. The request has then changed nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The best, in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recommendations: Option<Vec<Recommended>>,
    /// The ids in the request that the run does not know.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Value>,
    /// The run that answered. It is null for a model that was saved by itself.
    pub run_id: Option<String>,
    /// The request's `id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub id: Option<Box<RawValue>>,
}

/// One of `ids` as JSON. A number is written from its own digits, which no float rounds.
pub(super) fn json_id(ids: &IdIndex, at: usize) -> Option<Box<RawValue>> {
    let id = &ids.texts[at];
    if ids.is_numeric() { RawValue::from_string(id.clone()) } else { to_raw_value(id) }.ok()
}
