//! Joins tables to students and colleges of whom nothing but the ids is at hand.

use arrow::array::ArrayRef;

use super::roles::{PreferenceRoles, Roles};
use super::{scores::GivenScores, tables::Sources, tables::Tables};
use crate::input::{MemorySource, Source};
use crate::{error::Result, index::PeriodIndex, monitor::Monitor, store::record_batch};

/// The students and then the colleges, each with a name for messages, and their ids.
pub type IdSides = [(&'static str, ArrayRef); 2];

/// Two tables of ids alone, under the default names, and no other table yet.
pub fn id_sources([students, colleges]: IdSides) -> Sources {
    let (source, roles) = (
        |(name, ids): (&str, _), column| {
            let batches = vec![record_batch(vec![(column, ids)])];
            Box::new(MemorySource { name: name.to_owned(), batches })
        },
        Roles::default(),
    );
    Sources {
        students: source(students, &roles.students.id),
        colleges: source(colleges, &roles.colleges.id),
        preferences: None,
        pair_features: None,
        eligibility: None,
        scores: None,
    }
}

/// The result is in the order of `sides`.
pub fn scores_by_id(
    table: Box<dyn Source>,
    sides: IdSides,
    roles: &Roles,
    monitor: &Monitor,
) -> Result<GivenScores> {
    let PreferenceRoles { student, college, unknown_ids, .. } = roles.preferences.clone();
    let preferences =
        PreferenceRoles { student, college, unknown_ids, ..PreferenceRoles::default() };
    let roles = Roles { preferences, spelling: roles.spelling, ..Roles::default() };
    let sources = Sources { scores: Some(table), ..id_sources(sides) };
    let tables = Tables::read(&sources, &roles, &[], None, monitor)?;
    let (rows, scores) =
        (&tables.periods[PeriodIndex::LATEST].colleges, tables.scores.expect("it was given"));
    Ok(scores
        .with_items(scores.items().iter().map(|&(college, score)| (rows[college].into(), score))))
}
