//! The settings of one call.

use std::collections::BTreeMap;
use std::path::Path;

use arrow::array::RecordBatch;
use serde_json::Value as Json;
use toml::Table;

use crate::error::{Error, Result};
use crate::settings::{Config, config_of};
use crate::{input::Frames, serve::JsonObject};

/// A pipeline file's keys, and the data frames that their paths may name.
pub struct CallSettings {
    json: String,
    pub(super) frames: Frames,
}

impl CallSettings {
    /// Nothing is checked yet.
    pub fn new(json: String, frames: BTreeMap<String, Vec<RecordBatch>>) -> Self {
        Self { json, frames: Frames::new(frames) }
    }

    /// Sets these keys in `table`, beside the other keys of their sections. Null unsets.
    pub(super) fn applied_to(&self, mut table: Table) -> Result<Table> {
        let unreadable = |cause| Error::input(format!("the settings cannot be read: {cause}"));
        let set = |table: &mut Table, key: String, value: Json| {
            match value {
                Json::Null => table.remove(&key),
                value => {
                    let unfit =
                        |cause| Error::input(format!("`{key}` is no setting's value: {cause}"));
                    table.insert(key.clone(), serde_json::from_value(value).map_err(unfit)?)
                }
            };
            Ok::<_, Error>(())
        };
        for (name, value) in serde_json::from_str::<JsonObject>(&self.json).map_err(unreadable)? {
            let Json::Object(keys) = value else {
                set(&mut table, name, value)?;
                continue;
            };
            let only_unsets = !keys.is_empty() && keys.values().all(Json::is_null);
            let mut section = match table.remove(&name) {
                Some(toml::Value::Table(section)) => section,
                _ if only_unsets => continue,
                _ => Table::new(),
            };
            keys.into_iter().try_for_each(|(key, value)| set(&mut section, key, value))?;
            table.insert(name, section.into());
        }
        Ok(table)
    }

    /// With no check of one key against another.
    pub(super) fn unchecked(&self) -> Result<Config> {
        let mut config = config_of(self.applied_to(Table::new())?, &[]).map_err(Error::input)?;
        config.frames = self.frames.clone();
        config.anchor_given(Path::new("")).map_err(Error::input).map(|()| config)
    }

    pub(super) fn config(&self) -> Result<Config> {
        self.unchecked()?.checked().map_err(Error::input)
    }
}
