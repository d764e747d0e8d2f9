//! How well the order of scores agrees with students' lists.

mod dimensions;
mod evaluator;
mod exposure;
mod external_scores;
mod holdout;
mod list_stats;
mod mean;
mod metric_row;
mod metrics;
mod odds;
mod options;
mod paired;
mod personal_params;
mod ranking;
mod reader;
#[cfg(test)]
mod simulation;
mod splits;
mod sums;
mod temperature;
mod validation;

pub use dimensions::{narrowest, rate_widths};
pub use evaluator::{BASELINES, Evaluator, Totals};
pub use external_scores::evaluate_scores;
pub use holdout::Holdout;
pub use list_stats::{ListStats, Popularity};
pub use mean::Estimate;
pub use metric_row::{CROSS_VALIDATION, MetricRow, OURS, PairedDifference, best_split};
pub use options::{EvaluateOptions, Measure};
pub use paired::Comparison;
pub use personal_params::choose_personal_params;
pub use reader::{MetricsReader, MetricsSink, MetricsSpec, StudentMetrics};
pub use splits::{Evaluation, SplitTotals};
pub use temperature::choose_inverse_temperature;
pub use validation::{ValidationScore, validate, validate_earlier};
