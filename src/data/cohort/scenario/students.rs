//! Another cohort of students. One who has the id and the profile of a student of the baseline is
//! that student's twin, and keeps their list and their rows of other tables.

use arrow::datatypes::UInt32Type;
use foldhash::HashMap;

use super::{profiles::ScenarioProfiles, stored::TWINS};
use crate::cohort::layout::{
    FEATURES, PRIORITY_COLUMNS, SLICES, ShardInfo, encoded_columns, part_of,
};
use crate::cohort::slices::{Grouping, Slices};
use crate::cohort::split::{SHARD_STUDENTS, Split};
use crate::cohort::{priority_columns::PriorityColumns, sharded::Cohort, view::View};
use crate::error::{Result, bail};
use crate::index::{PeriodIndex, indexes};
use crate::store::{Store, columns::optional_numbers};
use crate::{features::Encoded, input::id_texts, monitor::Monitor, random::named};

pub(super) struct OtherStudents<'a> {
    pub table: ScenarioProfiles<'a>,
    pub groupings: Vec<Grouping>,
    pub priority_columns: PriorityColumns,
}

/// The baseline's students, by a digest of id and profile, and what tables of pairs say of them.
fn baseline_students(cohort: &Cohort) -> Result<(HashMap<u64, u32>, Encoded)> {
    let (mut positions, mut pairs) = (HashMap::default(), Encoded::default());
    for (shard, start) in View::latest(cohort).shards.into_iter().zip(cohort.shard_starts()) {
        let (ids, students) = cohort.students(shard)?;
        for (row, id) in id_texts(&ids).iter().flatten().enumerate() {
            positions.insert(students.digest(row, named(0, id)), (start + row) as u32);
        }
        pairs.open.append(&students.open);
        pairs.paired.append(&students.paired);
        pairs.pair_values.append(&students.pair_values);
    }
    Ok((positions, pairs))
}

impl OtherStudents<'_> {
    /// `has_priorities` says whether they rely on the baseline's table of priorities.
    pub fn write(
        &self,
        cohort: &Cohort,
        has_priorities: bool,
        store: &Store,
        monitor: &Monitor,
    ) -> Result<Vec<ShardInfo>> {
        let ((positions, pairs), mut twins) = (baseline_students(cohort)?, Vec::new());
        let (everywhere, mut shards) =
            (Vec::from_iter(indexes(cohort.latest_colleges().set.len())), Vec::new());
        for (shard, rows) in self.table.rows.chunks(SHARD_STUDENTS).enumerate() {
            let (ids, mut students) =
                (self.table.profiles.ids.column(rows), self.table.encode(&cohort.encoders, rows)?);
            for (row, id) in id_texts(&ids).iter().flatten().enumerate() {
                let twin = positions.get(&students.digest(row, named(0, id))).copied();
                let at = twin.map(|twin| twin as usize);
                if !pairs.open.is_empty() {
                    students
                        .open
                        .push(at.map_or(&everywhere[..], |at| &pairs.open[at]).iter().copied());
                }
                if !pairs.paired.is_empty() {
                    students.paired.push(at.into_iter().flat_map(|at| &pairs.paired[at]).copied());
                    students
                        .pair_values
                        .push(at.into_iter().flat_map(|at| &pairs.pair_values[at]).copied());
                }
                twins.push(twin);
            }
            store.write(&part_of(FEATURES, shard), encoded_columns(&ids, &students))?;
            store.write(
                &part_of(SLICES, shard),
                Slices::new(&self.groupings, rows).to_columns(&ids),
            )?;
            self.priority_columns.write(store, &part_of(PRIORITY_COLUMNS, shard), rows)?;
            shards.push(ShardInfo {
                period: PeriodIndex::LATEST,
                split: Split::Test,
                students: rows.len(),
            });
        }
        let strangers = twins.iter().filter(|twin| twin.is_none()).count();
        for (is_used, key, advice) in [
            (
                !pairs.open.is_empty(),
                "eligibility.table",
                "add them and their rows to the tables, or run them with `model`",
            ),
            (
                has_priorities,
                "assign.priorities",
                "give the scenario `priorities` or `priority_by`",
            ),
        ] {
            if is_used && strangers > 0 {
                bail!(
                    "{strangers} student(s) are new or have another profile, so `{key}` has no rows for them; {advice}"
                );
            }
        }
        let without_pairs = strangers * usize::from(!pairs.paired.is_empty());
        monitor.warn_of(
            without_pairs,
            "new student(s) have no rows in `features.table`, so they have no features of it",
        );
        store.write(TWINS, vec![("twin", optional_numbers::<UInt32Type>(twins))]).map(|()| shards)
    }
}
