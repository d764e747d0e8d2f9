//! Metrics as aligned text.

use crate::evaluate::{Measure, MetricRow, PairedDifference};

/// The rows of the held-out splits, or of the training students if nobody is held out.
fn held_out(metrics: &[MetricRow]) -> impl Iterator<Item = &MetricRow> {
    let any = metrics.iter().any(|x| x.split != "train" && x.paired.is_some());
    metrics.iter().filter(move |metric| (metric.split != "train") == any)
}

/// Aligns the first `texts` columns to the left, and the others to the right.
fn aligned(rows: &[Vec<String>], texts: usize) -> Vec<String> {
    let width =
        |at: usize| rows.iter().filter_map(|row| row.get(at)).map(|x| x.chars().count()).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(at, (cell, &width))| {
            let cell = cell.replace(char::is_control, " ");
            if at < texts { format!("{cell:width$}") } else { format!("{cell:>width$}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// A row for each split and `shown` measure, and a column for each model.
pub fn by_model(metrics: &[MetricRow], shown: impl Fn(&Measure) -> bool) -> Vec<String> {
    let mut rows = vec![vec![String::new(); 2]];
    for metric in held_out(metrics).filter(|x| x.slice.is_none() && shown(&x.measure)) {
        let name = vec![metric.split.clone(), metric.measure.to_string()];
        let column = rows[0].iter().position(|model| *model == metric.model).unwrap_or_else(|| {
            rows[0].push(metric.model.clone());
            rows[0].len() - 1
        });
        let row = rows.iter().position(|row| row[..2] == name).unwrap_or_else(|| {
            rows.push(name);
            rows.len() - 1
        });
        rows[row].resize(column, String::new());
        rows[row].push(format!("{:.4}", metric.estimate.value));
    }
    if rows.len() > 1 { aligned(&rows, 2) } else { Vec::new() }
}

/// A row for each `shown` paired difference.
pub fn differences(metrics: &[MetricRow], shown: impl Fn(&MetricRow) -> bool) -> Vec<String> {
    let header = "split,slice,metric,baseline,students,baseline's,difference,95% interval,p,";
    let mut rows = vec![header.split(',').map(str::to_owned).collect()];
    for metric in held_out(metrics).filter(|&metric| shown(metric)) {
        let Some(PairedDifference { difference, p_value, .. }) = &metric.paired else { continue };
        let verdict = match (difference.value > 0.0) != (metric.measure.metric == "log_loss") {
            _ if p_value.is_none_or(|p| p >= 0.05) => "",
            true => "better",
            false => "worse",
        };
        let interval = difference.interval.map(|(low, high)| format!("{low:+.4} to {high:+.4}"));
        let p = p_value.map(|p| if p < 0.001 { "<0.001".to_owned() } else { format!("{p:.3}") });
        rows.push(vec![
            metric.split.clone(),
            metric.slice.as_ref().map_or("everyone".to_owned(), |slice| slice.join(": ")),
            metric.measure.to_string(),
            metric.model.clone(),
            difference.students.to_string(),
            format!("{:.4}", metric.estimate.value),
            format!("{:+.4}", difference.value),
            interval.unwrap_or_default(),
            p.unwrap_or_default(),
            verdict.to_owned(),
        ]);
    }
    aligned(&rows, 4)
}
