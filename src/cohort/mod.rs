//! Reads and checks the input tables, and splits the students. The only user of polars.

mod column;
mod ids;
mod intakes;
mod links;
mod lists;
mod profiles;
mod roles;
mod split;
mod table;

pub use column::{Column, MISSING, NO_KEY, Values, match_key};
pub use ids::{IdIndex, id_order};
pub use intakes::Intake;
pub use links::PairColumns;
pub use lists::{Choice, Lists, without};
pub use profiles::{Profiles, check_location};
pub use roles::{CollegeRoles, PairRoles, PreferenceRoles, Roles, SplitRule, StudentRoles};
pub use split::{Shard, Split};
pub use table::Source;

use crate::error::{Error, Result};
use crate::ragged::Ragged;
use links::Joiner;
use table::Table;

pub struct Sources {
    pub students: Source,
    pub colleges: Source,
    pub preferences: Source,
    pub pair_features: Option<Source>,
    pub eligibility: Option<Source>,
}

/// The tables, checked and joined. Whatever is held for each student is held by table row.
pub struct Cohort {
    pub students: Profiles,
    pub colleges: Profiles,
    /// The last period first. Without periods there is one.
    pub intakes: Vec<Intake>,
    pub lists: Lists,
    pub pair_columns: Option<PairColumns>,
    /// The colleges that the eligibility table opens to each student, in order.
    pub open: Option<Ragged<u32>>,
    /// The last period's first.
    pub shards: Vec<Shard>,
}

impl Cohort {
    pub fn read(sources: Sources, roles: Roles, warnings: &mut Vec<String>) -> Result<Self> {
        let student_table = Table::parse(sources.students)?;
        let college_table = Table::parse(sources.colleges)?;
        let students = Profiles::read(&student_table, &roles.of_students(), warnings)?;
        let colleges = Profiles::read(&college_table, &roles.of_colleges(), warnings)?;
        let sides = [(&student_table, &students), (&college_table, &colleges)];
        let intakes = intakes::read(sides, roles.period, warnings)?;

        let joiner = Joiner::new(&students, &colleges, &intakes, roles)?;
        let lists = lists::read(&Table::parse(sources.preferences)?, &joiner, warnings)?;
        let pair_columns = sources.pair_features.map(|source| joiner.pair_columns(source));
        let open = sources.eligibility.map(|source| joiner.open_colleges(source));
        let (pair_columns, open) = (pair_columns.transpose()?, open.transpose()?);
        let shards = split::shards(&student_table, roles.split, &students, &intakes, &lists)?;
        let cohort = Self { students, colleges, intakes, lists, pair_columns, open, shards };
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

    /// The latest row of every college of any period, in order of id.
    pub fn distinct_colleges(&self) -> Vec<u32> {
        let mut rows: Vec<_> = self.intakes.iter().flat_map(|x| x.colleges.clone()).collect();
        rows.sort_by_cached_key(|&row| id_order(self.colleges.ids.key(row)));
        rows.dedup_by_key(|row| self.colleges.ids.key(*row));
        rows
    }
}
