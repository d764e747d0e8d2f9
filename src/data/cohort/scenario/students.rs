//! Another cohort of students. One who has the id and the profile of a student of the baseline is
//! that student's twin, and keeps their list and their rows of other tables.

use arrow::datatypes::UInt32Type;
use foldhash::HashMap;

use super::{profiles::ScenarioProfiles, stored::TWINS};
use crate::cohort::layout::{FEATURES, SLICES, ShardInfo, encoded_columns, part_of};
use crate::cohort::slices::{Grouping, Slices};
use crate::cohort::split::{SHARD_STUDENTS, Split};
use crate::cohort::{rule_columns::RuleColumns, sharded::Cohort, view::View};
use crate::error::{Result, bail};
use crate::index::{PeriodIndex, indexes};
use crate::store::{Store, columns::optional_numbers};
use crate::{features::Encoded, input::id_texts, monitor::Monitor, random::named};

pub(super) struct OtherStudents<'a> {
    pub table: ScenarioProfiles<'a>,
    pub groupings: Vec<Grouping>,
    pub rule_columns: RuleColumns,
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
    /// Encodes and stores the students. `has_priorities` says whether they rely on the baseline's
    /// table of priorities.
    pub fn write(
        &self,
        cohort: &Cohort,
        has_priorities: bool,
        store: &Store,
        monitor: &Monitor,
    ) -> Result<Vec<ShardInfo>> {
        let ((positions, pairs), mut twins) = (baseline_students(cohort)?, Vec::new());
        let everywhere = Vec::from_iter(indexes(cohort.latest_colleges().set.len()));
        let mut shards = Vec::new();
        for (shard, rows) in self.table.rows.chunks(SHARD_STUDENTS).enumerate() {
            let ids = self.table.profiles.ids.column(rows);
            let mut students = self.table.encode(&cohort.encoders, rows)?;
            for (row, id) in id_texts(&ids).iter().flatten().enumerate() {
                let twin = positions.get(&students.digest(row, named(0, id))).copied();
                let at = twin.map(|twin| twin as usize);
                if !pairs.open.is_empty() {
                    let open = at.map_or(&everywhere[..], |at| &pairs.open[at]);
                    students.open.push(open.iter().copied());
                }
                if !pairs.paired.is_empty() {
                    students.paired.push(at.into_iter().flat_map(|at| &pairs.paired[at]).copied());
                    let values = at.into_iter().flat_map(|at| &pairs.pair_values[at]);
                    students.pair_values.push(values.copied());
                }
                twins.push(twin);
            }
            store.write(&part_of(FEATURES, shard), encoded_columns(&ids, &students))?;
            let slices = Slices::new(&self.groupings, rows);
            store.write(&part_of(SLICES, shard), slices.to_columns(&ids))?;
            self.rule_columns.write(store, shard, rows)?;
            let students = rows.len();
            shards.push(ShardInfo {
                period: PeriodIndex::LATEST,
                split: Split::Test,
                students,
                is_within: false,
            });
        }
        let strangers = twins.iter().filter(|twin| twin.is_none()).count();
        let refuse = |key: &str, advice: &str| -> Result<Vec<ShardInfo>> {
            bail!(
                "{strangers} student(s) are new or have another profile, so `{key}` has no rows \
                 for them; {advice}"
            )
        };
        if strangers > 0 && !pairs.open.is_empty() {
            let advice = "add them and their rows to the tables, or run them with `model`";
            return refuse("eligibility.table", advice);
        } else if strangers > 0 && has_priorities {
            return refuse("assign.priorities", "give the scenario `priorities` or `priority_by`");
        }
        let problem =
            "new student(s) have no rows in `features.table`, so they have no features of it";
        monitor.warn_of(strangers * usize::from(!pairs.paired.is_empty()), problem);
        store.write(TWINS, vec![("twin", optional_numbers::<UInt32Type>(twins))]).map(|()| shards)
    }
}
