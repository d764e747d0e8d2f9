//! How the tables have changed since the published run.

use std::collections::BTreeMap;

use crate::format::{ColumnDrift, ColumnStatsRecord, Drift, Manifest, TableStatsRecord};
use crate::{cohort::QUANTILE_PARTS, error::first_few};

const LARGE_ROW_CHANGE: f64 = 0.2;
const LARGE_NULL_CHANGE: f64 = 0.1;
const LARGE_SHIFT: f64 = 0.22;

pub fn drift_since(today: &TableStatsRecord, published: &Manifest) -> Drift {
    let (mut rows, mut columns, mut large) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    let earlier = &published.table_stats;
    for (table, &now) in &today.rows {
        let Some(&then) = earlier.rows.get(table) else { continue };
        if now.abs_diff(then) as f64 > LARGE_ROW_CHANGE * then as f64 {
            large.push(format!("{table} went from {then} rows to {now}"));
        }
        rows.insert(table.clone(), [then, now]);
    }
    for (name, now) in &today.columns {
        let Some(then) = earlier.columns.get(name) else {
            large.push(format!("`{name}` is a new feature"));
            continue;
        };
        let drift = column_drift(then, now);
        let [before, after, shift] =
            [then.null_share, now.null_share, drift.shift].map(|x| 100.0 * x);
        if (now.null_share - then.null_share).abs() > LARGE_NULL_CHANGE {
            large.push(format!("`{name}` went from {before:.0}% missing to {after:.0}%"));
        } else if drift.shift > LARGE_SHIFT {
            let new = first_few(&drift.new_categories);
            let new = if new.is_empty() { new } else { format!("; new: {new}") };
            large.push(format!("{shift:.0}% of the values of `{name}` have shifted{new}"));
        }
        columns.insert(name.clone(), drift);
    }
    let gone = earlier.columns.keys().filter(|name| !today.columns.contains_key(*name));
    large.extend(gone.map(|name| format!("`{name}` is no longer a feature")));
    Drift { since: published.run_id.clone(), rows, columns, large }
}

fn column_drift(then: &ColumnStatsRecord, now: &ColumnStatsRecord) -> ColumnDrift {
    let below = |column: &ColumnStatsRecord, cut: f64| {
        column.quantiles.partition_point(|&x| x <= cut) as f64 / (QUANTILE_PARTS - 1) as f64
    };
    let cuts = now.quantiles.iter().chain(&then.quantiles);
    let kolmogorov = cuts.map(|&x| (below(now, x) - below(then, x)).abs()).fold(0.0, f64::max);
    let gained = |a: &ColumnStatsRecord, b: &ColumnStatsRecord| -> f64 {
        a.shares.iter().map(|(name, x)| (x - b.shares.get(name).unwrap_or(&0.0)).max(0.0)).sum()
    };
    let new = now.shares.keys().filter(|name| !then.shares.contains_key(*name));
    ColumnDrift {
        null_share: [then.null_share, now.null_share],
        new_categories: new.cloned().collect(),
        shift: kolmogorov.max(gained(now, then)).max(gained(then, now)),
    }
}
