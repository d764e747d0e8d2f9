//! From the text of a pipeline file, and its overrides, to settings.

use std::sync::LazyLock;

use schemars::Schema;
use toml::{Table, Value};

use super::{config::Config, schema::json_schema};
use crate::error::{Result, nearest};

/// Each override is a dotted key and a TOML value or bare string. The result is not checked yet.
pub fn parse_config(text: &str, overrides: &[(String, String)]) -> Result<Config, String> {
    config_of(parse_keys(text)?, overrides)
}

/// The keys of a pipeline file, unchecked.
pub fn parse_keys(text: &str) -> Result<Table, String> {
    text.parse().map_err(|cause: toml::de::Error| {
        // This is what comes of adding a key to a table that so far was a path alone.
        let is_beside_path = ["cannot extend value of type string", "duplicate key"].iter().any(|x| cause.message().contains(x));
        let advice = r#"if a table needs further keys, put its path among them, as in `priorities = { path = "…", sheet = "…" }`"#;
        format!("{cause}{}", if is_beside_path { advice } else { "" })
    })
}

/// The same for a pipeline file that is parsed already.
pub fn config_of(mut table: Table, overrides: &[(String, String)]) -> Result<Config, String> {
    check_keys(&table)?;
    overrides.iter().try_for_each(|(key, text)| apply(&mut table, key.trim(), text.trim()))?;
    typed(table)
}

fn typed(table: Table) -> Result<Config, String> {
    serde_path_to_error::deserialize(Value::Table(table))
        .map_err(|error| format!("`{}`: {}", error.path(), error.inner().message()))
}

/// A TOML value if the key takes it as one, else a bare string: `output=2024` is a folder.
fn apply(table: &mut Table, key: &str, text: &str) -> Result<(), String> {
    let with = |mut table: Table, value: Value| {
        match key.split_once('.') {
            None => drop(table.insert(key.to_owned(), value)),
            Some((section, name)) => {
                let section = table.entry(section).or_insert(Table::new().into());
                if !section.is_table() {
                    *section = Table::new().into();
                }
                let section = section.as_table_mut().expect("made a table above");
                let Some((name, inner)) = name.split_once('.') else {
                    section.insert(name.to_owned(), value);
                    return table;
                };
                // A key of a table that a setting names, which until now may have been a path alone.
                let mut keys = match section.remove(name) {
                    Some(Value::Table(keys)) => keys,
                    path => Table::from_iter(path.map(|path| ("path".to_owned(), path))),
                };
                keys.insert(inner.to_owned(), value);
                section.insert(name.to_owned(), keys.into());
            }
        }
        table
    };
    let bare = Value::String(text.to_owned());
    let parsed = text.parse::<Value>().ok().filter(|value| !value.is_datetime());
    let parsed = parsed.unwrap_or(bare.clone());
    let in_override = |problem| format!("override {key}={text}: {problem}");
    check_keys(&with(Table::new(), parsed.clone())).map_err(in_override)?;
    let is_plain = !parsed.is_array() && !parsed.is_table();
    let value = match typed(with(Table::new(), parsed.clone())) {
        Ok(_) => parsed,
        Err(_) if is_plain && typed(with(Table::new(), bare.clone())).is_ok() => bare,
        Err(problem) => return Err(in_override(problem)),
    };
    *table = with(std::mem::take(table), value);
    Ok(())
}

/// Refuses an unknown key, naming the nearest known one from any section.
fn check_keys(table: &Table) -> Result<(), String> {
    static SCHEMA: LazyLock<Schema> = LazyLock::new(json_schema);
    let (sections, mut known) = (&SCHEMA.as_value()["properties"], Vec::new());
    for (name, section) in sections.as_object().into_iter().flatten() {
        let keys = section["properties"].as_object().into_iter().flatten();
        known.extend(keys.map(|(key, _)| format!("{name}.{key}")));
        known.push(name.clone());
    }
    for (name, value) in table {
        let is_section = sections[name]["properties"].is_object();
        if is_section && !value.is_table() && name != "gate" {
            return Err(format!("`{name}` is a section; write its keys under [{name}]"));
        }
        let inner = value.as_table().into_iter().flatten().filter(|_| is_section);
        for key in [name.clone()].into_iter().chain(inner.map(|(key, _)| format!("{name}.{key}"))) {
            if !known.contains(&key) {
                let last = |key: &str| key.rsplit('.').next().unwrap_or_default().to_lowercase();
                let all = known.iter().map(String::as_str);
                let misplaced = all.clone().filter(|known| last(known) == last(&key));
                let near = nearest(&key, misplaced).or_else(|| nearest(&key, all));
                let near = near.unwrap_or_default();
                return Err(format!("unknown key `{key}`; the nearest known one is `{near}`"));
            }
        }
    }
    Ok(())
}
