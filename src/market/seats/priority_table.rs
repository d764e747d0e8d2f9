//! The scores that the colleges give to the students: a table's, or those of a run with the sides
//! swapped.

use std::sync::Arc;

use arrow::array::ArrayRef;

use super::coverage::Coverage;
use crate::applicants::Applicants;
use crate::cohort::{GivenScores, Scenario, Unranked};
use crate::input::{IdIndex, typed_like};
use crate::model::{PairScorer, RankingModel};
use crate::{error::Result, features::Encoded, index::CollegeIndex};

/// The priority of a student whom a college has not ranked.
pub const UNRANKED: u64 = 0;

/// A model whose students are our colleges, and whose colleges are our students.
pub struct SwappedRun {
    model: RankingModel,
    /// The ids and the scorer of each shard of the model's students.
    shards: Vec<(ArrayRef, PairScorer)>,
}

impl SwappedRun {
    pub fn new(model: RankingModel, shards: Vec<(ArrayRef, Encoded)>) -> Result<Self> {
        let shards =
            shards.into_iter().map(|(ids, students)| Ok((ids, PairScorer::new(&model, students)?)));
        Ok(Self { shards: shards.collect::<Result<_>>()?, model })
    }
}

enum PrioritySource<'a> {
    /// Each student's scores, in order of college.
    Table(Arc<GivenScores>),
    /// The run, each of our colleges' shard and row among its students, and each of our students'
    /// index among its colleges.
    Swapped(&'a SwappedRun, Vec<Option<(usize, usize)>>, Vec<Option<CollegeIndex>>),
}

pub struct PriorityTable<'a> {
    source: PrioritySource<'a>,
    /// Whether a college is new and has ranked nobody, so that all are equal there.
    goes_by_lot: Vec<bool>,
    /// Whether a college gives a free seat to a student whom it has not ranked.
    pub takes_unranked: bool,
    pub coverage: Coverage,
}

/// An integer that rises with the score. −0 and +0 give the same one.
fn ordered(score: f64) -> u64 {
    let bits = (score + 0.0).to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

fn sorted(mut table: GivenScores) -> Arc<GivenScores> {
    (0..table.len()).for_each(|student| table.list_mut(student).sort_unstable_by_key(|x| x.0));
    Arc::new(table)
}

/// The cohort's table, which is read once for all the scenarios of these students.
fn shared_table(students: &Applicants) -> Result<Arc<GivenScores>> {
    if let Some(table) = students.priorities.get() {
        return Ok(table.clone());
    }
    let mut table = GivenScores::default();
    for &shard in &students.view.shards {
        table.append(&students.view.cohort.priorities(shard)?);
    }
    Ok(students.priorities.get_or_init(|| sorted(table)).clone())
}

impl<'a> PriorityTable<'a> {
    /// Takes the scenario's own table if it has one, else the `run`, and else the cohort's table,
    /// which is about the students of `baseline`.
    pub fn new(
        scenario: &Scenario,
        run: Option<&'a SwappedRun>,
        students: &Applicants,
        baseline: &Applicants,
    ) -> Result<Self> {
        let (ids, cohort) = (&scenario.colleges.ids, baseline.view.cohort);
        let source = match (&scenario.priorities, run) {
            (Some(table), _) => PrioritySource::Table(sorted(table.clone())),
            (_, None) => {
                let table = shared_table(baseline)?;
                PrioritySource::Table(match &scenario.students {
                    Some((_, twins)) => {
                        let twins =
                            twins.iter().map(|x| x.iter().flat_map(|&at| &table[at as usize]));
                        Arc::new(twins.map(Iterator::copied).collect())
                    }
                    None => table,
                })
            }
            (_, Some(run)) => {
                let typed = typed_like(ids, &cohort.latest_colleges().ids.array);
                let mut rankers = vec![None; ids.len()];
                for (shard, (theirs, _)) in run.shards.iter().enumerate() {
                    let rows = IdIndex::new(theirs.clone()).positions_of::<u32>(&typed);
                    for (ranker, row) in rankers.iter_mut().zip(rows) {
                        *ranker = ranker.or(row.map(|row| (shard, row as usize)));
                    }
                }
                let columns = run.model.colleges.ids.positions_of(&students.ids);
                PrioritySource::Swapped(run, rankers, columns)
            }
        };
        let known = cohort.latest_colleges().set.len();
        let mut goes_by_lot = Vec::from_iter((0..ids.len()).map(|college| college >= known));
        let (takes_unranked, coverage) = match &source {
            PrioritySource::Table(table) => {
                table.items().iter().for_each(|given| goes_by_lot[given.0] = false);
                let takes_unranked = scenario.rules.unranked == Unranked::Last;
                (takes_unranked, Coverage::of(table, students, ids.len(), !takes_unranked))
            }
            PrioritySource::Swapped(_, rankers, _) => {
                goes_by_lot.iter_mut().zip(rankers).for_each(|(x, at)| *x &= at.is_none());
                // A run scores every pair but those that its own eligibility closes.
                (false, Coverage::default())
            }
        };
        Ok(Self { source, goes_by_lot, takes_unranked, coverage })
    }

    pub fn is_run(&self) -> bool {
        matches!(self.source, PrioritySource::Swapped(..))
    }

    pub fn has_no_rows(&self) -> bool {
        matches!(&self.source, PrioritySource::Table(table) if table.items().is_empty())
    }

    /// Whether the scores are a run's, which lacks the student or the college.
    pub fn is_missing_from_run(&self, student: usize, college: CollegeIndex) -> bool {
        let PrioritySource::Swapped(_, rankers, columns) = &self.source else { return false };
        !self.goes_by_lot[college] && (rankers[college].is_none() || columns[student].is_none())
    }

    /// Whether the table cannot say what priority a student would have at a college that they did
    /// not list.
    pub fn is_unknown(&self, students: &Applicants, student: usize, college: CollegeIndex) -> bool {
        self.coverage.is_of_applications(college)
            && self.priority(student, college) == UNRANKED
            && students.stated[student].iter().all(|choice| choice.college != college)
    }

    /// The given score, or minus infinity.
    pub fn score(&self, student: usize, college: CollegeIndex) -> f64 {
        let score = match &self.source {
            PrioritySource::Table(table) => {
                let given = &table[student];
                given.binary_search_by_key(&college, |x| x.0).ok().map(|at| given[at].1)
            }
            PrioritySource::Swapped(run, rankers, columns) => {
                let score = |((shard, row), column): ((usize, _), _)| {
                    run.shards[shard].1.score(&run.model, row, column)
                };
                rankers[college].zip(columns[student]).map(score).map(f64::from)
            }
        };
        score.unwrap_or(f64::NEG_INFINITY)
    }

    /// The student's priority at the college. Higher is better.
    pub fn priority(&self, student: usize, college: CollegeIndex) -> u64 {
        match self.score(student, college) {
            _ if self.goes_by_lot[college] => UNRANKED + 1,
            score if score > f64::NEG_INFINITY => ordered(score),
            _ => UNRANKED,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_keep_their_order_as_integers() {
        let scores = [f64::MIN, -1.5, 0.0, 2.0, f64::INFINITY].map(ordered);
        assert!(
            scores.is_sorted_by(|a, b| a < b) && scores[0] > UNRANKED && ordered(-0.0) == scores[2]
        );
    }
}
