//! One line of JSON that asks for recommendations.

use std::num::NonZeroUsize;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::{Error, Result, bail};

/// A parsed value takes up to a hundred times its text, so their number is limited.
const MAX_VALUES: usize = 200_000;

pub type JsonObject = Map<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub profile: Option<JsonObject>,
    pub student_id: Option<Value>,
    pub choices: Option<Vec<Value>>,
    pub top_k: Option<NonZeroUsize>,
    pub only: Option<Vec<Value>>,
    pub exclude: Option<Vec<Value>>,
    /// By college id.
    pub pairs: Option<std::collections::BTreeMap<String, JsonObject>>,
}

fn malformed(cause: serde_json::Error) -> Error {
    let cause = cause.to_string();
    Error::input(format!(
        r#"{cause:.300}; a line is {{"profile": {{...}}, "choices": [...]}} or {{"student_id": ...}}"#
    ))
}

/// The line's `id`, which even an error repeats, and what it asks.
pub fn parse(line: &[u8]) -> (Option<Value>, Result<Question>) {
    // Through a map, since serde would also fill the struct from an array.
    let object = |line: &[u8]| {
        if line.iter().filter(|byte| b",{[".contains(byte)).nth(MAX_VALUES).is_some() {
            bail!("the line holds more than {MAX_VALUES} values");
        }
        serde_json::from_slice::<JsonObject>(line).map_err(malformed)
    };
    match object(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)) {
        Ok(mut object) => (object.remove("id"), Question::deserialize(object).map_err(malformed)),
        Err(cause) => (None, Err(cause)),
    }
}

/// Spelled as a table's cell would be: 17, not 17.0.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or(f64::NAN).to_string(),
        other => other.to_string(),
    }
}
