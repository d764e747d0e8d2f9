//! `init`: a commented pipeline file for three tables.

use std::path::PathBuf;

use toml::Value;

use crate::cohort::infer::Role::*;
use crate::cohort::infer::{InferredColumn, InferredSchema, Role, infer_schema};
use crate::error::{AtPath, Result};
use crate::{cohort::Choices, input::TablePath, store::is_url};

const GATE: &str = "
# Refuses to publish a model that is worse than the last, or a table that has shrunk.
[gate]\nmax_drop = 0.05\nmax_row_drop = 0.2\n";

/// The paths of the students, the colleges and the preferences.
pub fn pipeline_file(paths: [PathBuf; 3]) -> Result<String> {
    let [a, b, c] = paths.each_ref().map(|path| TablePath::new(path, "check the path").open());
    let InferredSchema { students, colleges, preferences, choices, same } =
        infer_schema([&a?, &b?, &c?])?;

    let mut file = "# Check each column's role, save this file, and give it to `matchrank run`.\noutput = \"out\"\n".to_owned();
    file += &single("period", &students, Role::Period);
    let tables = [("students", &students), ("colleges", &colleges), ("preferences", &preferences)];
    for ((section, columns), path) in tables.into_iter().zip(paths) {
        // Where the file will be saved is not known.
        let whole = if is_url(&path) { Ok(path.clone()) } else { std::path::absolute(&path) };
        let path = whole.or_cannot("find", &path)?;
        file += &format!("\n[{section}]\n{}", line("path", path.to_string_lossy().as_ref()));
        let is_side = section != "preferences";
        file += &if is_side { profiles(columns) } else { links(columns, choices.as_ref()) };
    }
    let split = single("column", &students, Role::Split);
    if !split.is_empty() {
        file += &format!("\n[split]\n{split}");
    }
    if !same.is_empty() {
        file += "\n[features]\n# These share their values, so their being equal is a feature.\n";
        file += &line("same", Vec::from_iter(same.into_iter().map(Vec::from)));
    }
    Ok(file + GATE)
}

fn line(key: &str, value: impl Into<Value>) -> String {
    format!("{key} = {}\n", value.into())
}

fn comment(column: &InferredColumn) -> String {
    let text = format!("{:?}: {}", column.role, column.reason);
    format!("# {}{}\n", text[..1].to_lowercase(), text[1..].replace(char::is_control, " "))
}

fn with<'a>(columns: &'a [InferredColumn], roles: &[Role]) -> Vec<&'a InferredColumn> {
    columns.iter().filter(|column| roles.contains(&column.role)).collect()
}

fn single(key: &str, columns: &[InferredColumn], role: Role) -> String {
    let entry = |x: &InferredColumn| format!("{key} = {}  {}", Value::from(&*x.name), comment(x));
    with(columns, &[role]).into_iter().map(entry).collect()
}

fn many(key: &str, columns: &[InferredColumn], roles: &[Role]) -> String {
    let entry = |x: &InferredColumn| format!("    {},  {}", Value::from(&*x.name), comment(x));
    format!("{key} = [\n{}]\n", String::from_iter(with(columns, roles).into_iter().map(entry)))
}

fn profiles(columns: &[InferredColumn]) -> String {
    let singles = [("id", Id), ("label", Label), ("capacity", Capacity)];
    let mut keys = singles.map(|(key, role)| single(key, columns, role)).concat();
    keys += "# A column that appears later is a warning, until it is added to `columns` or to `ignore`.\n";
    keys += &many("columns", columns, &[Number, Date, Vector, Category, Code, Latitude, Longitude]);
    if !with(columns, &[Ignored]).is_empty() {
        keys += &many("ignore", columns, &[Ignored]);
    }
    for (key, roles) in [("categorical", &[Code][..]), ("location", &[Latitude, Longitude])] {
        let named = roles.chunks(1).flat_map(|role| with(columns, role));
        let names: Vec<_> = named.map(|column| column.name.as_str()).collect();
        keys.extend((!names.is_empty()).then(|| line(key, names)));
    }
    keys
}

fn links(columns: &[InferredColumn], choices: Option<&Choices>) -> String {
    let singles = [("student", Student), ("college", College), ("rank", Rank), ("rank", Score)];
    let mut keys = singles.map(|(key, role)| single(key, columns, role)).concat();
    keys.extend(with(columns, &[Score]).iter().map(|_| line("high_first", true)));
    keys.extend(choices.map(|choices| match choices {
        Choices::One(name) => line("choices", name.as_str()),
        Choices::Many(names) => line("choices", names.clone()),
    }));
    let others = with(columns, &[Choice, Ignored]).into_iter();
    keys.extend(others.map(|x| format!("# {:?}  {}", x.name, comment(x))));
    keys
}
