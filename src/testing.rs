//! What the unit tests share.

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use ndarray::Array2;
use proptest::test_runner::{Config, RngSeed};
use rand::RngExt;

use crate::cohort::{Cohort, View};
use crate::evaluate::ListStats;
use crate::features::Encoders;
use crate::model::{Model, Weights};
use crate::settings::parse_config;
use crate::store::columns::take;
use crate::store::{Columns, record_batch};
use crate::{api::Dataset, monitor::Monitor, synth::draw_cohort, train::Factorizer};

pub use proptest::collection::vec;
pub use proptest::prelude::*;

/// Property tests draw the same cases on every run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Equal within `tolerance`, taken as relative above 1.
pub fn close(a: f32, b: f32, tolerance: f32) -> bool {
    (a - b).abs() <= tolerance * b.abs().max(1.0)
}

pub fn all_close(a: &Array2<f32>, b: &Array2<f32>, tolerance: f32) -> bool {
    a.dim() == b.dim() && a.iter().zip(b).all(|(&a, &b)| close(a, b, tolerance))
}

pub fn random_matrix(rows: usize, columns: usize, seed: u64) -> Array2<f32> {
    let mut stream = crate::random::stream(seed, "test", 0);
    Array2::from_shape_simple_fn((rows, columns), || stream.random_range(-1.0..1.0))
}

/// The students, the colleges and the preferences, read under the keys of a pipeline file.
pub fn cohort_of(tables: [Columns; 3], keys: &str) -> Cohort {
    let [students, colleges, preferences] = tables.map(|columns| [record_batch(columns)]);
    let roles = parse_config(keys, &[]).unwrap().roles();
    let sources = Dataset::new(students, colleges, preferences).sources();
    crate::api::Stages::new(&Monitor::new()).ingest(&sources, &roles, None).unwrap().0
}

/// 400 students and 12 colleges, in a shard a split. Only those whose id `has_list` have one.
pub fn small_cohort(has_list: impl Fn(i64) -> bool) -> Cohort {
    let (colleges, mut blocks) = draw_cohort(400, 12, 0);
    let [students, mut choices] = blocks.next().unwrap();
    let ids = choices[0].1.as_primitive::<Int64Type>().values().to_vec();
    let kept: Vec<u32> = (0..).zip(ids).filter(|row| has_list(row.1)).map(|row| row.0).collect();
    choices.iter_mut().for_each(|column| column.1 = take(&column.1, kept.clone()));
    cohort_of([students, colleges, choices], "")
}

/// A model of random weights of this size.
pub fn model_of(cohort: &Cohort, scale: f32) -> Model {
    let Encoders { students, colleges, pairs } = &*cohort.encoders;
    let [colleges, pairs] =
        [colleges.width(), pairs.width()].map(|x| scale * random_matrix(students.width(), x, 0));
    let (options, all) = (parse_config("", &[]).unwrap().factor_options(), View::all(cohort));
    let stats = ListStats::of(&all, options.gain_levels).unwrap();
    let factorizer = Factorizer { cohort, options, monitor: &Monitor::new() };
    factorizer.factorize(Weights { colleges, pairs }, stats).unwrap().0
}
