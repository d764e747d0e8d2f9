//! Means of several models' metrics over the same students, for everyone and by slice.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::metric_row::{MetricRow, PairedDifference};
use super::{mean::Mean, options::Measure};
use crate::cohort::{MIN_SLICE, OTHER_SLICE, pooled};

#[derive(Default, Serialize, Deserialize)]
struct GroupSums {
    students: usize,
    /// A mean for each value of a student.
    means: Vec<Mean>,
    /// The first model's value less each later model's.
    differences: Vec<Mean>,
}

impl GroupSums {
    fn add(&mut self, values: &[f64], measures: usize) {
        self.students += 1;
        self.means.resize(values.len(), Mean::default());
        self.differences.resize(values.len() - measures, Mean::default());
        self.means.iter_mut().zip(values).for_each(|(mean, &value)| mean.add(value));
        let (ours, others) = values.split_at(measures);
        for (means, theirs) in self.differences.chunks_mut(measures).zip(others.chunks(measures)) {
            means.iter_mut().zip(ours).zip(theirs).for_each(|((mean, a), b)| mean.add(a - b));
        }
    }

    fn merge(&mut self, other: Self) {
        self.students += other.students;
        let sums = [(&mut self.means, other.means), (&mut self.differences, other.differences)];
        for (ours, theirs) in sums {
            ours.resize(ours.len().max(theirs.len()), Mean::default());
            ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours += theirs);
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct MetricSums {
    everyone: GroupSums,
    /// Each slice's sums, by column and then by value.
    slices: BTreeMap<String, BTreeMap<String, GroupSums>>,
}

impl MetricSums {
    /// `values` holds `measures` values for each model in turn, NaN where there is none.
    /// `slices` are the student's column names and values.
    pub fn add<'a>(
        &mut self,
        values: &[f64],
        measures: usize,
        slices: impl Iterator<Item = (&'a str, &'a str)>,
    ) {
        self.everyone.add(values, measures);
        for (column, value) in slices {
            match self.slices.get_mut(column).and_then(|groups| groups.get_mut(value)) {
                Some(group) => group.add(values, measures),
                None => self.slice(column.to_owned(), value.to_owned()).add(values, measures),
            }
        }
    }

    fn slice(&mut self, column: String, value: String) -> &mut GroupSums {
        self.slices.entry(column).or_default().entry(value).or_default()
    }

    pub fn merge(&mut self, other: Self) {
        self.everyone.merge(other.everyone);
        for (column, groups) in other.slices {
            groups.into_iter().for_each(|(value, x)| self.slice(column.clone(), value).merge(x));
        }
    }

    pub fn rows(self, split: &str, models: &[String], measures: &[Measure]) -> Vec<MetricRow> {
        let slices = self.slices.into_iter().flat_map(|(column, groups)| {
            merged(groups).into_iter().map(move |(value, x)| (Some([column.clone(), value]), x))
        });
        let mut metrics = Vec::new();
        for (slice, group) in [(None, self.everyone)].into_iter().chain(slices) {
            let least = if slice.is_some() { MIN_SLICE as u64 } else { 1 };
            for (at, mean) in group.means.iter().enumerate().filter(|x| x.1.count >= least) {
                let measure = measures[at % measures.len()].clone();
                let difference = at.checked_sub(measures.len()).map(|at| group.differences[at]);
                let estimate =
                    if measure.is_share() { Mean::estimate_of_share } else { Mean::estimate };
                metrics.push(MetricRow {
                    model: models[at / measures.len()].clone(),
                    split: split.to_owned(),
                    slice: slice.clone(),
                    estimate: estimate(mean),
                    measure,
                    paired: difference.filter(|x| x.count >= least).map(|x| PairedDifference {
                        model: models[0].clone(),
                        difference: x.estimate(),
                        p_value: x.p_value(),
                    }),
                });
            }
        }
        metrics
    }
}

/// One column's slices, with the small ones pooled. A single slice says nothing, and is left out.
fn merged(mut groups: BTreeMap<String, GroupSums>) -> Vec<(String, GroupSums)> {
    let small = pooled(groups.iter().map(|(name, group)| (name.as_str(), group.students)));
    let mut pool = GroupSums::default();
    for name in Vec::from_iter(small.into_iter().map(str::to_owned)) {
        pool.merge(groups.remove(&name).expect("one of the groups"));
    }
    let mut slices = Vec::from_iter(groups);
    slices.sort_by(|a, b| first_number(&a.0).total_cmp(&first_number(&b.0)).then(a.0.cmp(&b.0)));
    slices.extend((pool.students > 0).then(|| (OTHER_SLICE.to_owned(), pool)));
    if slices.len() > 1 { slices } else { Vec::new() }
}

/// Puts 2 before 10, and a range by its start.
fn first_number(value: &str) -> f64 {
    let word = value.trim_start_matches(">= ").split(' ').next().unwrap_or_default();
    word.parse().unwrap_or(if word == "<" { f64::NEG_INFINITY } else { f64::INFINITY })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(sizes: &[(&str, usize)]) -> Vec<String> {
        let mut groups = MetricSums::default();
        for &(value, size) in sizes {
            (0..size).for_each(|_| groups.add(&[0.5], 1, [("column", value)].into_iter()));
        }
        let metrics = groups.rows("test", &["model".to_owned()], &[Measure::new("ndcg", None)]);
        let name = |x: MetricRow| Some(format!("{}: {}", x.slice?[1], x.estimate.students));
        metrics.into_iter().filter_map(name).collect()
    }

    #[test]
    fn no_small_slice_can_be_read_or_worked_out() {
        let sizes = [("10", 20), ("9", 50), ("a", 12), ("b", 8)];
        assert_eq!(names(&sizes), ["9: 50", "10: 20", "(other): 20"]);
        assert_eq!(names(&[("a", 30), ("b", 50), ("c", 1)]), ["b: 50", "(other): 31"]);
        assert!(names(&[("a", 300), ("b", 19)]).is_empty());
    }
}
