//! What the report may say of single colleges, who can be people if the sides are swapped.

use crate::cohort::{Cohort, MIN_SLICE, View};

/// With fewer students a college than this, the colleges may be people and not institutions.
const STUDENTS_A_COLLEGE: usize = 2;

pub struct Naming<'a> {
    /// The colleges' labels, if they may be shown. A bare id could be anyone's, and is never shown.
    pub labels: Option<&'a [String]>,
    /// How many colleges must share a feature for it to be named.
    pub least_holders: usize,
}

impl<'a> Naming<'a> {
    pub fn of(cohort: &Cohort, labels: &'a [String]) -> Self {
        let students = cohort.shard_starts()[View::latest(cohort).shards.len()];
        let may_be_people = students < STUDENTS_A_COLLEGE * labels.len();
        let has_labels = labels != cohort.latest_colleges().ids.texts;
        Self {
            labels: (has_labels && !may_be_people).then_some(labels),
            least_holders: if may_be_people { MIN_SLICE } else { 1 },
        }
    }
}
