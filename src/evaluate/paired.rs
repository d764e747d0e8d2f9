//! Paired differences between two models, on the students whom both held out.

use arrow::array::ArrayRef;
use xxhash_rust::xxh3::xxh3_128;

use super::metric_row::{CROSS_VALIDATION, MetricRow};
use super::{options::Measure, sums::MetricSums};
use crate::{cohort::Slices, input::id_texts};

const HELD_OUT: [&str; 3] = ["validation", "test", CROSS_VALIDATION];

/// Takes the students' slices, then all the baseline's values, and then the other model's.
#[derive(Default)]
pub struct Comparison {
    slices: Vec<Slices>,
    /// By the hash of an id: a position in `slices`, and a row there.
    places: foldhash::HashMap<u128, Vec<(usize, usize)>>,
    /// By split and the hash of an id, for the students who have not been paired yet.
    baseline: foldhash::HashMap<(usize, u128), Vec<f64>>,
    sums: [MetricSums; HELD_OUT.len()],
    unpaired: usize,
}

fn student_key(split: &str, id: &str) -> Option<(usize, u128)> {
    Some((HELD_OUT.iter().position(|&name| name == split)?, xxh3_128(id.as_bytes())))
}

impl Comparison {
    /// If two slices share a column, the first that was added counts.
    pub fn add_slices(&mut self, ids: &ArrayRef, slices: Slices) {
        for (row, id) in id_texts(ids).iter().flatten().enumerate() {
            self.places.entry(xxh3_128(id.as_bytes())).or_default().push((self.slices.len(), row));
        }
        self.slices.push(slices);
    }

    pub fn add_baseline(&mut self, split: &str, id: &str, values: &[f64]) {
        self.baseline.extend(student_key(split, id).map(|key| (key, values.to_vec())));
    }

    pub fn add_other(&mut self, split: &str, id: &str, values: &[f64]) {
        let Some(key) = student_key(split, id) else { return };
        let Some(baseline) = self.baseline.remove(&key) else { return self.unpaired += 1 };
        let places = self.places.get(&key.1).into_iter().flatten();
        let mut slices: Vec<_> =
            places.flat_map(|&(shard, row)| self.slices[shard].of(row)).collect();
        slices.sort_by_key(|slice| slice.0);
        slices.dedup_by_key(|slice| slice.0);
        self.sums[key.0].add(&[values, &baseline].concat(), values.len(), slices.into_iter());
    }

    /// How many students only one of the models held out.
    pub fn unpaired(&self) -> usize {
        self.unpaired + self.baseline.len()
    }

    /// `names` are the other model's and the baseline's.
    pub fn rows(self, names: &[String; 2], measures: &[Measure]) -> Vec<MetricRow> {
        let splits = self.sums.into_iter().zip(HELD_OUT);
        splits.flat_map(|(sums, split)| sums.rows(split, names, measures)).collect()
    }
}
