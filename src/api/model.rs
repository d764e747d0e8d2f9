//! Loads and saves a model, and scores one student with it.

use std::borrow::Cow;
use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::error::{AtPath, Error, ErrorKind, Result, bail};
use crate::format::{MODEL, open_model, write_model, write_weights};
use crate::index::CollegeIndex;
use crate::model::{Model, keep_only};
use crate::score::{Contribution, contributions};
use crate::store::{Artifacts, sync};
use crate::{features::Profile, kernels::top_k};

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
        let renamed = fs::rename(draft.path().join(MODEL), &target);
        if renamed.is_err() && target.exists() {
            let problem = format!("another model was saved to {} meanwhile", folder.display());
            return Err(Error::new(ErrorKind::Busy, problem + "; choose another folder"));
        }
        renamed.or_cannot("create", &target)?;
        sync(folder)
    }

    /// The colleges' ids as text, in the order of [`scores`](Self::scores).
    pub fn college_ids(&self) -> &[String] {
        &self.colleges.ids.texts
    }

    /// The student's score for every college: negative infinity where it is closed to them or
    /// already chosen. With choices, the scores are the personal model's.
    ///
    /// Fails if a value is not of its column's kind, such as a word where a number belongs; if it
    /// is a category that the model does not know, in a column where training saw no rare one; if a
    /// college is not one of the model's; or if the profile lacks what eligibility or
    /// `features.table` needs.
    pub fn scores(&self, profile: &Profile) -> Result<Vec<f32>> {
        Ok(self.scores_and_warnings(profile)?.0)
    }

    pub(crate) fn scores_and_warnings(&self, profile: &Profile) -> Result<(Vec<f32>, Vec<String>)> {
        let (student, warnings) = self.encode_profile(profile)?;
        let (own, chosen) = (self.score_all(&student)?, self.find_colleges(&profile.choices)?);
        let mut scores = self.after_choices(own.as_slice().expect("one row"), &chosen);
        if let Some(open) = &profile.only {
            keep_only(&mut scores, &self.find_colleges(open)?);
        }
        Ok((scores, warnings))
    }

    /// The student's `count` best colleges, best first, among those that are open, have seats and
    /// are not yet chosen.
    pub fn recommend(&self, profile: &Profile, count: usize) -> Result<Vec<Recommendation>> {
        Ok(self.best_of(&self.scores(profile)?, count))
    }

    /// The `count` best of one student's scores, without the colleges that have no seats.
    pub(crate) fn top_colleges(&self, scores: &[f32], count: usize) -> Vec<(CollegeIndex, f32)> {
        let (mut scores, mut best) = (Cow::Borrowed(scores), Vec::new());
        if !self.rules.without_seats.is_empty() {
            self.rules.drop_full_colleges(scores.to_mut());
        }
        top_k(&scores, count.min(scores.len()), &mut best);
        best
    }

    pub(super) fn best_of(&self, scores: &[f32], count: usize) -> Vec<Recommendation> {
        let ids = self.college_ids();
        self.top_colleges(scores, count)
            .into_iter()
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
        // The parts of one score do not depend on which other colleges are open.
        let college = college_id.to_string();
        let (student, _) = self.encode_profile(&profile.clone().with_only([&college]))?;
        contributions(self, &student, 0, &college)
    }
}
