//! An earlier model's weights, as the start of a training.

use ndarray::Array2;

use super::loss::Loss;
use crate::error::Result;
use crate::features::{Encoders, FeatureMapping};
use crate::model::{RankingModel, Weights, remapped};

pub struct WarmStart {
    /// Over today's features, with 0 for a new one.
    pub weights: Weights,
    mapping: FeatureMapping,
    /// The loss and the penalty that they were trained with, if that is known.
    pub choice: Option<(Loss, f64)>,
}

impl WarmStart {
    pub fn from_model(earlier: &RankingModel, today: &Encoders) -> Result<Self> {
        let (mapping, known) =
            (FeatureMapping::between(earlier.encoders(), today), (earlier.parameters.weights)()?);
        let colleges = remapped(&known.colleges, [&mapping.students, &mapping.colleges]);
        let pairs = remapped(&known.pairs, [&mapping.students, &mapping.pairs]);
        Ok(Self { weights: Weights { colleges, pairs }, mapping, choice: None })
    }

    /// A matrix like [W P], of `carried` where the earlier model had the weight and `new` elsewhere.
    pub(super) fn fill(&self, carried: f32, new: f32) -> Array2<f32> {
        let (rows, columns) =
            (&self.mapping.students, [&*self.mapping.colleges, &self.mapping.pairs].concat());
        let cell =
            |(row, column): (usize, usize)| rows[row].and(columns[column]).map_or(new, |_| carried);
        Array2::from_shape_fn((rows.len(), columns.len()), cell)
    }
}
