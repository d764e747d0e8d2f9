//! A stored model that scores students who were not in its run.

use std::path::Path;

use crate::cohort::IdIndex;
use crate::error::{Error, Result};
use crate::features::Profile;
use crate::kernels::top_k;
use crate::model::StoredModel;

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
    colleges: IdIndex,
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
        let stored = StoredModel::of_run(run.as_ref())?;
        Ok(Self { colleges: IdIndex::new(&stored.college_ids), stored })
    }

    pub(crate) fn uses(&self, column: &str) -> bool {
        self.stored.encoders.reads_of_profile(column)
    }

    pub(crate) fn has_numeric_ids(&self) -> bool {
        self.colleges.is_numeric
    }

    /// The colleges' ids as text, in the order of [`scores`](Self::scores).
    pub fn college_ids(&self) -> &[String] {
        &self.colleges.texts
    }

    /// The student's score for every college: negative infinity where it is closed to them or
    /// already chosen. With choices, the scores are the personal model's.
    ///
    /// Fails if a value is not of its column's kind, such as a word where a number belongs, or if
    /// a choice is not one of the model's colleges.
    pub fn scores(&self, profile: &Profile) -> Result<Vec<f32>> {
        let student = self.stored.encoders.encode_profile(profile)?;
        let mut scores = self.stored.scorer().scores(&student)?.into_raw_vec_and_offset().0;
        let (mut choices, mut seen) = (Vec::new(), foldhash::HashSet::default());
        for id in &profile.choices {
            let unknown =
                || Error::input(format!("choice `{id}` is not one of the model's colleges"));
            let college = self.colleges.find(id).ok_or_else(unknown)?;
            choices.extend(seen.insert(college).then_some(college));
        }
        self.stored.personal.complete(&mut scores, &choices);
        Ok(scores)
    }

    /// The student's `count` best colleges, best first, among those open and not yet chosen.
    pub fn recommend(&self, profile: &Profile, count: usize) -> Result<Vec<Recommendation>> {
        let mut best = Vec::new();
        top_k(&self.scores(profile)?, count.min(self.college_ids().len()), &mut best);
        let recommendation = |(college, score): (u32, f32)| Recommendation {
            college_id: self.college_ids()[college as usize].clone(),
            score,
        };
        Ok(best.into_iter().map(recommendation).collect())
    }
}
