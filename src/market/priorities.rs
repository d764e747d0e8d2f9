//! Puts the colleges' priorities over students on the students' lists.

use arrow::array::ArrayRef;

use super::seats::Application;
use crate::cohort::{Cohort, View};
use crate::error::{Result, bail};
use crate::{features::Encoded, index::CollegeIndex, model::Model, ragged::Ragged};

pub enum Priorities<'a> {
    /// The lottery alone decides.
    None,
    /// The cohort's table of priorities.
    Table,
    /// A model whose students are our colleges, and whose colleges are our students; and its
    /// students' ids and features, shard by shard.
    Swapped(&'a Model, &'a mut dyn Iterator<Item = Result<(ArrayRef, Encoded)>>),
}

impl Priorities<'_> {
    /// `lists` are those of all the latest period's students.
    pub(super) fn fill(self, cohort: &Cohort, lists: &mut Ragged<Application>) -> Result<()> {
        let found = match self {
            Self::None => return Ok(()),
            Self::Table => from_table(cohort, lists)?,
            Self::Swapped(model, rankers) => from_model(cohort, model, rankers, lists)?,
        };
        if !found {
            bail!(
                "`assign.priorities` ranks no student at a college that they list; a run must have \
                 these colleges as its students, and these students as its colleges"
            );
        }
        Ok(())
    }
}

/// Returns whether any priority was found.
fn from_table(cohort: &Cohort, lists: &mut Ragged<Application>) -> Result<bool> {
    let mut found = false;
    for (shard, start) in View::latest(cohort).shards.into_iter().zip(cohort.shard_starts()) {
        for (student, given) in (start..).zip(cohort.priorities(shard)?.iter()) {
            for application in lists.list_mut(student) {
                if let Some(&(_, priority)) = given.iter().find(|x| x.0 == application.college) {
                    (application.priority, found) = (priority.max(f64::MIN), true);
                }
            }
        }
    }
    Ok(found)
}

fn from_model(
    cohort: &Cohort,
    model: &Model,
    rankers: impl Iterator<Item = Result<(ArrayRef, Encoded)>>,
    lists: &mut Ragged<Application>,
) -> Result<bool> {
    let (ours, mut found) = (cohort.latest_colleges(), false);
    let mut applicants = vec![Vec::new(); ours.set.len()];
    let columns = model.colleges.ids.positions_of::<CollegeIndex>(&cohort.latest_ids()?);
    for (student, column) in columns.into_iter().enumerate() {
        for (at, application) in lists[student].iter().enumerate() {
            applicants[application.college].extend(column.map(|column| (student, at, column)));
        }
    }
    for shard in rankers {
        let (ids, rankers) = shard?;
        let colleges = ours.ids.positions_of::<CollegeIndex>(&ids);
        model.for_each_block(&rankers, |rows, scores| {
            for (college, row) in colleges[rows].iter().zip(scores.outer_iter()) {
                for &(student, at, column) in college.iter().flat_map(|&x| &applicants[x]) {
                    (lists.list_mut(student)[at].priority, found) =
                        (row[usize::from(column)].into(), true);
                }
            }
            Ok(())
        })?;
    }
    Ok(found)
}
