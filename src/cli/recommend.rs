//! `recommend`: a line of JSON in, a line of JSON out.

use std::collections::BTreeSet;
use std::io::{self, BufRead, Read};
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::terminal::{log_line, print_result};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::{features::Profile, model::Model};

const MAX_LINE_LENGTH: u64 = 16 << 20;
/// A parsed value takes up to a hundred times its text, so their number is limited too.
const MAX_VALUES: usize = 200_000;
/// An error may quote the line, and is cut to this many characters.
const MAX_ERROR_LENGTH: usize = 1000;
/// So many of the profiles' columns are checked, each once.
const MAX_CHECKED: usize = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    profile: Option<Map<String, Value>>,
    choices: Option<Vec<Value>>,
}

pub fn serve(run: &Path, top_k: usize) -> Result<()> {
    let model = Model::load(run)?;
    let (mut input, mut line) = (io::stdin().lock(), Vec::new());
    let mut checked = BTreeSet::new();
    let failed =
        |cause| Error::new(ErrorKind::Machine, format!("cannot read standard input: {cause}"));
    loop {
        line.clear();
        let length = input.by_ref().take(MAX_LINE_LENGTH).read_until(b'\n', &mut line);
        let reply = match length.map_err(failed)? {
            0 => return Ok(()),
            length if length as u64 == MAX_LINE_LENGTH && !line.ends_with(b"\n") => {
                input.skip_until(b'\n').map_err(failed)?;
                Err(Error::input(format!("the line is longer than {MAX_LINE_LENGTH} bytes")))
            }
            _ => answer(&model, &line, top_k, &mut checked),
        };
        let reply = reply.unwrap_or_else(|error| {
            json!({"error": format!("{:.MAX_ERROR_LENGTH$}", error.to_string())}).to_string()
        });
        if !print_result(format!("{reply}\n").as_bytes())? {
            return Ok(());
        }
    }
}

/// `seen` holds the profile columns that have been checked.
fn answer(model: &Model, line: &[u8], k: usize, seen: &mut BTreeSet<String>) -> Result<String> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    if line.iter().filter(|byte| b",{[".contains(byte)).nth(MAX_VALUES).is_some() {
        bail!("the line holds more than {MAX_VALUES} values");
    }
    // Through a map, since serde would also fill the struct from an array.
    let request = serde_json::from_slice::<Map<_, _>>(line).and_then(Request::deserialize);
    let request = request.map_err(|cause| {
        let cause = cause.to_string();
        Error::input(format!(r#"{cause:.200}; a line is {{"profile": {{...}}, "choices": [...]}}"#))
    })?;
    let mut profile = Profile::new();
    for (column, value) in request.profile.iter().flatten().filter(|x| !x.1.is_null()) {
        let shown = format!("{column:.100}");
        let is_new = seen.len() < MAX_CHECKED && seen.insert(shown.clone());
        if is_new && !model.encoders().uses_student_column(column) {
            log_line(&format!("warning: the model does not use the profile's {shown:?}"));
        }
        profile = profile.with(column, text(value));
    }
    let profile = profile.with_choices(request.choices.iter().flatten().map(text));
    let entries = model.recommend(&profile, k)?.into_iter().map(|college| {
        // A number is written from its own digits, which no float rounds.
        let id = match model.colleges.ids.is_numeric() {
            true => college.college_id,
            false => Value::from(college.college_id).to_string(),
        };
        format!(r#"{{"college_id":{id},"score":{:?}}}"#, college.score)
    });
    Ok(format!(r#"{{"recommendations":[{}]}}"#, entries.collect::<Vec<_>>().join(",")))
}

/// Spelled as a table's cell would be: 17, not 17.0.
fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or(f64::NAN).to_string(),
        other => other.to_string(),
    }
}
