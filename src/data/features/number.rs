//! A column of numbers or dates: one standardised feature, and a bin that lets its effect bend.

use serde::{Deserialize, Serialize};

use crate::kernels::NO_FEATURE;

/// The share at each end that is clipped, so that a few wild values do not flatten the rest.
const CLIPPED_SHARE: f64 = 0.005;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NumberRule {
    pub is_date: bool,
    pub low: f64,
    pub high: f64,
    pub mean: f64,
    pub scale: f64,
    /// The lowest value of every bin but the first.
    pub edges: Vec<f64>,
    /// Whether a missing value is a feature.
    pub missing: bool,
}

impl NumberRule {
    /// Fits the rule. The error is why the column is of no use.
    pub fn fit(mut values: Vec<f64>, is_date: bool, bins: usize) -> Result<Self, &'static str> {
        let all = values.len();
        values.retain(|value| value.is_finite());
        values.sort_unstable_by(f64::total_cmp);
        let missing = values.len() < all;
        let (&least, &most) = values.first().zip(values.last()).ok_or("it is always missing")?;
        if least == most && !missing {
            return Err("it is constant");
        }
        let clipped = (values.len() as f64 * CLIPPED_SHARE) as usize;
        let (mut low, mut high) = (values[clipped], values[values.len() - 1 - clipped]);
        if low == high {
            (low, high) = (least, most);
        }
        let edges = edges(&values, bins);
        let mut rule = Self { is_date, low, high, mean: 0.0, scale: 1.0, edges, missing };
        let count = values.len() as f64;
        let mean = values.iter().map(|&x| rule.unit(x)).sum::<f64>() / count;
        let squares = values.iter().map(|&x| (rule.unit(x) - mean).powi(2));
        // The floor keeps a rare value from becoming a huge feature.
        rule.scale = 2.0 * (squares.sum::<f64>() / count).sqrt().max(0.1);
        rule.mean = mean;
        Ok(rule)
    }

    /// Maps the clipped range to [0, 1]. Halving first keeps the widest range finite.
    fn unit(&self, value: f64) -> f64 {
        let above = value.max(self.low).min(self.high) / 2.0 - self.low / 2.0;
        above / (self.high / 2.0 - self.low / 2.0).max(f64::MIN_POSITIVE)
    }

    /// The value as a feature. Two standard deviations make 1, which puts a number on a par with a
    /// category.
    pub fn standardised(&self, value: f64) -> f32 {
        let standardised = (self.unit(value) - self.mean) / self.scale;
        if value.is_finite() { standardised as f32 } else { 0.0 }
    }

    pub fn bins(&self) -> usize {
        self.edges.len() + usize::from(!self.edges.is_empty())
    }

    pub fn hot_width(&self) -> usize {
        self.bins() + usize::from(self.missing)
    }

    pub fn code(&self, value: f64) -> u32 {
        match value.is_finite() {
            true if self.bins() > 0 => self.edges.partition_point(|&edge| edge <= value) as u32,
            false if self.missing => self.bins() as u32,
            _ => NO_FEATURE,
        }
    }

    pub fn hot_names(&self, column: &str) -> Vec<String> {
        let spell =
            |&edge: &f64| match chrono::DateTime::from_timestamp_millis((edge * 864e5) as i64) {
                Some(time) if self.is_date && edge.fract() == 0.0 => time.date_naive().to_string(),
                Some(time) if self.is_date => time.naive_utc().to_string(),
                _ => edge.to_string(),
            };
        let edges: Vec<_> = self.edges.iter().map(spell).collect();
        let first = edges.first().map(|edge| format!("{column} < {edge}"));
        let middle = edges.windows(2).map(|e| format!("{} <= {column} < {}", e[0], e[1]));
        let last = edges.last().map(|edge| format!("{column} >= {edge}"));
        let missing = self.missing.then(|| format!("{column} (missing)"));
        first.into_iter().chain(middle).chain(last).chain(missing).collect()
    }
}

/// Bins of about equal counts. Each takes its share of what is left, so that one very common
/// value does not use up the bins.
fn edges(sorted: &[f64], bins: usize) -> Vec<f64> {
    let runs: Vec<_> = sorted.chunk_by(|a, b| a == b).collect();
    let (mut edges, mut left, mut filled) = (Vec::new(), sorted.len(), 0);
    for run in &runs {
        let share = left.div_ceil(bins - edges.len());
        if filled > 0 && edges.len() + 1 < bins && filled + run.len().div_ceil(2) > share {
            edges.push(run[0]);
            left -= std::mem::take(&mut filled);
        }
        filled += run.len();
    }
    edges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_hold_equal_counts_around_a_common_value() {
        let even: Vec<_> = (0..12).map(f64::from).collect();
        assert_eq!(edges(&even, 3), [4.0, 8.0]);
        let heaped = [vec![19.0; 90], vec![20.0, 21.0, 22.0, 23.0]].concat();
        assert_eq!(edges(&heaped, 3), [20.0, 22.0]);
    }

    #[test]
    fn the_widest_numbers_stay_finite() {
        let rule = NumberRule::fit(vec![f64::MIN, 0.0, f64::MAX, f64::NAN], false, 4).unwrap();
        for value in [f64::MIN, 1.0, f64::MAX, f64::INFINITY, f64::NAN] {
            assert!(rule.standardised(value).abs() < 1.0);
        }
        assert_eq!(rule.code(f64::INFINITY), rule.code(f64::NAN));
    }
}
