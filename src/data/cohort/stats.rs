//! A summary of the tables that names nobody.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::input::{TermCounts, Values, category_key, cells_of, code_counts, text::TermKind};

/// A column of numbers is described by the quantiles that cut it into this many parts.
pub const QUANTILE_PARTS: usize = 20;
const SAMPLE_ROWS: usize = 20_000;
/// A value is recorded only if this many rows hold it, since a rarer one could be somebody's name.
const MIN_HOLDERS: usize = 5;
const MAX_VALUES: usize = 2000;
/// Only this many of a text's commonest words are recorded. Rarer ones come and go by chance.
const MAX_WORDS: usize = 200;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TableStats {
    /// Each table's length. The preferences' length is the number of choices that count.
    pub rows: BTreeMap<String, usize>,
    /// Each column's statistics, by `table.column`.
    pub columns: BTreeMap<String, ColumnStats>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ColumnStats {
    pub null_share: f64,
    pub quantiles: Vec<f64>,
    /// Each common value, in lower case, and its share of the rows that have one. A set or a text
    /// has each common term instead, with its share of all the terms.
    pub shares: BTreeMap<String, f64>,
}

impl ColumnStats {
    pub(super) fn of(values: &Values, members: &[u32]) -> Self {
        let rows = || members.iter().map(|&row| row as usize);
        let present = rows().filter(|&row| !values.is_missing(row)).count();
        let mut stats =
            Self { null_share: 1.0 - present as f64 / rows().len() as f64, ..Self::default() };
        match values {
            Values::Numbers(all) | Values::Dates(all) if present > 0 => {
                let numbers = rows().map(|row| all[row]).filter(|x| x.is_finite());
                let mut sample: Vec<_> = numbers.step_by(present.div_ceil(SAMPLE_ROWS)).collect();
                sample.sort_unstable_by(f64::total_cmp);
                let quantile = |part| sample[part * sample.len() / QUANTILE_PARTS];
                stats.quantiles = (1..QUANTILE_PARTS).map(quantile).collect();
            }
            Values::Categories { codes, names } => {
                let counts = code_counts(rows().map(|row| codes[row]), names);
                let mut common: Vec<_> =
                    counts.into_iter().zip(names).filter(|x| x.0 >= MIN_HOLDERS).collect();
                common.sort_unstable();
                for (count, name) in common.into_iter().rev().take(MAX_VALUES) {
                    *stats.shares.entry(category_key(name)).or_default() +=
                        count as f64 / present as f64;
                }
            }
            Values::Terms { kind, cells } => {
                let sample = members.iter().copied().step_by(members.len().div_ceil(SAMPLE_ROWS));
                let counts = TermCounts::of(*kind, &cells_of(cells, &Vec::from_iter(sample)));
                let most = if *kind == TermKind::Set { MAX_VALUES } else { MAX_WORDS };
                let (common, total) = (counts.common(MIN_HOLDERS), counts.total() as f64);
                let shares =
                    common.iter().map(|&(term, count)| (term.to_owned(), count as f64 / total));
                stats.shares = shares.take(most).collect();
            }
            _ => {}
        }
        stats
    }
}
