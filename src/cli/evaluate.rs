//! `evaluate` and `compare`: metrics that no run holds yet.

use std::path::Path;

use super::metrics::{by_model, differences};
use super::terminal::log_line;
use crate::error::{AtPath, Result, bail};
use crate::evaluate::MetricRow;
use crate::format::{comparison_columns, metric_columns};
use crate::monitor::{Monitor, on_threads};
use crate::run::{Pipeline, compare::compare_runs};
use crate::store::{Columns, read_batches, rename, write_table};
use crate::{api::evaluate_table, api::scores_name, connect::TablePath};

pub fn scores(pipeline: &Pipeline, scores: &Path, output: &Path, threads: usize) -> Result<String> {
    check_replaceable(output)?;
    let (setup, table) = (pipeline.setup()?, TablePath::new(scores, "check the path").open()?);
    let metrics = logged(|x| on_threads(threads, || evaluate_table(&setup, table, x)))?;
    replace(output, metric_columns(&scores_name(scores), &metrics))?;
    let is_headline = |row: &MetricRow| row.is_headline(setup.config.evaluate.headline());
    let tables = [by_model(&metrics, |_| true), differences(&metrics, is_headline)];
    let note = "The scores are measured on the log's last horizon, so they must be made from the events before it, as a run's `backtest/` is.\n\n";
    Ok(String::from(if setup.config.is_log() { note } else { "" })
        + &tables.map(|lines| lines.join("\n") + "\n").join("\n"))
}

pub fn runs(runs: [&Path; 2], output: Option<&Path>) -> Result<String> {
    output.map_or(Ok(()), check_replaceable)?;
    let metrics = logged(|monitor| compare_runs(runs, monitor))?;
    output.map_or(Ok(()), |output| replace(output, comparison_columns(&metrics)))?;
    let k = metrics.iter().filter_map(|metric| metric.measure.k).min_by_key(|k| k.abs_diff(10));
    let shown = |x: &MetricRow| x.slice.is_none() || x.measure.metric == "ndcg" && x.measure.k == k;
    let (first, second) = (runs[0].display(), runs[1].display());
    let table = differences(&metrics, shown).join("\n");
    Ok(format!("Each difference is {second} less {first}.\n\n{table}\n"))
}

fn logged<T>(work: impl FnOnce(&Monitor) -> T) -> T {
    let (outcome, warnings) = Monitor::new().with_warnings(work);
    warnings.iter().for_each(|warning| log_line(&format!("warning: {warning}")));
    outcome
}

/// Only an earlier table of metrics, outside any run, may be written over.
fn check_replaceable(output: &Path) -> Result<()> {
    let first = read_batches(output, &["slice_column"]).ok().and_then(|mut all| all.next()?.ok());
    let has_metrics = first.is_some_and(|batch| batch.has("slice_column"));
    let is_empty = output.metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
    if output.exists() && !is_empty && (!has_metrics || output.with_file_name("model").is_dir()) {
        bail!("{} exists and would be lost; choose another --output", output.display());
    }
    Ok(())
}

fn replace(output: &Path, columns: Columns) -> Result<()> {
    let draft = output.with_added_extension("tmp");
    write_table(&draft, columns).and_then(|()| rename(&draft, output).or_cannot("replace", output))
}
