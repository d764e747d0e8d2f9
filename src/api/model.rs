//! Loads and saves a model, and scores one student with it.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::error::{AtPath, Error, Result, bail};
use crate::format::{MODEL, open_model, write_model, write_weights};
use crate::index::CollegeIndex;
use crate::score::{Contribution, contributions};
use crate::store::{Artifacts, sync};
use crate::{cohort::Choice, features::Profile, kernels::top_k, model::Model};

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
    /// Loads the model of a run's folder, such as `out/latest`, or one that was [saved](Self::save).
    /// Only its `model/` folder is read.
    pub fn load(run: impl AsRef<Path>) -> Result<Self> {
        Ok(open_model(run.as_ref())?.0)
    }

    /// Saves the model as `model/` inside `folder`, whole or not at all. [`load`](Self::load),
    /// `matchrank recommend` and a pipeline's key `model` then take `folder`.
    ///
    /// A model that is there already is never replaced: that is an error. A loaded model reads its
    /// weights from where it came, so that folder must still exist.
    ///
    /// ```
    /// use matchrank::{Dataset, Model, Profile, Settings};
    ///
    /// # let scratch = tempfile::tempdir().unwrap();
    /// # let folder = scratch.path().join("saved");
    /// let model = matchrank::fit(&Dataset::synthetic(300, 20, 0), &Settings::new())?.model;
    /// model.save(&folder)?;
    /// let student = Profile::new().with("gpa", 3.6);
    /// assert_eq!(Model::load(&folder)?.scores(&student)?, model.scores(&student)?);
    /// # Ok::<(), matchrank::Error>(())
    /// ```
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.save_with(folder.as_ref(), |_| Ok(()))
    }

    /// The same, with the further files that `add` writes, given the folder that holds `model/`.
    pub(crate) fn save_with(
        &self,
        folder: &Path,
        add: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        let target = folder.join(MODEL);
        if folder.to_string_lossy().contains("://") {
            bail!("a model is saved to a local folder; give a path, not a URL");
        } else if target.exists() {
            let name = target.display();
            bail!("{name} exists and would be lost; choose another folder");
        }
        fs::create_dir_all(folder).or_cannot("create", folder)?;
        let draft = TempDir::new_in(folder).or_cannot("write to", folder)?;
        write_weights(draft.path(), &*(self.parameters.weights)()?, self.encoders())?;
        write_model(draft.path(), self)?;
        add(draft.path()).and_then(|()| Artifacts::seal(draft.path()))?;
        fs::rename(draft.path().join(MODEL), &target).or_cannot("create", &target)?;
        sync(folder)
    }

    /// The colleges' ids as text, in the order of [`scores`](Self::scores).
    pub fn college_ids(&self) -> &[String] {
        &self.colleges.ids.texts
    }

    /// The student's score for every college: negative infinity where it is closed to them or
    /// already chosen. With choices, the scores are the personal model's.
    ///
    /// Fails if a value is not of its column's kind, such as a word where a number belongs, or if
    /// a choice is not one of the model's colleges.
    pub fn scores(&self, profile: &Profile) -> Result<Vec<f32>> {
        let scores = self.score_all(&self.encoders().encode_profile(profile)?)?;
        let (mut choices, mut seen) = (Vec::new(), foldhash::HashSet::default());
        for (place, id) in (0..).zip(&profile.choices) {
            let unknown =
                || Error::input(format!("choice `{id}` is not one of the model's colleges"));
            let college = self.colleges.ids.find(id).ok_or_else(unknown)?;
            choices.extend(seen.insert(college).then_some(Choice { college, place }));
        }
        Ok(self.personal.complete(scores.as_slice().expect("one row"), &choices))
    }

    /// The student's `count` best colleges, best first, among those open and not yet chosen.
    pub fn recommend(&self, profile: &Profile, count: usize) -> Result<Vec<Recommendation>> {
        Ok(self.best_of(&self.scores(profile)?, count))
    }

    pub(super) fn best_of(&self, scores: &[f32], count: usize) -> Vec<Recommendation> {
        let mut best: Vec<(CollegeIndex, f32)> = Vec::new();
        top_k(scores, count.min(scores.len()), &mut best);
        let ids = self.college_ids();
        best.into_iter()
            .map(|(at, score)| Recommendation { college_id: ids[at].clone(), score })
            .collect()
    }

    /// Splits the student's score for a college into its parts, largest first. They add up to the
    /// score of the profile alone: its choices play no part.
    ///
    /// Fails if the college is unknown, or closed to the student.
    ///
    /// ```
    /// use matchrank::{Model, Profile};
    ///
    /// let model = Model::load("tests/fixtures/run-v1")?;
    /// let student = Profile::new().with("interest", "law");
    /// let best = &model.recommend(&student, 1)?[0];
    /// let parts = model.explain(&student, &best.college_id)?;
    /// let sum: f64 = parts.iter().map(|part| part.value).sum();
    /// assert!((sum - f64::from(best.score)).abs() < 1e-4);
    /// # Ok::<(), matchrank::Error>(())
    /// ```
    pub fn explain(
        &self,
        profile: &Profile,
        college_id: impl ToString,
    ) -> Result<Vec<Contribution>> {
        contributions(self, &self.encoders().encode_profile(profile)?, 0, &college_id.to_string())
    }
}
