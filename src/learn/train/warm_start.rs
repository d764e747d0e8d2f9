//! An earlier model's weights, as the start of a training.

use ndarray::Array2;

use super::{options::Shortcuts, popularity::Method, state::JoinedWeights};
use crate::error::Result;
use crate::features::{Encoders, FeatureMapping};
use crate::model::{IdMaps, RankingModel, Weights, remapped};

#[derive(Clone)]
pub struct WarmStart {
    /// The earlier weights over today's features, with 0 for a new one.
    pub weights: Weights,
    mapping: FeatureMapping,
    /// How the earlier model was trained, if that is known.
    pub method: Option<Method>,
    pub shortcuts: Shortcuts,
}

impl WarmStart {
    pub fn from_model(earlier: &RankingModel, today: &Encoders) -> Result<Self> {
        let mapping = FeatureMapping::between(earlier.encoders(), today);
        let known = (earlier.parameters.weights)()?;
        let ids = known.ids.as_ref().map_or(0, |_| today.colleges.ids().len());
        let (profile, ids) = mapping.colleges.split_at(mapping.colleges.len() - ids);
        let colleges = remapped(&known.colleges, [&mapping.students, profile]);
        let pairs = remapped(&known.pairs, [&mapping.students, &mapping.pairs]);
        let ids = known.ids.as_ref().map(|maps| {
            let all = &Vec::from_iter((0..maps.students.ncols()).map(Some));
            let ids =
                &Vec::from_iter(ids.iter().map(|&at| at?.checked_sub(known.colleges.ncols())));
            let students = remapped(&maps.students, [&mapping.students, all]);
            IdMaps { students, colleges: remapped(&maps.colleges, [ids, all]) }
        });
        let weights = Weights { colleges, pairs, ids }.for_keeping(today);
        Ok(Self { weights, mapping, method: None, shortcuts: Shortcuts::default() })
    }

    /// This start, with its weights changed.
    pub(super) fn with(&self, change: impl Fn(Weights) -> Weights) -> Self {
        Self { weights: change(self.weights.clone()), ..self.clone() }
    }

    /// Matrices shaped `like` some weights, holding `carried` where the earlier model had the weight
    /// and `new` elsewhere.
    pub(super) fn fill(&self, like: &JoinedWeights, carried: f32, new: f32) -> JoinedWeights {
        let FeatureMapping { students, colleges, pairs } = &self.mapping;
        let (profile, ids) = colleges.split_at(colleges.len() - like[1].nrows());
        let dimensions = &vec![Some(0); like[1].ncols()][..];
        [(&students[..], &[profile, pairs, dimensions].concat()[..]), (ids, dimensions)].map(
            |(rows, columns)| {
                let cell =
                    |(i, j): (usize, usize)| rows[i].and(columns[j]).map_or(new, |_| carried);
                Array2::from_shape_fn((rows.len(), columns.len()), cell)
            },
        )
    }
}
