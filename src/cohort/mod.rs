//! Reads and checks the input tables, and splits the students. The only user of polars.

mod capacities;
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
mod spill;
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
    Choices, CollegeRoles, PairRoles, PreferenceRoles, Roles, Seats, SplitRule, StudentRoles,
};
pub use slices::{Grouping, LEAST_SLICE, OTHER_SLICE, SliceRule, Slices};
pub use split::{Shard, Split};
pub use table::{Source, folded};

use std::path::Path;

use crate::error::Result;
use crate::ragged::Ragged;
use findings::Findings;
use links::Joiner;
use portrait::ColumnPortrait;
use spill::{Spill, Spilled};
use table::Table;

/// Encoders are fitted on at most this many students, which settles any quantile or common category.
const SAMPLE_STUDENTS: usize = 1 << 17;

#[derive(Clone)]
pub struct Sources {
    pub students: Source,
    pub colleges: Source,
    pub preferences: Option<Source>,
    pub pair_features: Option<Source>,
    pub eligibility: Option<Source>,
    /// Another model's, or the colleges' priorities.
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
    /// For each row of the college table, NaN where unknown.
    pub capacities: Option<Vec<f64>>,
    pub groupings: Vec<Grouping>,
    /// The last period's first.
    pub shards: Vec<Shard>,
    /// The features of every row of the college table.
    pub college_columns: Vec<Column>,
    /// Of the sample, and then of each shard.
    student_columns: Option<(Spill, Vec<Spilled>)>,
    portraits: Vec<(String, ColumnPortrait)>,
}

impl Cohort {
    /// An error lists every problem that could be found. The students' features go to a file in
    /// `scratch`; without one, no feature is read.
    pub fn read(
        sources: Sources,
        roles: Roles,
        scratch: Option<&Path>,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let findings = Findings::default();
        let cohort =
            Self::check(sources.clone(), roles, scratch.map(Spill::new).transpose()?, &findings);
        let Sources { students, colleges, preferences, pair_features, eligibility, scores } =
            sources;
        let all = [Some(students), Some(colleges), preferences, pair_features, eligibility, scores];
        all.iter().flatten().try_for_each(Source::check_unchanged)?;
        findings.finish(cohort, warnings)
    }

    fn check(
        sources: Sources,
        roles: Roles,
        spill: Option<Spill>,
        findings: &Findings,
    ) -> Option<Self> {
        let parse =
            |source, id: &str| Table::parse(source, id, roles.spelling, findings)?.with_rows();
        let students = findings.keep(parse(sources.students, &roles.students.id));
        let colleges = findings.keep(parse(sources.colleges, &roles.colleges.id));
        let linking = [sources.preferences, sources.pair_features, sources.eligibility];
        let [preferences, pair_features, eligibility] =
            linking.map(|source| findings.keep(parse(source?, &roles.preferences.student)));
        let mut of_students = roles.of_students();
        if let (Some(students), Some(preferences)) = (&students, &preferences) {
            of_students.reserved.extend(wide::among_profiles(preferences, roles, students));
        }
        let [students, colleges] =
            [(students, of_students), (colleges, roles.of_colleges())].map(|(table, roles)| {
                let profiles = Profiles::read(table.as_ref()?, &roles, spill.is_some());
                table.zip(findings.keep(profiles))
            });
        let ((student_table, students), (college_table, colleges)) = (students?, colleges?);
        let sides = [(&student_table, &students), (&college_table, &colleges)];
        let intakes = findings.keep(intakes::read(sides, roles.period))?;

        let joiner = Joiner::new(sides, &intakes, roles);
        let (lists, scores) = rayon::join(
            || preferences.map(|table| lists::read(&table, &joiner)),
            || sources.scores.map(|source| scores::read(&parse(source, "student_id")?, &joiner)),
        );
        let (lists, scores) =
            (lists.and_then(|x| findings.keep(x)), scores.and_then(|x| findings.keep(x)));
        let (lists, dropped_choices) =
            lists.unwrap_or_else(|| (joiner.by_student(&[], |_, _| {}), 0));
        let pair_columns =
            pair_features.and_then(|table| findings.keep(joiner.pair_columns(&table)));
        let open = eligibility.and_then(|table| findings.keep(joiner.open_colleges(&table)));
        drop(joiner);
        let capacities =
            findings.keep(capacities::read(&college_table, roles, &intakes[0].colleges)).flatten();
        let (groupings, shards) = rayon::join(
            || {
                slices::read(
                    &student_table,
                    (roles.slices, roles.slice_rules),
                    &intakes[0].students,
                    &lists,
                )
            },
            || split::shards(&student_table, roles.split, &students, &intakes, &lists),
        );
        let (college_columns, portraits) = colleges.read_columns(&college_table, "colleges", Ok);
        let mut cohort = Self {
            students,
            colleges,
            intakes,
            lists,
            dropped_choices,
            pair_columns,
            open,
            scores,
            capacities,
            groupings,
            shards: findings.keep(shards).unwrap_or_default(),
            college_columns,
            student_columns: None,
            portraits,
        };
        if let Some(spill) = spill {
            let sample = cohort.sample();
            let sets: Vec<_> = [&sample]
                .into_iter()
                .chain(cohort.shards.iter().map(|x| &x.rows))
                .map(Vec::as_slice)
                .collect();
            let (columns, portraits) =
                cohort.students.read_columns(&student_table, "students", |x| spill.write(x, &sets));
            cohort.portraits.extend(portraits);
            cohort.student_columns = Some((spill, columns));
        }
        Some(cohort)
    }

    /// Rows of training students who listed something: all, or an even sample of very many.
    pub fn sample(&self) -> Vec<u32> {
        let training = self.shards.iter().filter(|s| s.split == Split::Train);
        let rows = training.flat_map(|shard| shard.rows.iter().copied());
        let rows: Vec<_> = rows.filter(|&row| !self.lists[row as usize].is_empty()).collect();
        rows.iter().copied().step_by(rows.len().div_ceil(SAMPLE_STUDENTS).max(1)).collect()
    }

    /// The features of a shard's students, or without one, of the [`sample`](Self::sample).
    pub fn student_columns(&self, shard: Option<usize>) -> Result<Vec<Column>> {
        let Some((spill, columns)) = &self.student_columns else { return Ok(Vec::new()) };
        columns
            .iter()
            .map(|column| spill.read(column, shard.map_or(0, |shard| shard + 1)))
            .collect()
    }

    /// The latest row of every college of any period, in order of id.
    pub fn distinct_colleges(&self) -> Vec<u32> {
        let mut rows: Vec<_> = self.intakes.iter().flat_map(|x| x.colleges.clone()).collect();
        self.colleges.ids.sort(&mut rows);
        rows.dedup_by_key(|row| self.colleges.ids.key(*row));
        rows
    }
}
