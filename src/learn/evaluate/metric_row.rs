//! The results of an evaluation.

use serde::{Deserialize, Serialize};

use super::{mean::Estimate, options::Measure};

/// The `model` of a run's own metrics.
pub const OURS: &str = "matchrank";
/// The `split` of metrics from folds.
pub const CROSS_VALIDATION: &str = "cross_validation";

/// One model's value of one measure on one group of students.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MetricRow {
    pub model: String,
    pub split: String,
    /// A column and its value; none for everyone.
    pub slice: Option<[String; 2]>,
    pub measure: Measure,
    pub estimate: Estimate,
    /// A baseline's difference from the evaluated model.
    pub paired: Option<PairedDifference>,
}

/// By how much the evaluated model's value is higher, student by student.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PairedDifference {
    pub model: String,
    pub difference: Estimate,
    pub p_value: Option<f64>,
}

impl MetricRow {
    /// Whether it is everyone's NDCG@k.
    pub fn is_headline(&self, k: u32) -> bool {
        self.slice.is_none() && self.measure.metric == "ndcg" && self.measure.k == Some(k)
    }
}

/// The split that a summary rests on: the one that had the least say in the model.
pub fn best_split(rows: &[MetricRow]) -> Option<&'static str> {
    let mut splits = ["test", CROSS_VALIDATION, "validation", "train"].into_iter();
    splits.find(|&split| rows.iter().any(|row| row.split == split && row.paired.is_some()))
}
