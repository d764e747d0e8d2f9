//! A history's features are strongly correlated, and AdaGrad would take hundreds of epochs to part
//! them. So it trains the weights of independent combinations of them, A φ, which are then turned
//! into weights of the features themselves.

use faer::Accum::Replace;
use ndarray::{Array2, ArrayViewMut2, s};

use super::candidates::Candidates;
use crate::features::Encoders;
use crate::kernels::{cholesky, multiply, view, view_mut};
use crate::{history::CORRECTION, history::TREND_WIDTH, model::Weights};

/// How many students' candidates the covariance is measured on.
const SAMPLE_STUDENTS: usize = 1000;
/// A combination with less variance than this is hardly trained.
const RIDGE: f64 = 3e-4;
/// The standard deviation of each combination, at which the usual rate and penalty suit it.
const SPREAD: f32 = 0.2;

/// The penalty on each student's weights of the trend, per unit of their loss. All students share
/// the few colleges that lead a trend, so more students are no more evidence of its shape, and a
/// penalty that faded with their number would let it follow those colleges' luck.
pub const TREND_PENALTY: f32 = 0.01;

pub struct Whitening {
    /// A, and its inverse.
    matrices: [Array2<f32>; 2],
    /// The student features that may weigh a history's features: the context and the constant. A
    /// weight for each pair of a profile's feature and a history's would be mostly noise.
    rows: Vec<usize>,
}

impl Whitening {
    pub fn fit(candidates: &[&Candidates], encoders: &Encoders) -> Self {
        let (mut sum, start) =
            (Array2::zeros([encoders.pairs.width(); 2]), encoders.pairs.history_start());
        let sample = candidates.iter().step_by(candidates.len().div_ceil(SAMPLE_STUDENTS).max(1));
        let count = sample.map(|x| x.add_covariance(&mut sum)).count().max(1);
        let mut covariance = &sum.slice(s![start.., start..]) / count as f32;
        covariance.diag_mut().slice_mut(s![..TREND_WIDTH]).mapv_inplace(|x| x + TREND_PENALTY);
        let [root, inverse] = cholesky(covariance.view(), RIDGE);
        let rows = encoders.students.context().chain(encoders.students.constant()).collect();
        Self { matrices: [inverse * SPREAD, root / SPREAD], rows }
    }

    /// Multiplies the last columns of `rows` by a matrix.
    fn turn(matrix: faer::MatRef<f32>, mut rows: ArrayViewMut2<f32>) {
        let mut last = rows.slice_mut(s![.., -(matrix.nrows() as isize)..]);
        let (before, mut after) = (last.as_standard_layout(), Array2::zeros(last.dim()));
        multiply(view_mut(after.view_mut()), Replace, view(before.view()), matrix);
        last.assign(&after);
    }

    /// Turns rows of trained weights, which end with a history's, into weights of the features.
    pub fn to_features(&self, rows: ArrayViewMut2<f32>) {
        Self::turn(view(self.matrices[0].view()), rows);
    }

    /// Turns gradients at the weights of the features into gradients at the trained weights.
    pub fn to_gradients(&self, rows: ArrayViewMut2<f32>) {
        Self::turn(view(self.matrices[0].view()).transpose(), rows);
    }

    /// Clears the part of one row of the gradient that its student feature does not weigh.
    pub fn mask(&self, row: usize, gradient: &mut [f32]) {
        if !self.rows.contains(&row) {
            let start = gradient.len() - self.matrices[0].nrows();
            gradient[start..].fill(0.0);
        }
    }

    /// The weights of the features that some trained `weights` stand for. Every student weighs
    /// the correction by 1.
    pub fn plain(&self, mut weights: Weights) -> Weights {
        self.to_features(weights.pairs.view_mut());
        let start = weights.pairs.ncols() - self.matrices[0].nrows();
        weights.pairs[[self.rows[self.rows.len() - 1], start + CORRECTION]] = 1.0;
        weights
    }

    /// The inverse of [`plain`](Self::plain).
    pub fn trained(&self, mut weights: Weights) -> Weights {
        Self::turn(view(self.matrices[1].view()), weights.pairs.view_mut());
        weights
    }
}
