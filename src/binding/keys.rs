//! The settings of one call.

use std::collections::BTreeMap;
use std::path::Path;

use arrow::array::RecordBatch;

use crate::error::{Error, Result};
use crate::input::Frames;
use crate::settings::{Config, config_of};

/// A pipeline file's keys, and the data frames that their paths may name.
pub struct Keys {
    json: String,
    pub(super) frames: Frames,
}

impl Keys {
    /// Nothing is checked yet.
    pub fn new(json: String, frames: BTreeMap<String, Vec<RecordBatch>>) -> Self {
        Self { json, frames: Frames::new(frames) }
    }

    pub(super) fn table(&self) -> Result<toml::Table> {
        let table = serde_json::from_str(&self.json);
        table.map_err(|cause| Error::input(format!("the settings cannot be read: {cause}")))
    }

    /// With no check of one key against another.
    pub(super) fn unchecked(&self) -> Result<Config> {
        let mut config = config_of(self.table()?, &[]).map_err(Error::input)?;
        config.frames = self.frames.clone();
        config.anchor_given(Path::new("")).map_err(Error::input).map(|()| config)
    }

    pub(super) fn config(&self) -> Result<Config> {
        self.unchecked()?.checked().map_err(Error::input)
    }
}
