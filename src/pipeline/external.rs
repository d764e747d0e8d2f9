//! Measures a table of anyone's scores on a pipeline's cohort.

use super::inputs::{open_sources, table_paths};
use crate::error::{Result, bail};
use crate::evaluate::{MetricRow, evaluate_scores};
use crate::input::{FRAME, TablePath};
use crate::{monitor::Monitor, settings::Config};

/// The rows call the model `name`.
pub fn evaluate_table(
    config: &Config,
    scores: TablePath,
    name: &str,
    monitor: &Monitor,
) -> Result<Vec<MetricRow>> {
    let (mut paths, table) = (table_paths(config), scores.name.clone());
    paths.remove("features");
    let sources = open_sources(&paths, Some(scores))?;
    let metrics = evaluate_scores(name, &sources, &config.roles(), &config.evaluate, monitor)?;
    if metrics.is_empty() {
        let table = table.trim_start_matches(FRAME);
        bail!("{table}: no student has both a score and a list; check the ids");
    }
    Ok(metrics)
}
