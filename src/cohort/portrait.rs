//! A summary of the tables that names nobody, and how it moves from one run to the next.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Cohort, MISSING, Values, category_key};
use crate::error::first_few;

/// Numbers are described by every twentieth, without the two ends.
const PARTS: usize = 20;
const SAMPLE_ROWS: usize = 20_000;
/// A rarer value could be somebody's name.
const LEAST_HOLDERS: usize = 5;
const MOST_VALUES: usize = 2000;
const LARGE_ROW_CHANGE: f64 = 0.2;
const LARGE_NULL_CHANGE: f64 = 0.1;
const LARGE_SHIFT: f64 = 0.22;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Portrait {
    /// Of each table. For the preferences, the choices that count.
    pub rows: BTreeMap<String, usize>,
    /// By `table.column`.
    pub columns: BTreeMap<String, ColumnPortrait>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ColumnPortrait {
    pub null_share: f64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    quantiles: Vec<f64>,
    /// Of the common values, in lower case, among the rows that have one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    shares: BTreeMap<String, f64>,
}

/// Each pair of figures is the published run's, then this one's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Drift {
    pub since: String,
    pub rows: BTreeMap<String, [usize; 2]>,
    pub columns: BTreeMap<String, ColumnDrift>,
    /// In words, the changes that are large.
    pub large: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ColumnDrift {
    null_share: [f64; 2],
    new_categories: Vec<String>,
    /// From 0 to 1: the Kolmogorov distance for numbers, and the total variation for categories.
    shift: f64,
}

impl Portrait {
    pub fn of(cohort: &Cohort) -> Self {
        let mut portrait =
            Self { columns: cohort.portraits.iter().cloned().collect(), ..Self::default() };
        let rows =
            [cohort.students.rows.len(), cohort.colleges.rows.len(), cohort.lists.items().len()];
        portrait.rows.extend(
            ["students", "colleges", "preferences"].map(str::to_owned).into_iter().zip(rows),
        );
        let features =
            cohort.pair_columns.as_ref().map(|table| ("features", table.rows.items().len()));
        let eligibility = cohort.open.as_ref().map(|open| ("eligibility", open.items().len()));
        portrait
            .rows
            .extend(features.into_iter().chain(eligibility).map(|x| (x.0.to_owned(), x.1)));
        portrait
    }

    pub fn drift_since(&self, earlier: &Self, run_id: &str) -> Drift {
        let (mut rows, mut columns, mut large) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        for (table, &now) in &self.rows {
            let Some(&then) = earlier.rows.get(table) else { continue };
            if now.abs_diff(then) as f64 > LARGE_ROW_CHANGE * then as f64 {
                large.push(format!("{table} went from {then} rows to {now}"));
            }
            rows.insert(table.clone(), [then, now]);
        }
        for (name, now) in &self.columns {
            let Some(then) = earlier.columns.get(name) else {
                large.push(format!("`{name}` is a new feature"));
                continue;
            };
            let drift = now.drift_since(then);
            let [before, after] = drift.null_share.map(|share| 100.0 * share);
            if (now.null_share - then.null_share).abs() > LARGE_NULL_CHANGE {
                large.push(format!("`{name}` went from {before:.0}% missing to {after:.0}%"));
            } else if drift.shift > LARGE_SHIFT {
                let new = first_few(&drift.new_categories);
                let new = if new.is_empty() { new } else { format!("; new: {new}") };
                large.push(format!(
                    "{:.0}% of the values of `{name}` have shifted{new}",
                    100.0 * drift.shift
                ));
            }
            columns.insert(name.clone(), drift);
        }
        let gone = earlier.columns.keys().filter(|name| !self.columns.contains_key(*name));
        large.extend(gone.map(|name| format!("`{name}` is no longer a feature")));
        Drift { since: run_id.to_owned(), rows, columns, large }
    }
}

impl ColumnPortrait {
    pub(super) fn of(values: &Values, rows: &[u32]) -> Self {
        let rows = || rows.iter().map(|&row| row as usize);
        let present = rows().filter(|&row| !values.is_missing(row)).count();
        let mut portrait =
            Self { null_share: 1.0 - present as f64 / rows().len() as f64, ..Self::default() };
        match values {
            Values::Numbers(all) | Values::Dates(all) if present > 0 => {
                let numbers = rows().map(|row| all[row]).filter(|x| x.is_finite());
                let mut sample: Vec<_> = numbers.step_by(present.div_ceil(SAMPLE_ROWS)).collect();
                sample.sort_unstable_by(f64::total_cmp);
                portrait.quantiles =
                    (1..PARTS).map(|part| sample[part * sample.len() / PARTS]).collect();
            }
            Values::Categories { codes, names } => {
                let mut counts = vec![0; names.len()];
                rows()
                    .filter(|&row| codes[row] != MISSING)
                    .for_each(|row| counts[codes[row] as usize] += 1);
                let mut common: Vec<_> =
                    counts.into_iter().zip(names).filter(|x| x.0 >= LEAST_HOLDERS).collect();
                common.sort_unstable();
                for (count, name) in common.into_iter().rev().take(MOST_VALUES) {
                    *portrait.shares.entry(category_key(name)).or_default() +=
                        count as f64 / present as f64;
                }
            }
            _ => {}
        }
        portrait
    }

    fn drift_since(&self, then: &Self) -> ColumnDrift {
        let below = |x: &Self, cut: f64| {
            x.quantiles.partition_point(|&q| q <= cut) as f64 / (PARTS - 1) as f64
        };
        let cuts = self.quantiles.iter().chain(&then.quantiles);
        let kolmogorov =
            cuts.map(|&cut| (below(self, cut) - below(then, cut)).abs()).fold(0.0, f64::max);
        let gained = |a: &Self, b: &Self| -> f64 {
            a.shares
                .iter()
                .map(|(name, share)| (share - b.shares.get(name).unwrap_or(&0.0)).max(0.0))
                .sum()
        };
        ColumnDrift {
            null_share: [then.null_share, self.null_share],
            new_categories: self
                .shares
                .keys()
                .filter(|x| !then.shares.contains_key(*x))
                .cloned()
                .collect(),
            shift: kolmogorov.max(gained(self, then)).max(gained(then, self)),
        }
    }
}
