//! The three tables, as Arrow batches.

use arrow::array::RecordBatch;

use super::settings::Settings;
use crate::{store::record_batch, synth::draw_cohort};

/// Students, colleges and their ranked choices, in memory.
///
/// The columns are those that a pipeline's tables have, and [`Settings`] names them
/// in the same way. The default dataset holds no table, and leaves it to the settings to name them.
///
/// ```
/// use std::sync::Arc;
///
/// use matchrank::arrow::array::{ArrayRef, Int64Array, RecordBatch};
/// use matchrank::{Dataset, Settings};
///
/// let column = |values: &[i64]| Arc::new(Int64Array::from(values.to_vec())) as ArrayRef;
/// let students = RecordBatch::try_from_iter([("student_id", column(&[1, 2]))])?;
/// let colleges = RecordBatch::try_from_iter([("college_id", column(&[7, 8]))])?;
/// let preferences = RecordBatch::try_from_iter([
///     ("student_id", column(&[1, 2])),
///     ("college_id", column(&[8, 8])),
///     ("rank", column(&[1, 1])),
/// ])?;
/// let data = Dataset::new([students], [colleges], [preferences]);
/// let fit = matchrank::fit(&data, &Settings::new().split(0.0, 0.0))?;
/// assert_eq!(fit.model.recommend_batch(&data.students()[0], 1)?[0][0].college_id, "8");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Dataset {
    students: Vec<RecordBatch>,
    colleges: Vec<RecordBatch>,
    preferences: Vec<RecordBatch>,
}

impl Dataset {
    /// Each table is any number of batches, one under another. Nothing is copied or checked yet.
    pub fn new(
        students: impl IntoIterator<Item = RecordBatch>,
        colleges: impl IntoIterator<Item = RecordBatch>,
        preferences: impl IntoIterator<Item = RecordBatch>,
    ) -> Self {
        Self {
            students: students.into_iter().collect(),
            colleges: colleges.into_iter().collect(),
            preferences: preferences.into_iter().collect(),
        }
    }

    /// A made-up cohort whose choices follow a planted model, as `matchrank synth` writes it. It
    /// has at least two colleges, with ids from 101.
    ///
    /// ```
    /// let data = matchrank::Dataset::synthetic(300, 20, 0);
    /// assert_eq!(data.students()[0].num_rows(), 300);
    /// assert_eq!(data.colleges()[0].num_rows(), 20);
    /// assert!(data.preferences()[0].column_by_name("rank").is_some());
    /// ```
    pub fn synthetic(students: usize, colleges: usize, seed: u64) -> Self {
        let (colleges, blocks) = draw_cohort(students, colleges.max(2), seed);
        let (students, preferences): (Vec<_>, Vec<_>) =
            blocks.map(|x| x.map(record_batch).into()).unzip();
        Self::new(students, [record_batch(colleges)], preferences)
    }

    /// The batches of the students' table.
    pub fn students(&self) -> &[RecordBatch] {
        &self.students
    }

    /// The batches of the colleges' table.
    pub fn colleges(&self) -> &[RecordBatch] {
        &self.colleges
    }

    /// The batches of the table of choices.
    pub fn preferences(&self) -> &[RecordBatch] {
        &self.preferences
    }

    /// Returns `settings` with each table that has a batch in place of the one that they name.
    pub(super) fn added_to(&self, settings: &Settings) -> Settings {
        let all = [
            ("students", &self.students),
            ("colleges", &self.colleges),
            ("preferences", &self.preferences),
        ];
        let given = all.into_iter().filter(|table| !table.1.is_empty());
        given
            .fold(settings.clone(), |settings, (key, batches)| settings.table(key, batches.clone()))
    }
}
