//! How well the order of scores agrees with students' lists.

mod backtest;
mod drivers;
mod effect;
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
mod ranking;
mod rating;
mod reader;
mod returning;
mod selection;
#[cfg(test)]
mod simulation;
mod sums;
mod validation;

pub use backtest::{HeldOutHorizons, choose_trend};
pub use drivers::{ChoiceDriver, DriverKind, choice_drivers};
pub use effect::profile_effect;
pub use evaluator::{BASELINES, Evaluator, Query, TREND, Totals};
pub use exposure::Exposure;
pub use external_scores::{evaluate_scores, keep_open};
pub use holdout::{ENOUGH_STUDENTS, Holdout};
pub use list_stats::{ListStats, Popularity};
pub use mean::{Estimate, Mean};
pub use metric_row::{CROSS_VALIDATION, MetricRow, OURS, PairedDifference, best_split};
pub use metrics::RankMetrics;
pub use options::{Convention, EvaluateOptions, Measure};
pub use ranking::Ranking;
pub use rating::Rating;
pub use reader::{
    Evaluation, MetricsReader, MetricsSink, MetricsSpec, SplitTotals, StudentMetrics, rated_share,
};
pub use returning::Returning;
pub use selection::{
    NEGLIGIBLE, choose_personal_params, choose_scale, loses_quality, narrowest, narrowest_of_best,
    rate_model, rate_widths, trails, widths,
};
pub use sums::MetricSums;
pub use validation::{ValidationScore, validate};
