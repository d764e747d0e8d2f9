//! One line of JSON that asks for recommendations.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use crate::error::{Error, Result, bail};
use crate::features::{EventDetails, NamedCells, Profile};
use crate::input::{folded, text::ColumnSpellings};

/// A parsed value takes up to a hundred times its text, so their number is limited.
const MAX_VALUES: usize = 200_000;

pub(super) type JsonObject = Map<String, Value>;

/// A request for recommendations. Every key is optional.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    /// A student's columns. With `student_id`, they replace the stored ones.
    pub profile: Option<JsonObject>,
    /// A student of the run.
    pub student_id: Option<Value>,
    /// The ids of the colleges chosen so far, best first. For a log, the events since the run, oldest
    /// first: ids, or objects of `college_id`, `time` and `kind`.
    pub choices: Option<Vec<Value>>,
    /// How many recommendations to give.
    pub top_k: Option<NonZeroUsize>,
    /// The ids to choose from.
    pub only: Option<Vec<Value>>,
    /// The ids to leave out.
    pub exclude: Option<Vec<Value>>,
    /// The student's rows of `features.table`, by college id.
    pub pairs: Option<BTreeMap<String, JsonObject>>,
    /// Asks for the best students for this college. The service needs its token for that.
    pub college_id: Option<Value>,
    /// Asks for the colleges that are most like this one.
    pub similar_to: Option<Value>,
    /// Rows that add, replace or withdraw colleges, for this and later requests. The service needs its
    /// token for that.
    pub colleges: Option<Vec<JsonObject>>,
    /// Anything. The answer repeats it.
    pub id: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenEvent {
    college_id: Value,
    time: Option<Value>,
    kind: Option<Value>,
}

impl Question {
    pub fn parse(line: &str) -> Result<Self> {
        serde_json::from_str(line)
            .map_err(|x| Error::input(format!("the student cannot be read: {x}")))
    }

    /// Whether the line says anything of a student.
    pub(super) fn has_student(&self) -> bool {
        self.profile.is_some()
            || self.student_id.is_some()
            || self.choices.is_some()
            || self.pairs.is_some()
    }

    /// The student that the line describes. Colleges that are not `known` are passed over.
    pub fn student(
        &self,
        spellings: &ColumnSpellings,
        mut known: impl FnMut(&Value) -> bool,
    ) -> Result<Profile> {
        let pairs = self.pairs.as_ref().map(|rows| {
            let rows = rows.iter().filter(|row| known(&row.0.as_str().into()));
            rows.map(|(id, row)| (id.clone(), cells(row, &ColumnSpellings::new()))).collect()
        });
        let (mut choices, mut details) = (Vec::new(), Vec::new());
        for choice in self.choices.iter().flatten() {
            let event = match choice {
                Value::Object(_) => GivenEvent::deserialize(choice).map_err(|cause| {
                    Error::input(format!(
                        r#"a choice is an id, or {{"college_id", "time", "kind"}}: {:.300}"#,
                        cause.to_string()
                    ))
                })?,
                id => GivenEvent { college_id: id.clone(), time: None, kind: None },
            };
            if known(&event.college_id) {
                choices.push(text(&event.college_id));
                details.push(EventDetails {
                    time: event.time.as_ref().map(text),
                    kind: event.kind.as_ref().map(text),
                });
            }
        }
        Ok(Profile {
            cells: self.profile.as_ref().map(|x| cells(x, spellings)).unwrap_or_default(),
            only: self
                .only
                .as_ref()
                .map(|all| all.iter().filter(|id| known(id)).map(text).collect()),
            choices,
            details,
            pairs,
        })
    }
}

fn malformed(cause: serde_json::Error) -> Error {
    let cause = cause.to_string();
    Error::input(format!(
        r#"{cause:.300}; a line is {{"profile": {{...}}, "choices": [...]}} or {{"student_id": ...}}"#
    ))
}

/// The line's `id`, which even an error repeats, and what it asks.
pub fn parse(line: &[u8]) -> (Option<Box<RawValue>>, Result<Question>) {
    // The line is read as a map first, since serde would also fill the struct from an array.
    let object = |line: &[u8]| {
        if line.iter().filter(|byte| matches!(byte, b',' | b'{' | b'[')).nth(MAX_VALUES).is_some() {
            bail!("the line holds more than {MAX_VALUES} values");
        }
        serde_json::from_slice::<JsonObject>(line).map_err(malformed)
    };
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    // The id is repeated as it was written, since a float would round a long number.
    let id = || serde_json::from_slice::<BTreeMap<String, Box<RawValue>>>(line).ok()?.remove("id");
    match object(line) {
        Ok(object) => {
            (object.get("id").and_then(|_| id()), Question::deserialize(object).map_err(malformed))
        }
        Err(cause) => (None, Err(cause)),
    }
}

/// The cells of a profile or of a row, in which null is an empty value.
pub(super) fn cells(columns: &JsonObject, spellings: &ColumnSpellings) -> NamedCells {
    let mut cells = NamedCells::default();
    for (column, value) in columns {
        // A number in JSON has one spelling, so only text is read as the table's was.
        let plain = value.as_str().and_then(|x| spellings.get(&folded(column))?.plain(x.trim()));
        let cell = if value.is_null() { String::new() } else { text(value) };
        cells.set(column, plain.unwrap_or(cell));
    }
    cells
}

/// A value as text, spelled as a table's cell would be: 17, not 17.0.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or(f64::NAN).to_string(),
        other => other.to_string(),
    }
}
