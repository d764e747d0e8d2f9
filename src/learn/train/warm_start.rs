//! An earlier model's weights, as the start of a training.

use ndarray::Array2;

use super::popularity::Method;
use crate::error::Result;
use crate::features::{Encoders, FeatureMapping};
use crate::model::{RankingModel, Weights, remapped};

#[derive(Clone)]
pub struct WarmStart {
    /// The earlier weights over today's features, with 0 for a new one.
    pub weights: Weights,
    mapping: FeatureMapping,
    /// How the earlier model was trained, if that is known.
    pub method: Option<Method>,
}

impl WarmStart {
    pub fn from_model(earlier: &RankingModel, today: &Encoders) -> Result<Self> {
        let mapping = FeatureMapping::between(earlier.encoders(), today);
        let known = (earlier.parameters.weights)()?;
        let colleges = remapped(&known.colleges, [&mapping.students, &mapping.colleges]);
        let pairs = remapped(&known.pairs, [&mapping.students, &mapping.pairs]);
        Ok(Self { weights: Weights { colleges, pairs }, mapping, method: None })
    }

    /// This start, with its weights changed.
    pub(super) fn with(&self, change: impl Fn(Weights) -> Weights) -> Self {
        Self { weights: change(self.weights.clone()), ..self.clone() }
    }

    /// A matrix shaped like [W P], holding `carried` where the earlier model had the weight and
    /// `new` elsewhere.
    pub(super) fn fill(&self, carried: f32, new: f32) -> Array2<f32> {
        let FeatureMapping { students: rows, colleges, pairs } = &self.mapping;
        let columns = [&colleges[..], pairs].concat();
        let cell = |(i, j): (usize, usize)| rows[i].and(columns[j]).map_or(new, |_| carried);
        Array2::from_shape_fn((rows.len(), columns.len()), cell)
    }
}
