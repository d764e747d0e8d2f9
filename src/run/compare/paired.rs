//! Paired differences between two models, on the students whom both held out.

use arrow::array::ArrayRef;
use polars::prelude::{DataFrame, DataFrameJoinOps, PolarsResult, df};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::evaluate::{CROSS_VALIDATION, Measure, MetricRow, MetricSums};
use crate::{cohort::Slices, input::id_texts, random::named};

const HELD_OUT: [&str; 3] = ["validation", "test", CROSS_VALIDATION];

/// One model's held-out students, each with the values of the same measures.
#[derive(Default)]
pub struct HeldOut {
    /// Each student's split, as a position in [`HELD_OUT`].
    splits: Vec<u32>,
    ids: Vec<String>,
    values: Vec<f64>,
}

impl HeldOut {
    pub fn add(&mut self, split: &str, id: &str, values: &[f64]) {
        if let Some(split) = HELD_OUT.iter().position(|&name| name == split) {
            self.splits.push(split as u32);
            self.ids.push(id.to_owned());
            self.values.extend(values);
        }
    }

    fn keys(&self) -> PolarsResult<DataFrame> {
        df!("split" => &self.splits, "id" => &self.ids, "row" => Vec::from_iter(0..self.ids.len() as u32))
    }

    /// The rows in `self` and in `other` of each student whom both have in one split, sorted.
    fn shared_with(&self, other: &Self) -> PolarsResult<Vec<(usize, usize)>> {
        let both = self.keys()?.inner_join(&other.keys()?, ["split", "id"], ["split", "id"])?;
        let (ours, theirs) = (both.column("row")?.u32()?, both.column("row_right")?.u32()?);
        let pairs = ours.into_no_null_iter().zip(theirs.into_no_null_iter());
        let mut pairs = Vec::from_iter(pairs.map(|(a, b)| (a as usize, b as usize)));
        pairs.sort_unstable();
        Ok(pairs)
    }
}

#[derive(Default)]
pub struct Comparison {
    pub baseline: HeldOut,
    pub other: HeldOut,
    slices: Vec<Slices>,
    /// Where each student is, by the hash of their id: a position in `slices`, and a row there.
    places: foldhash::HashMap<u128, Vec<(usize, usize)>>,
}

fn place_key(id: &str, split: Option<&str>) -> u128 {
    xxh3_128_with_seed(id.as_bytes(), split.map_or(0, |split| named(1, split)))
}

impl Comparison {
    /// Adds the slices of the students `ids`. If two runs slice by one column, the first counts.
    /// A student of a log may be in both splits, with other slices in each, so `split` is then given.
    pub fn add_slices(&mut self, ids: &ArrayRef, slices: Slices, split: Option<&str>) {
        for (row, id) in id_texts(ids).iter().flatten().enumerate() {
            self.places.entry(place_key(id, split)).or_default().push((self.slices.len(), row));
        }
        self.slices.push(slices);
    }

    /// The metrics, and how many students only one of the models held out. `names` are the other
    /// model's and the baseline's.
    pub fn rows(self, names: &[String; 2], measures: &[Measure]) -> (Vec<MetricRow>, usize) {
        let (Self { baseline, other, .. }, width) = (&self, measures.len());
        let pairs = other.shared_with(baseline).expect("both have the same columns");
        let mut sums: [MetricSums; HELD_OUT.len()] = Default::default();
        for &(ours, theirs) in &pairs {
            let keys = [None, Some(HELD_OUT[other.splits[ours] as usize])]
                .map(|x| place_key(&other.ids[ours], x));
            let places = keys.iter().filter_map(|key| self.places.get(key)).flatten();
            let mut slices: Vec<_> =
                places.flat_map(|&(shard, row)| self.slices[shard].of(row)).collect();
            slices.sort_by_key(|slice| slice.0);
            slices.dedup_by_key(|slice| slice.0);
            let values = [
                &other.values[ours * width..][..width],
                &baseline.values[theirs * width..][..width],
            ];
            sums[other.splits[ours] as usize].add(&values.concat(), width, slices.into_iter());
        }
        let rows = sums
            .into_iter()
            .zip(HELD_OUT)
            .flat_map(|(sums, split)| sums.rows(split, names, measures));
        (rows.collect(), (baseline.ids.len() + other.ids.len()).saturating_sub(2 * pairs.len()))
    }
}
