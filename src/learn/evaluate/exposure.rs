//! How widely a cohort's recommendations spread over the colleges.

use serde::{Deserialize, Serialize};

use super::{mean::Estimate, metric_row::MetricRow, options::Measure};
use crate::index::CollegeIndex;

/// How often each college is ranked between one cutoff and the cutoff before.
#[derive(Default, Serialize, Deserialize)]
pub struct Exposure {
    counts: Vec<Vec<u64>>,
    students: u64,
}

impl Exposure {
    pub fn new(cutoffs: usize, colleges: usize) -> Self {
        Self { counts: vec![vec![0; colleges]; cutoffs], students: 0 }
    }

    pub fn add(&mut self, cutoffs: &[u32], best: &[(CollegeIndex, f32)]) {
        self.students += 1;
        let mut from = 0;
        for (counts, &k) in self.counts.iter_mut().zip(cutoffs) {
            let to = best.len().min(k as usize);
            best[from..to].iter().for_each(|&(college, _)| counts[college] += 1);
            from = to;
        }
    }

    pub fn merge(&mut self, other: Self) {
        if self.counts.is_empty() {
            *self = other;
            return;
        }
        self.students += other.students;
        let counts = self.counts.iter_mut().flatten();
        counts.zip(other.counts.into_iter().flatten()).for_each(|(sum, count)| *sum += count);
    }

    /// Coverage is the share of colleges in anyone's top k. With the n counts xᵢ in rising order,
    /// Gini = Σ (2i − n − 1) xᵢ / (n Σ xᵢ).
    pub fn rows(self, split: &str, model: &str, cutoffs: &[u32]) -> Vec<MetricRow> {
        let (mut metrics, mut totals) = (Vec::new(), Vec::new());
        for (counts, &k) in self.counts.iter().zip(cutoffs) {
            totals.resize(counts.len(), 0);
            totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
            let mut sorted = totals.clone();
            sorted.sort_unstable();
            let (n, all) = (sorted.len() as f64, sorted.iter().sum::<u64>() as f64);
            let tilt: f64 =
                (1..).zip(&sorted).map(|(i, &x)| (2.0 * f64::from(i) - n - 1.0) * x as f64).sum();
            let covered = sorted.iter().filter(|&&count| count > 0).count() as f64;
            let values = [("coverage", covered / n), ("gini", tilt / (n * all))];
            metrics.extend(values.into_iter().filter(|_| all > 0.0).map(|(metric, value)| {
                MetricRow {
                    model: model.to_owned(),
                    split: split.to_owned(),
                    slice: None,
                    measure: Measure::new(metric, Some(k)),
                    estimate: Estimate { value, interval: None, students: self.students },
                    paired: None,
                }
            }));
        }
        metrics
    }
}
