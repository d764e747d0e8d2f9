//! A trained model, which owns all that it needs to score.

use std::sync::Arc;

use ndarray::Array2;

use super::factors::{Factors, Similarity, embed};
use super::{lists::ListModel, personal::Personal, weights::Weights};
use crate::features::{Encoded, Encoders, Rows};
use crate::{cohort::Colleges, error::Result};

/// Gives the weights, which are large and which scoring does not need, only when they are asked for.
pub type WeightsLoader = Arc<dyn Fn() -> Result<Arc<Weights>> + Send + Sync>;

/// What a model has learned, whichever colleges it is put to.
#[derive(Clone)]
pub struct Parameters {
    pub encoders: Arc<Encoders>,
    pub factors: Arc<Factors>,
    pub pair_weights: Array2<f32>,
    pub similarity: Similarity,
    /// The factor that makes scores the logits of the validation students' choices, if any has a list.
    pub scale: Option<f32>,
    pub weights: WeightsLoader,
}

/// A trained model, from [`fit`](crate::fit) or loaded from a folder. It can be shared between threads.
///
/// ```
/// use matchrank::{Model, Profile};
///
/// let model = Model::load("tests/fixtures/run-v1")?;
/// let student = Profile::new().with("gpa", 3.6).with("interest", "engineering");
/// let best = model.recommend(&student, 3)?;
/// assert!(best[0].score >= best[1].score);
/// # Ok::<(), matchrank::Error>(())
/// ```
pub struct Model {
    pub(crate) parameters: Parameters,
    pub(crate) colleges: Arc<Colleges>,
    pub(crate) college_embeddings: Rows,
    pub(crate) personal: Personal,
    /// Only a run that forecasts fits one.
    pub(crate) lists: Option<Arc<ListModel>>,
}

impl Parameters {
    /// A model that scores `colleges`, and knows of no list yet.
    pub fn for_colleges(&self, colleges: &Arc<Colleges>) -> Result<Model> {
        let embeddings = embed(colleges.set.rows(), &self.factors.college_map, self.similarity)?;
        Ok(Model {
            parameters: self.clone(),
            colleges: colleges.clone(),
            college_embeddings: embeddings.into(),
            personal: Personal::empty(colleges.set.len()),
            lists: None,
        })
    }
}

impl Model {
    pub(crate) fn encoders(&self) -> &Encoders {
        &self.parameters.encoders
    }

    pub(crate) fn embed(&self, students: &Encoded) -> Result<Array2<f32>> {
        embed(&students.rows, &self.parameters.factors.student_map, self.parameters.similarity)
    }
}
