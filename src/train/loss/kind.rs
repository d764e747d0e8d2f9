//! The losses that can be chosen.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What training minimises. `docs/model.md` defines each.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Loss {
    /// The cross-entropy of every pair of colleges.
    #[default]
    Ranknet,
    /// The same, with each pair weighted by its effect on NDCG.
    Lambdarank,
    /// The likelihood of drawing each choice from those that are left.
    PlackettLuce,
}

impl Loss {
    pub(crate) const ALL: [Self; 3] = [Self::Ranknet, Self::Lambdarank, Self::PlackettLuce];

    pub(crate) fn name(self) -> &'static str {
        ["ranknet", "lambdarank", "plackett-luce"][self as usize]
    }
}
