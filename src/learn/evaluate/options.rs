//! The `[evaluate]` section of the pipeline file: what is measured, and by whose conventions.

use std::fmt;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use crate::error::{Result, bail};

/// The limit on slices times cutoffs, each of which gives up to 84 rows of metrics. The most slices
/// that can be asked for fit at two cutoffs.
const MAX_SLICE_CUTOFFS: usize = 210_000;
/// The metrics that have a cutoff, in the order of
/// [`RankMetrics::at`](super::metrics::RankMetrics::at).
pub(super) const AT_CUTOFF: [&str; 7] =
    ["ndcg", "map", "recall", "precision", "hit_rate", "mrr", "first_choice"];
/// What goes before the name of a metric of list completion.
pub const COMPLETION: &str = "completion_";
const OF_PAIRS: [&str; 2] = ["pair_accuracy", "log_loss"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Convention {
    #[default]
    Matchrank,
    /// Average precision is divided by all that is listed, and ties are broken by id.
    TrecEval,
    /// The gain is 2^level − 1.
    Boosters,
}

#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EvaluateOptions {
    /// The values of k at which rankings are measured. Checking the settings sorts them.
    #[default(vec![5, 10])]
    pub cutoffs: Vec<u32>,
    #[default(NonZeroU32::new(10).expect("above 0"))]
    pub levels: NonZeroU32,
    pub convention: Convention,
    pub slices: Vec<String>,
    pub folds: Option<u32>,
}

impl EvaluateOptions {
    /// The measures of each student's ranking, in the order of a student's values.
    pub fn measures(&self, prefix: &str) -> Vec<Measure> {
        let at_cutoffs = self.cutoffs.iter().flat_map(|&k| AT_CUTOFF.map(|name| (name, Some(k))));
        let all = at_cutoffs.chain(OF_PAIRS.map(|name| (name, None)));
        all.map(|(name, k)| Measure::new(&format!("{prefix}{name}"), k)).collect()
    }

    /// The measures of the shared model, and then those of completions.
    pub fn student_measures(&self) -> Vec<Measure> {
        [self.measures(""), self.measures(COMPLETION)].concat()
    }

    /// Fails if the metrics of so many slices would be too many to hold.
    pub fn check_size(&self, slices: usize) -> Result<()> {
        let cutoffs = self.cutoffs.len();
        if slices * cutoffs > MAX_SLICE_CUTOFFS {
            bail!(
                "{slices} slices at {cutoffs} cutoffs each are past the limit of {MAX_SLICE_CUTOFFS} \
                 in all; shorten `evaluate.slices` or `evaluate.cutoffs`"
            );
        }
        Ok(())
    }

    /// The cutoff that summaries show first: 10, or the nearest to it.
    pub fn headline(&self) -> u32 {
        self.cutoffs.iter().copied().min_by_key(|k| k.abs_diff(10)).expect("checked")
    }
}

/// A metric, and its cutoff if it has one.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Measure {
    pub metric: String,
    pub k: Option<u32>,
}

impl Measure {
    pub fn new(metric: &str, k: Option<u32>) -> Self {
        Self { metric: metric.to_owned(), k }
    }

    /// Whether it lies between 0 and 1.
    pub(super) fn is_share(&self) -> bool {
        self.metric != "log_loss"
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cutoff = self.k.map(|k| format!("@{k}"));
        formatter.pad(&format!("{}{}", self.metric, cutoff.unwrap_or_default()))
    }
}
