//! Where a setting says that a table or a run is.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Stored settings write a location in memory as a path that starts so.
const IN_MEMORY: &str = "frame:";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "PathBuf", into = "PathBuf")]
pub enum Location {
    #[default]
    Unset,
    /// A local path, or an S3 URL.
    Path(PathBuf),
    /// The name under which a program has given it.
    Memory(String),
}

impl Location {
    pub fn is_set(&self) -> bool {
        *self != Self::Unset
    }

    pub fn path(&self) -> Option<&Path> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }
}

impl From<PathBuf> for Location {
    fn from(path: PathBuf) -> Self {
        match path.to_str().and_then(|text| text.strip_prefix(IN_MEMORY)) {
            Some(name) => Self::Memory(name.to_owned()),
            None if path.as_os_str().is_empty() => Self::Unset,
            None => Self::Path(path),
        }
    }
}

impl From<Location> for PathBuf {
    fn from(location: Location) -> Self {
        match location {
            Location::Unset => Self::new(),
            Location::Path(path) => path,
            Location::Memory(name) => format!("{IN_MEMORY}{name}").into(),
        }
    }
}
