//! A stored model that scores students who were not in its run.

use std::path::Path;

use arrow::util::display::array_value_to_string;

use super::for_each_block;
use crate::error::{AtPath, Result};
use crate::features::Profile;
use crate::kernels::top_k;
use crate::model::{StoredModel, embed};

/// A trained model, loaded from a run. It can be shared between threads.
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
    stored: StoredModel,
    college_ids: Vec<String>,
}

/// A college and its score for one student.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Recommendation {
    /// The college's id, as text.
    pub college_id: String,
    /// Higher is better. Scores are comparable only within one student.
    pub score: f32,
}

impl Model {
    /// Loads the model of a run's folder, such as `out/latest`. Only its `model/` folder is read.
    pub fn load(run: impl AsRef<Path>) -> Result<Self> {
        let stored = StoredModel::read(run.as_ref())?;
        let ids = &stored.college_ids;
        let ids = (0..ids.len()).map(|row| array_value_to_string(ids, row));
        let college_ids = ids.collect::<std::result::Result<_, _>>();
        let college_ids = college_ids.or_cannot("read", run.as_ref())?;
        Ok(Self { stored, college_ids })
    }

    /// The colleges' ids as text, in the order of [`scores`](Self::scores).
    pub fn college_ids(&self) -> &[String] {
        &self.college_ids
    }

    /// The student's score for every college.
    ///
    /// Fails if a value is not of its column's kind, such as a word where a number belongs.
    pub fn scores(&self, profile: &Profile) -> Result<Vec<f32>> {
        let description = &self.stored.description;
        let features = description.encoders.students.encode_profile(profile)?;
        let embedding = embed(&features, &self.stored.student_map, description.similarity)?;
        let mut row = Vec::new();
        for_each_block(&embedding, &self.stored.college_embeddings, |_, scores| {
            row.extend(scores);
            Ok(())
        })?;
        Ok(row)
    }

    /// The student's `count` best colleges, best first.
    pub fn recommend(&self, profile: &Profile, count: usize) -> Result<Vec<Recommendation>> {
        let mut best = Vec::new();
        top_k(&self.scores(profile)?, count.min(self.college_ids.len()), &mut best);
        let recommendation = |(college, score): (u32, f32)| Recommendation {
            college_id: self.college_ids[college as usize].clone(),
            score,
        };
        Ok(best.into_iter().map(recommendation).collect())
    }
}
