//! Scores one student or a batch of them, and explains a score.

use arrow::array::RecordBatch;

use super::settings::Settings;
use crate::graph::{Inputs, table_paths};
use crate::input::{Location, MemorySource};
use crate::recommend::{IdNeed, Recommender, Scored, Students};
use crate::score::{Contribution, contributions};
use crate::{error::Result, features::Profile, kernels::ABSENT, monitor::Monitor, trained::Model};

/// A college and its score for one student.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Recommendation {
    /// The college's id, as text.
    pub college_id: String,
    /// Higher is better. Scores are comparable only within one student.
    pub score: f32,
    /// The chance that the student says yes to it, if the model has learned from declined pairs.
    pub chance: Option<f32>,
}

impl Model {
    /// The student's score for every college: negative infinity where it is closed to them or
    /// already chosen. With choices, the scores are the personal model's.
    ///
    /// Fails if a value is not of its column's kind, such as a word where a number belongs; if it
    /// is a category that the model does not know, in a column where training saw no rare one; if a
    /// college is not one of the model's; or if the profile lacks what eligibility or
    /// `features.table` needs.
    pub fn scores(&self, profile: &Profile) -> Result<Vec<f32>> {
        Ok(Recommender::new(self, &Monitor::new()).scores(None, profile)?.scores)
    }

    /// The student's `count` best colleges, best first, among those that are open, have seats and
    /// are not yet chosen.
    pub fn recommend(&self, profile: &Profile, count: usize) -> Result<Vec<Recommendation>> {
        Ok(self.best(Recommender::new(self, &Monitor::new()).scores(None, profile)?, count))
    }

    fn best(&self, scored: Scored, count: usize) -> Vec<Recommendation> {
        let (best, ids) = (scored.best(&self.ranking, count).into_iter(), self.college_ids());
        best.map(|(at, score, chance)| Recommendation {
            college_id: ids[at].clone(),
            score,
            chance,
        })
        .collect()
    }

    /// Splits the student's score for a college into its parts, largest first. They add up to the
    /// score of the profile alone: its choices play a part only in the model of a log.
    ///
    /// Fails if the college is unknown, or closed to the student.
    ///
    /// ```
    /// use matchrank::{Dataset, Profile, Settings};
    ///
    /// let model = matchrank::fit(&Dataset::synthetic(300, 20, 0), &Settings::new())?.model;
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
        let (student, _) = self.ranking.encode_profile(&profile.clone().with_only([&college]))?;
        contributions(&self.ranking, &student, 0, &college)
    }

    /// The scores of each row of `students`, in the order of [`college_ids`](Self::college_ids):
    /// negative infinity where a college is closed.
    ///
    /// The batch must have every student column that the model uses, in any letter case, and its
    /// other columns are ignored. A column is an error if the model does not know most of its
    /// values. So is a number or a date in text that could be read in two ways, since the batch may
    /// be too small to show which is meant. A model that was trained with `features.table` or
    /// `eligibility.table` has those rows for its own students alone; for others, see
    /// [`recommend_table`](Self::recommend_table).
    ///
    /// ```
    /// use matchrank::{Dataset, Settings};
    ///
    /// let data = Dataset::synthetic(300, 20, 0);
    /// let model = matchrank::fit(&data, &Settings::new())?.model;
    /// let scores = model.score_batch(&data.students()[0])?;
    /// assert_eq!((scores.len(), scores[0].len()), (300, 20));
    /// # Ok::<(), matchrank::Error>(())
    /// ```
    pub fn score_batch(&self, students: &RecordBatch) -> Result<Vec<Vec<f32>>> {
        self.map_batch(students, |scored| scored.scores)
    }

    /// The `count` best open colleges for each row of `students`, best first. The batch is read as
    /// by [`score_batch`](Self::score_batch), but its scores are never all in memory.
    ///
    /// ```
    /// use matchrank::{Dataset, Settings};
    ///
    /// let data = Dataset::synthetic(300, 20, 0);
    /// let model = matchrank::fit(&data, &Settings::new())?.model;
    /// let best = model.recommend_batch(&data.students()[0], 3)?;
    /// assert!(best.len() == 300 && best.iter().all(|x| x[0].score >= x[2].score));
    /// # Ok::<(), matchrank::Error>(())
    /// ```
    pub fn recommend_batch(
        &self,
        students: &RecordBatch,
        count: usize,
    ) -> Result<Vec<Vec<Recommendation>>> {
        self.map_batch(students, |scores| self.best(scores, count))
    }

    fn map_batch<T: Send + Clone>(
        &self,
        batch: &RecordBatch,
        of_row: impl Fn(Scored) -> T + Sync,
    ) -> Result<Vec<T>> {
        let settings = Settings::new().table("students", [batch.clone()]);
        let monitor = &Monitor::new();
        let students = self.students(&settings, IdNeed::Unread, monitor)?;
        let blank =
            of_row(Scored { scores: vec![ABSENT; self.college_ids().len()], log_chances: None });
        Ok(students.by_row(students.map(monitor, |_, scores| of_row(scores))?, blank))
    }

    /// Each student's `count` best colleges, as a table of `student_id, college_id, rank, score`, and
    /// `chance` if the model has learned that.
    ///
    /// `settings` may give these students' choices so far as the [table](Settings::table)
    /// `preferences`, and their rows of `features.table` and `eligibility.table`. Their monitor
    /// hears of any warning, such as that of a few values which the model does not know.
    ///
    /// ```
    /// use matchrank::{Dataset, Settings};
    ///
    /// let data = Dataset::synthetic(300, 20, 0);
    /// let model = matchrank::fit(&data, &Settings::new())?.model;
    /// let chosen = Settings::new().table("preferences", data.preferences().to_vec());
    /// assert_eq!(model.recommend_table(data.students(), 3, &chosen)?.num_rows(), 900);
    /// # Ok::<(), matchrank::Error>(())
    /// ```
    pub fn recommend_table(
        &self,
        students: &[RecordBatch],
        count: usize,
        settings: &Settings,
    ) -> Result<RecordBatch> {
        let settings = settings.clone().table("students", students.to_vec());
        settings.perform(|x| self.students(&settings, IdNeed::Required, x)?.recommend(count, x))
    }

    /// Reads the students' tables that `settings` name, which are laid out as the fit's were.
    #[doc(hidden)]
    pub fn students(
        &self,
        settings: &Settings,
        need: IdNeed,
        monitor: &Monitor,
    ) -> Result<Students<'_>> {
        let further = self.setup.config.tables().into_iter().filter(|x| x.key.ends_with(".table"));
        let base = further.fold(Settings::new(), |all, x| all.locate(x.key, Location::Unset));
        let setup = base.then(settings).over(&self.setup)?;
        let tables = setup.config.tables();
        let is_given = |name: &str| tables.iter().any(|x| x.name == name && x.keys.path.is_set());
        let wanted = |x: &str| {
            x == "students"
                || ["preferences", "features", "eligibility"].contains(&x) && is_given(x)
        };
        let mut inputs = Inputs::open(&setup, &table_paths(&setup.config), wanted)?;
        inputs.tables.insert("colleges".to_owned(), Box::new(MemorySource::default()));
        Students::read(self, inputs.sources(), &setup.config.roles(), need, monitor)
    }
}
