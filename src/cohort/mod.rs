//! Reads and checks the input tables, and splits the students. The only user of polars.

mod column;
mod findings;
mod ids;
mod intakes;
mod links;
mod lists;
mod lookup;
mod portrait;
mod profiles;
mod roles;
mod scores;
mod slices;
mod split;
pub mod survey;
mod table;
pub mod text;
mod wide;

pub use column::{Column, MISSING, NO_KEY, Values, category_key, match_key};
pub use ids::{IdIndex, id_order, id_texts};
pub use intakes::Intake;
pub use links::PairColumns;
pub use lists::{Choice, Lists, without};
pub use portrait::{Drift, Portrait};
pub use profiles::{Profiles, check_location};
pub use roles::{
    Choices, CollegeRoles, PairRoles, PreferenceRoles, Roles, SplitRule, StudentRoles,
};
pub use slices::{Grouping, LEAST_SLICE, OTHER_SLICE, Slices};
pub use split::{Shard, Split};
pub use table::{Source, folded};

use crate::error::Result;
use crate::ragged::Ragged;
use findings::Findings;
use links::Joiner;
use table::Table;

pub struct Sources {
    pub students: Source,
    pub colleges: Source,
    pub preferences: Option<Source>,
    pub pair_features: Option<Source>,
    pub eligibility: Option<Source>,
    /// Another model's.
    pub scores: Option<Source>,
}

/// The tables, checked and joined. Whatever is held for each student is held by table row.
pub struct Cohort {
    pub students: Profiles,
    pub colleges: Profiles,
    /// The last period first. Without periods there is one.
    pub intakes: Vec<Intake>,
    pub lists: Lists,
    /// Choices that were dropped on request, for an id with no profile.
    pub dropped_choices: usize,
    pub pair_columns: Option<PairColumns>,
    /// The colleges that the eligibility table opens to each student, in order.
    pub open: Option<Ragged<u32>>,
    pub scores: Option<scores::Scores>,
    pub groupings: Vec<Grouping>,
    /// The last period's first.
    pub shards: Vec<Shard>,
}

impl Cohort {
    /// An error lists every problem that could be found.
    pub fn read(sources: Sources, roles: Roles, warnings: &mut Vec<String>) -> Result<Self> {
        let findings = Findings::default();
        let cohort = Self::check(sources, roles, &findings);
        findings.finish(cohort, warnings)
    }

    fn check(sources: Sources, roles: Roles, findings: &Findings) -> Option<Self> {
        let parse = |source, id: &str| {
            findings
                .keep(Table::parse(source, id, roles.spelling, findings).and_then(Table::with_rows))
        };
        let side = |source, roles: roles::SideRoles| {
            let table = parse(source, roles.id)?;
            let profiles = findings.keep(Profiles::read(&table, &roles))?;
            Some((table, profiles))
        };
        let students = side(sources.students, roles.of_students());
        let colleges = side(sources.colleges, roles.of_colleges());
        let linking = [sources.preferences, sources.pair_features, sources.eligibility];
        let [preferences, pair_features, eligibility] =
            linking.map(|source| parse(source?, &roles.preferences.student));
        let ((student_table, students), (college_table, colleges)) = (students?, colleges?);
        let sides = [(&student_table, &students), (&college_table, &colleges)];
        let intakes = findings.keep(intakes::read(sides, roles.period))?;

        let joiner = Joiner::new(sides, &intakes, roles);
        let read_scores = |source| {
            let table = Table::parse(source, "score", roles.spelling, findings)?.with_rows()?;
            scores::read(&table, &joiner)
        };
        let (lists, scores) = rayon::join(
            || preferences.map(|table| lists::read(&table, &joiner)),
            || sources.scores.map(read_scores),
        );
        let (lists, scores) =
            (lists.and_then(|x| findings.keep(x)), scores.and_then(|x| findings.keep(x)));
        let (lists, dropped_choices) =
            lists.unwrap_or_else(|| (joiner.by_student(&[], |_, _| {}), 0));
        let pair_columns =
            pair_features.and_then(|table| findings.keep(joiner.pair_columns(&table)));
        let open = eligibility.and_then(|table| findings.keep(joiner.open_colleges(&table)));
        let groupings = slices::read(&student_table, roles.slices, &intakes[0].students, &lists);
        let shards = findings.keep(split::shards(
            &student_table,
            roles.split,
            &students,
            &intakes,
            &lists,
        ))?;
        Some(Self {
            students,
            colleges,
            intakes,
            lists,
            dropped_choices,
            pair_columns,
            open,
            scores,
            groupings,
            shards,
        })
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
        self.colleges.ids.sort(&mut rows);
        rows.dedup_by_key(|row| self.colleges.ids.key(*row));
        rows
    }
}
