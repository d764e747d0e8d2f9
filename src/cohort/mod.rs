//! Reads and checks the three tables, and splits the students. The only user of polars.

mod column;
mod ids;
mod lists;
mod profiles;
mod roles;
mod split;
mod table;

pub use column::{Column, MISSING, Values};
pub use ids::id_order;
pub use lists::{Choice, Lists};
pub use profiles::Profiles;
pub use roles::{CollegeRoles, PreferenceRoles, Roles, SplitRule, StudentRoles};
pub use split::{Shard, Split};
pub use table::Source;

use crate::error::{Error, Result};
use table::Table;

/// The three tables, checked and joined.
pub struct Cohort {
    pub students: Profiles,
    pub colleges: Profiles,
    /// The college table's rows in order of id. A college's index is its position here.
    pub college_rows: Vec<u32>,
    /// A list for each row of the student table.
    pub lists: Lists,
    pub shards: Vec<Shard>,
}

impl Cohort {
    pub fn read(sources: [Source; 3], roles: Roles, warnings: &mut Vec<String>) -> Result<Self> {
        let [students, colleges, preferences] = sources.map(Table::parse);
        let (student_table, college_table, preferences) = (students?, colleges?, preferences?);
        let students = Profiles::read(&student_table, &roles.of_students(), warnings)?;
        let colleges = Profiles::read(&college_table, &roles.of_colleges(), warnings)?;
        if colleges.rows.len() < 2 {
            return Err(college_table.fault("it has one college; ranking needs at least two"));
        }
        let mut college_rows = colleges.rows.clone();
        college_rows.sort_by_cached_key(|&row| id_order(colleges.ids.key(row)));
        let lists = lists::read(
            &preferences,
            roles.preferences,
            &students.ids.lookup(&students.rows)?,
            &colleges.ids.lookup(&college_rows)?,
            warnings,
        )?;
        let shards = split::shards(&student_table, roles.split, &students, &lists)?;
        let cohort = Self { students, colleges, college_rows, lists, shards };
        if cohort.teachers().is_empty() {
            return Err(Error::input(
                "no training student has a list, so there is nothing to learn from; \
                 check [split] and the preferences table",
            ));
        }
        Ok(cohort)
    }

    /// The rows of the training students who listed something.
    pub fn teachers(&self) -> Vec<u32> {
        let training = self.shards.iter().filter(|s| s.split == Split::Train);
        let rows = training.flat_map(|shard| shard.rows.iter().copied());
        rows.filter(|&row| !self.lists[row as usize].is_empty()).collect()
    }
}
