//! What the unit tests of every layer share. Each layer includes this file, and uses a part of it.
#![allow(dead_code, unused_imports)]

use ndarray::Array2;
use proptest::test_runner::{Config, RngSeed};
use rand::RngExt;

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
