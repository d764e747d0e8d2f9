//! How a setting names a further table: by a path alone, or with keys that say how it is read.

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::reading::{Choices, CollegeKey, Mark, PreferenceRoles, Repeats, UnknownIds};
use crate::input::{Location, Selection};

/// The keys of `[preferences]`, for another table. `student` and `college` always name the columns
/// of the students' ids and of the colleges'.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TableKeys {
    pub path: Location,
    pub sheet: Option<String>,
    pub version: Option<u64>,
    pub header: Option<Vec<String>>,
    pub student: Option<String>,
    pub college: Option<String>,
    pub rank: Option<String>,
    pub high_first: Option<bool>,
    pub least: Option<f64>,
    pub not_chosen: Option<Vec<Mark>>,
    pub ranked: Option<bool>,
    pub choices: Option<Choices>,
    pub options: Option<String>,
    pub by: Option<CollegeKey>,
    pub repeats: Option<Repeats>,
    pub unknown_ids: Option<UnknownIds>,
}

impl TableKeys {
    /// The names of the keys that are set.
    pub fn given(&self) -> Vec<String> {
        let keys = serde_json::to_value(self).expect("plain data");
        let keys = keys.as_object().into_iter().flatten();
        keys.filter(|key| !key.1.is_null()).map(|key| key.0.clone()).collect()
    }

    pub fn selection(&self) -> Selection {
        let Self { sheet, version, header, .. } = self.clone();
        Selection { sheet, version, header, ..Selection::default() }
    }

    /// These keys with their defaults. The names of the id columns, and what becomes of unknown
    /// ids, are those of `preferences` unless they are set.
    pub fn with_defaults(&self, preferences: &PreferenceRoles) -> PreferenceRoles {
        let (keys, defaults) = (self.clone(), PreferenceRoles::default());
        PreferenceRoles {
            student: keys.student.unwrap_or(preferences.student.clone()),
            college: keys.college.unwrap_or(preferences.college.clone()),
            unknown_ids: keys.unknown_ids.unwrap_or(preferences.unknown_ids),
            rank: keys.rank.unwrap_or(defaults.rank.clone()),
            ranked: keys.ranked.unwrap_or(defaults.ranked),
            repeats: keys.repeats.unwrap_or(defaults.repeats),
            high_first: keys.high_first,
            least: keys.least,
            not_chosen: keys.not_chosen,
            choices: keys.choices,
            options: keys.options,
            by: keys.by,
            ..defaults
        }
    }
}

/// The value of a setting that names a table. It is stored as a bare path when no other key is set.
#[derive(Debug, Clone, Default, derive_more::Deref)]
pub struct NamedTable(pub TableKeys);

impl From<Location> for NamedTable {
    fn from(path: Location) -> Self {
        Self(TableKeys { path, ..TableKeys::default() })
    }
}

impl Serialize for NamedTable {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match Self::from(self.path.clone()).0 == self.0 {
            true => self.path.serialize(serializer),
            false => self.0.serialize(serializer),
        }
    }
}

// An untagged enum would do the same, but its errors would not say which key is at fault.
impl<'de> Deserialize<'de> for NamedTable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PathOrKeys)
    }
}

struct PathOrKeys;

impl<'de> Visitor<'de> for PathOrKeys {
    type Value = NamedTable;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a path, or a section with a `path`")
    }

    fn visit_str<E>(self, path: &str) -> Result<NamedTable, E> {
        Ok(Location::from(PathBuf::from(path)).into())
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<NamedTable, A::Error> {
        TableKeys::deserialize(MapAccessDeserializer::new(keys)).map(NamedTable)
    }
}

impl JsonSchema for NamedTable {
    fn schema_name() -> Cow<'static, str> {
        "NamedTable".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "string"}, generator.subschema_for::<TableKeys>()]})
    }
}
