//! A row of metrics, for a program to read.

use crate::evaluate::{Estimate, Measure, MetricRow};

/// One model's value of one metric on one group of students: a row of a run's `metrics.parquet`.
///
/// ```
/// use matchrank::{Dataset, Settings};
///
/// let fit = matchrank::fit(&Dataset::synthetic(1000, 20, 0), &Settings::new())?;
/// let ndcg = |model: &str| {
///     let mut all = fit.metrics.iter().filter(|x| x.model == model && x.slice.is_none());
///     all.find(|x| x.split == "test" && x.metric == "ndcg" && x.k == Some(10)).unwrap().value
/// };
/// assert!(ndcg("matchrank") > ndcg("popularity"));
/// # Ok::<(), matchrank::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Metric {
    /// `matchrank`, or a baseline: `popularity`, `chance`, `nearest` or `trend`.
    pub model: String,
    /// `train`, `validation`, `test` or `cross_validation`.
    pub split: String,
    /// A student column and its value; `None` for everyone.
    pub slice: Option<(String, String)>,
    /// The metric's name, such as `ndcg` or `map`. `docs/evaluation.md` defines each.
    pub metric: String,
    /// The cutoff, if the metric has one.
    pub k: Option<u32>,
    /// The mean over the students.
    pub value: f64,
    /// The mean's 95% interval, if it has one.
    pub interval: Option<(f64, f64)>,
    /// The number of students in the mean.
    pub students: u64,
}

impl Metric {
    pub(super) fn of(MetricRow { model, split, slice, measure, estimate, .. }: MetricRow) -> Self {
        let (Measure { metric, k }, Estimate { value, interval, students }) = (measure, estimate);
        Self { model, split, slice: slice.map(Into::into), metric, k, value, interval, students }
    }
}
