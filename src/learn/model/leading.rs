//! The leading factors of a large W, by subspace iteration, whose cost grows with their number and
//! not with the cube of W's side.

use faer::Accum::Replace;
use ndarray::{Array2, Axis, aview1, s};
use rayon::prelude::*;

use super::factors::{Factors, narrow, product, spectrum, wide};
use super::{weights::Weights, whitened::RIDGE};
use crate::kernels::{multiply, view, view_mut};
use crate::random::{derived, uniform};
use crate::{error::Result, features::Rows};

/// How often the subspace passes from the colleges' side to the students'.
const PASSES: usize = 3;
/// A direction below this share of the longest is lost in the rounding of float32 products.
const ROUNDING: f64 = 1e-3;
/// A fixed share of the work for each task, so that threads change no bit.
const TASK_ROWS: usize = 256;

/// a·b
fn times(a: faer::MatRef<f32>, b: &Array2<f32>) -> Array2<f32> {
    let mut out = Array2::zeros((a.nrows(), b.ncols()));
    let tasks = Vec::from_iter(out.axis_chunks_iter_mut(Axis(0), TASK_ROWS));
    tasks.into_par_iter().enumerate().for_each(|(task, out)| {
        let rows = a.subrows(task * TASK_ROWS, out.nrows());
        multiply(view_mut(out), Replace, rows, view(b.view()));
    });
    out
}

impl Weights {
    /// W·m
    fn times(&self, m: &Array2<f32>) -> Array2<f32> {
        let Some(ids) = &self.ids else { return times(view(self.colleges.view()), m) };
        let [first, last] =
            <[_; 2]>::from(m.view().split_at(Axis(0), self.colleges.ncols())).map(|x| x.to_owned());
        let inner = times(view(ids.colleges.view()).transpose(), &last);
        times(view(self.colleges.view()), &first) + times(view(ids.students.view()), &inner)
    }

    /// Wᵀ·m
    fn transposed_times(&self, m: &Array2<f32>) -> Array2<f32> {
        let mut out = times(view(self.colleges.view()).transpose(), m);
        if let Some(ids) = &self.ids {
            let last =
                times(view(ids.colleges.view()), &times(view(ids.students.view()).transpose(), m));
            out.append(Axis(0), last.view()).expect("equally wide");
        }
        out
    }
}

/// Σ·m, where Σ is a side's covariance, or without one the identity.
fn weighted(side: Option<&Rows>, m: &Array2<f32>) -> Array2<f32> {
    let Some(rows) = side else { return m.clone() };
    let halves = [0..m.ncols() / 2, m.ncols() / 2..m.ncols()];
    let halves = halves.par_iter().map(|columns| {
        let half = m.slice(s![.., columns.clone()]).as_standard_layout().into_owned();
        let mut sums = Array2::zeros(half.dim());
        rows.transposed_times(rows.mapped(half.view()).view(), sums.view_mut());
        sums / rows.len() as f32 + half * RIDGE as f32
    });
    let halves: Vec<_> = halves.collect();
    ndarray::concatenate![Axis(1), halves[0], halves[1]].as_standard_layout().into_owned()
}

/// The singular values of m under Σ, its right singular vectors, and Σ·m.
fn directions(
    side: Option<&Rows>,
    m: &Array2<f32>,
) -> Result<(Vec<f64>, Array2<f32>, Array2<f32>)> {
    let weighted = weighted(side, m);
    let gram = product(wide(m.view()).transpose(), wide(weighted.view()).as_ref());
    let (values, vectors) = spectrum(&gram, ROUNDING)?;
    Ok((values, narrow(vectors.as_ref()), weighted))
}

/// A basis B of m's columns with Bᵀ Σ B = I, and Σ·B.
fn basis(side: Option<&Rows>, m: &Array2<f32>) -> Result<[Array2<f32>; 2]> {
    let (values, vectors, weighted) = directions(side, m)?;
    let turn = vectors / aview1(&values).mapv(|value| (value as f32).max(f32::MIN_POSITIVE));
    Ok([m, &weighted].map(|x| times(view(x.view()), &turn)))
}

impl Factors {
    /// Approximates the first `count` dimensions of [`whitened`](Self::whitened) for the students
    /// and colleges in `sides`, or of [`of`](Self::of) if there are no `sides`. There are fewer
    /// dimensions if W has a lower rank.
    pub fn leading(weights: &Weights, sides: Option<[&Rows; 2]>, count: usize) -> Result<Self> {
        let (students, colleges) = (sides.map(|x| x[0]), sides.map(|x| x[1]));
        let draw = |(row, column)| uniform(derived(derived(0, row), column)) - 0.5;
        let mut college_map = Array2::from_shape_fn((weights.shape().1, count), draw);
        let mut student_map = Array2::zeros((0, 0));
        for _ in 0..PASSES {
            let [ours, weighted] =
                basis(students, &weights.times(&basis(colleges, &college_map)?[1]))?;
            (student_map, college_map) = (ours, weights.transposed_times(&weighted));
        }
        let (singular_values, turn, _) = directions(colleges, &college_map)?;
        let [student_map, college_map] =
            [student_map, college_map].map(|x| times(view(x.view()), &turn));
        // A W of zeros has no direction, and balancing divides by this map's length.
        let student_map = if singular_values[0] > 0.0 { student_map } else { student_map + 1.0 };
        let factors = Self { student_map, college_map, singular_values };
        if sides.is_some() { Ok(factors) } else { factors.balanced() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{model::weights::IdMaps, testing::*};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_leading_factors_equal_the_head_of_the_exact_ones(
            rank in 0usize..4, is_noisy: bool, is_whitened: bool, has_maps: bool, seed: u64,
        ) {
            let (x, c) = (random_rows(90, 20, 2, seed), random_rows(70, 15, 3, !seed));
            let noise = random_matrix(x.width(), c.width(), seed ^ 3) * if is_noisy && rank > 0 { 0.02 } else { 0.0 };
            let weights = random_matrix(x.width(), rank, seed ^ 1).dot(&random_matrix(rank, c.width(), seed ^ 2)) + noise;
            let exact = if is_whitened { Factors::whitened(weights.view(), &x, &c) } else { Factors::of(weights.view()) };
            let (colleges, last) = weights.view().split_at(Axis(1), if has_maps { 9 } else { c.width() });
            let ids = has_maps.then(|| IdMaps { students: last.as_standard_layout().into_owned(), colleges: Array2::eye(last.ncols()) });
            let weights = Weights { colleges: colleges.as_standard_layout().into_owned(), ids, ..Weights::default() };
            let [exact, leading] = [exact, Factors::leading(&weights, is_whitened.then_some([&x, &c]), 8)].map(|factors| {
                let mut factors = factors.unwrap();
                factors.resize(rank.max(1));
                x.mapped(factors.student_map.view()).dot(&c.mapped(factors.college_map.view()).t())
            });
            prop_assert!(all_close(&leading, &exact, 1e-2));
        }
    }
}
