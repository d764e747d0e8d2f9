//! Joins a table of scores to students and colleges of whom nothing but the ids is at hand.

use arrow::array::ArrayRef;

use super::roles::{PreferenceRoles, Roles};
use super::{scores::GivenScores, tables::Sources, tables::Tables};
use crate::input::{MemorySource, Source};
use crate::{error::Result, index::PeriodIndex, monitor::Monitor, store::record_batch};

/// Each of `sides`, the students and then the colleges, has a name for messages, and its ids. The
/// result is in their order.
pub fn scores_by_id(
    table: Box<dyn Source>,
    sides: [(&'static str, ArrayRef); 2],
    roles: &Roles,
    monitor: &Monitor,
) -> Result<GivenScores> {
    let PreferenceRoles { student, college, unknown_ids, .. } = roles.preferences.clone();
    let preferences =
        PreferenceRoles { student, college, unknown_ids, ..PreferenceRoles::default() };
    let roles = Roles { preferences, spelling: roles.spelling, ..Roles::default() };
    let source = |(name, ids), column| {
        Box::new(MemorySource { name, batches: vec![record_batch(vec![(column, ids)])] })
    };
    let [students, colleges] = sides;
    let sources = Sources {
        students: source(students, &roles.students.id),
        colleges: source(colleges, &roles.colleges.id),
        preferences: None,
        pair_features: None,
        eligibility: None,
        scores: Some(table),
    };
    let tables = Tables::read(&sources, &roles, &[], None, monitor)?;
    let (rows, scores) =
        (&tables.periods[PeriodIndex::LATEST].colleges, tables.scores.expect("it was given"));
    Ok(scores
        .with_items(scores.items().iter().map(|&(college, score)| (rows[college].into(), score))))
}
