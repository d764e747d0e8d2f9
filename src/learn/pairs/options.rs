//! The `[pairs]` section of the pipeline file.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

#[derive(Debug, Clone, Copy, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PairOptions {
    #[default(NonZeroU32::new(10).expect("above 0"))]
    pub levels: NonZeroU32,
    #[default(Unlisted::Implied)]
    pub unlisted: Unlisted,
}

/// How the pair table holds the colleges that a student did not list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[serde(expecting = "expected \"implied\", \"all\" or a number of colleges above 0")]
pub enum Unlisted {
    /// One row stands for all of them.
    Implied,
    /// Each has its own row.
    All,
    /// A sample of this many colleges have their own rows.
    #[serde(untagged)]
    Sample(NonZeroU32),
}
