//! Turns the text of a pipeline file, and its overrides, into settings.

use std::sync::LazyLock;

use schemars::Schema;
use serde_json::Value as Json;
use toml::{Table, Value};

use super::{config::Config, schema::json_schema};
use crate::error::{Result, nearest};

/// What to do about a Windows path in double quotes.
pub(super) const BACKSLASHES: &str =
    r"a backslash in double quotes starts an escape; put a path in single quotes, as in 'C:\data'";

/// The keys of a pipeline file, unchecked.
pub fn parse_keys(text: &str) -> Result<Table, String> {
    text.parse().map_err(|cause: toml::de::Error| {
        // TOML gives these errors when a key is added to a table that was only a path.
        let is_beside_path = ["cannot extend value of type string", "duplicate key"].iter().any(|x| cause.message().contains(x));
        if cause.message().contains("escape") || cause.message().contains("unicode") {
            return format!("{cause}{BACKSLASHES}");
        }
        let advice = r#"if a table needs further keys, put its path among them, as in `priorities = { path = "…", sheet = "…" }`"#;
        format!("{cause}{}", if is_beside_path { advice } else { "" })
    })
}

/// The settings that a file's keys give. One key is not yet checked against another.
pub fn config_of(table: Table) -> Result<Config, String> {
    check_keys(&table).and_then(|()| typed(table))
}

/// The keys of a pipeline file that would give `config`.
pub fn keys_of(config: &Config) -> Table {
    Table::try_from(config).expect("settings are made of TOML's values")
}

fn typed(mut table: Table) -> Result<Config, String> {
    // TOML has dates of its own, which serde would take for a section.
    let as_of = table.get_mut("preferences").and_then(|section| section.get_mut("as_of"));
    if let Some(value) = as_of
        && let Value::Datetime(time) = *value
    {
        *value = time.to_string().into();
    }
    let levels = table.get("preferences").and_then(|section| section.get("levels")?.as_table());
    if let Some((kind, _)) = levels.into_iter().flatten().find(|level| level.1.is_str()) {
        return Err(format!(
            "`preferences.levels` gives `{kind:.40}` no number; give it a level, where a higher one \
             is preferred and 0 is declined"
        ));
    }
    serde_path_to_error::deserialize(Value::Table(table))
        .map_err(|error| format!("`{}`: {}", error.path(), error.inner().message()))
}

/// Sets a dotted key, of which a part may end in a position, as in `simulate.scenario[0].close`.
/// `None` unsets it.
fn set_key(table: &mut Table, key: &str, value: Option<Value>) -> Result<(), String> {
    let Some((first, rest)) = key.split_once('.') else {
        table.remove(key);
        table.extend(value.map(|value| (key.to_owned(), value)));
        return Ok(());
    };
    let inner = match first.strip_suffix(']').and_then(|x| x.split_once('[')) {
        Some((name, at)) => {
            let item = at.parse::<usize>().ok().and_then(|at| table.get_mut(name)?.get_mut(at));
            item.ok_or_else(|| format!("there is no `{first}`; set `{name}` first"))?
        }
        None if value.is_none() && !table.contains_key(first) => return Ok(()),
        None => table.entry(first).or_insert(Table::new().into()),
    };
    if !inner.is_table() {
        // A table that a setting names may have been a path alone until now.
        let path = inner.is_str().then(|| ("path".to_owned(), inner.clone()));
        *inner = Table::from_iter(path).into();
    }
    set_key(inner.as_table_mut().expect("made a table above"), rest, value)
}

/// Sets a key to a TOML value if it takes the text as one, and else to a bare string: `output=2024`
/// is a folder.
pub fn set_text(table: &mut Table, key: &str, text: &str) -> Result<(), String> {
    check_keys(table)?;
    let in_override = |problem| format!("override {key}={text}: {problem}");
    let alone = |value: &Value| {
        // A key with a position can be set only in the array that it indexes.
        let mut keys = if key.contains('[') { table.clone() } else { Table::new() };
        set_key(&mut keys, key, Some(value.clone())).map(|()| keys).map_err(in_override)
    };
    let bare = Value::String(text.to_owned());
    let parsed = text.parse::<Value>().ok().filter(|value| !value.is_datetime());
    let parsed = parsed.unwrap_or(bare.clone());
    check_keys(&alone(&parsed)?).map_err(in_override)?;
    let is_plain = !parsed.is_array() && !parsed.is_table();
    let value = match typed(alone(&parsed)?) {
        Ok(_) => parsed,
        Err(_) if is_plain && typed(alone(&bare)?).is_ok() => bare,
        Err(problem) => return Err(in_override(problem)),
    };
    set_key(table, key, Some(value))
}

/// Sets a key from JSON, such as a Python dict. An object replaces single keys of a section, and
/// null unsets a key or a section.
pub fn set_json(table: &mut Table, key: &str, value: &Json) -> Result<(), String> {
    match value {
        Json::Object(keys) if !key.contains('.') => {
            if keys.is_empty() && !table.get(key).is_some_and(Value::is_table) {
                table.insert(key.to_owned(), Table::new().into());
            }
            keys.iter().try_for_each(|(name, x)| set_json(table, &format!("{key}.{name}"), x))
        }
        Json::Null => set_key(table, key, None),
        _ => {
            let value = serde_json::from_value(without_nulls(value));
            let value = value.map_err(|cause| format!("`{key}` is no setting's value: {cause}"))?;
            set_key(table, key, Some(value))
        }
    }
}

/// Drops the null fields within a value, since TOML has no null.
fn without_nulls(value: &Json) -> Json {
    match value {
        Json::Object(keys) => {
            let given = keys.iter().filter(|key| !key.1.is_null());
            given.map(|(name, value)| (name.clone(), without_nulls(value))).collect()
        }
        Json::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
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
