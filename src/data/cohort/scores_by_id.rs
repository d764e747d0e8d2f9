//! Joins a table of scores to students and colleges who are known only by their ids.

use arrow::array::ArrayRef;

use super::choice::{Choice, Lists};
use super::profiles::{Profiles, Side};
use super::roles::{PriorityRoles, Roles};
use super::{joiner::Joiner, joiner::OtherRows, labels::plain_labels, periods, scores};
use super::{scores::GivenScores, sharded::Cohort, view::View};
use crate::index::{CollegeIndex, PeriodIndex};
use crate::input::{Diagnostics, IdIndex, MemorySource, Source, Table};
use crate::store::{Spill, columns::texts};
use crate::{error::Result, monitor::Monitor};

/// The students and the colleges to which a table of scores is joined.
pub struct KnownMarket {
    /// The students and then the colleges, each with a name for messages, and their ids.
    pub sides: [(&'static str, ArrayRef); 2],
    /// What readers know each college by, where that is known.
    pub labels: Option<Vec<String>>,
    /// Each student's own choices, where they are known.
    pub lists: Option<Lists>,
    /// The name of their period, where that is known.
    pub period: Option<String>,
}

impl KnownMarket {
    /// The latest period of a cohort.
    pub fn of(cohort: &Cohort) -> Result<Self> {
        let colleges = cohort.latest_colleges().ids.array.clone();
        Ok(Self {
            sides: [("the students", cohort.latest_ids()?), ("the colleges", colleges)],
            labels: Some(cohort.labels()?),
            lists: Some(View::latest(cohort).all_lists()?),
            period: Some(cohort.period()?),
        })
    }
}

/// Reads a table of priorities, or if `priorities` is `None`, of another model's scores. The result
/// is in the order of the market's ids.
pub fn scores_by_id(
    source: Box<dyn Source>,
    market: KnownMarket,
    (roles, priorities): (&Roles, Option<PriorityRoles>),
    monitor: &Monitor,
) -> Result<GivenScores> {
    let KnownMarket { sides: [students, colleges], labels, lists, period: name } = market;
    let (preferences, spelling) = (roles.preferences.clone(), roles.spelling);
    let period = roles.period.clone().filter(|_| name.is_some());
    let mut roles = Roles { preferences, spelling, period, priorities, ..Roles::default() };
    roles.colleges.label = Some("label".to_owned());
    let (count, ids) = (students.1.len(), IdIndex::new(colleges.1.clone()).texts);
    let labels = texts(plain_labels(labels.as_ref().unwrap_or(&ids), &ids));
    let profiles = |(table, ids): (&str, ArrayRef), id: &str, labels: Option<ArrayRef>| {
        let names = name.as_ref().map(|name| texts(std::iter::repeat_n(name, ids.len())));
        let more =
            [roles.period.as_deref().zip(names), roles.colleges.label.as_deref().zip(labels)];
        let columns = [(id, ids)].into_iter().chain(more.into_iter().flatten()).collect();
        MemorySource::of(table, columns)
    };
    let students = profiles(students, &roles.students.id, None);
    let colleges = profiles(colleges, &roles.colleges.id, Some(labels));

    let (diagnostics, spill) = (Diagnostics::default(), Spill::temporary());
    let read = || {
        let parse = |source, section| {
            Table::parse(source, &roles.expected(section), spelling, &spill, &diagnostics)?
                .with_rows()
        };
        let tables = [parse(&*students, "students")?, parse(&*colleges, "colleges")?];
        let profiles = [
            Profiles::read(&tables[0], &roles.of_students(), false)?,
            Profiles::read(&tables[1], &roles.of_colleges(), false)?,
        ];
        let sides = [0, 1].map(|side| Side { table: &tables[side], profiles: &profiles[side] });
        let periods = periods::read(sides, &roles)?;
        let mut joiner = Joiner::new(sides, &periods, &roles);
        joiner.other_rows = OtherRows::OfOtherPeriods;
        // The joiner has the colleges in order of id, which a scenario's new ones need not be in.
        let rows = &periods[PeriodIndex::LATEST].colleges;
        let mut positions = vec![CollegeIndex(0); rows.len()];
        rows.iter().zip(0..).for_each(|(&row, at)| positions[row as usize] = CollegeIndex(at));
        let lists = lists.unwrap_or_else(|| (0..count).map(|_| []).collect());
        let moved = |x: &Choice| Choice { college: positions[x.college], ..*x };
        let lists = lists.with_items(lists.items().iter().map(moved));
        let scores = scores::read(&parse(&*source, "priorities")?, &joiner, &lists)?;
        Ok(scores.with_items(scores.items().iter().map(|&(at, score)| (rows[at].into(), score))))
    };
    let scores = diagnostics.keep(read());
    source.check_unchanged()?;
    diagnostics.finish(scores, monitor)
}
