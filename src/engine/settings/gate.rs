//! The key `gate`, which is a section of limits, or `false`.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smart_default::SmartDefault;

/// The gate's limits. Unset, it guards a published run of the same settings; `false` ends that.
#[derive(Debug, Clone, Copy, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GateOptions {
    #[default = 0.05]
    pub max_drop: f64,
    #[default = 0.2]
    pub max_row_drop: f64,
}

#[derive(Debug, Clone, Copy)]
pub enum GateSetting {
    Off,
    On(GateOptions),
}

impl Serialize for GateSetting {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Off => serializer.serialize_bool(false),
            Self::On(options) => options.serialize(serializer),
        }
    }
}

// An untagged enum would do, but its errors do not say which key of the section is at fault.
impl<'de> Deserialize<'de> for GateSetting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SettingVisitor)
    }
}

struct SettingVisitor;

impl<'de> Visitor<'de> for SettingVisitor {
    type Value = GateSetting;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("false, or a section [gate]")
    }

    fn visit_bool<E: de::Error>(self, is_on: bool) -> Result<GateSetting, E> {
        Ok(if is_on { GateSetting::On(GateOptions::default()) } else { GateSetting::Off })
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<GateSetting, A::Error> {
        GateOptions::deserialize(MapAccessDeserializer::new(keys)).map(GateSetting::On)
    }
}

impl JsonSchema for GateSetting {
    fn schema_name() -> Cow<'static, str> {
        "GateSetting".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = GateOptions::json_schema(generator);
        schema.insert("type".to_owned(), ["object", "boolean"].into());
        schema
    }
}
