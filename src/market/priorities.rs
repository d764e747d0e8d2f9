//! The colleges' priorities over the students, for any pair that is asked about.

use arrow::array::ArrayRef;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{applicants::Applicants, coverage::Coverage};
use super::{priority_keys::PriorityKeys, seats::UNRANKED};
use crate::cohort::{GivenScores, Scenario};
use crate::input::{IdIndex, typed_like};
use crate::model::{PairScorer, RankingModel};
use crate::{error::Result, features::Encoded, index::CollegeIndex};

/// What a college makes of a student who is missing from its priorities.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unranked {
    #[default]
    Last,
    Unacceptable,
}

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

/// Where priorities come from.
#[derive(Clone, Copy)]
pub enum PriorityRule<'a> {
    /// The keys of `priority_by`: student columns and distance. Without any, the lottery decides.
    Keys(&'a [String]),
    /// The cohort's table.
    Table,
    Swapped(&'a SwappedRun),
}

enum PrioritySource<'a> {
    Lottery,
    Keys(PriorityKeys),
    /// Each student's scores, in order of college.
    Table(GivenScores),
    /// The run, each of our colleges' shard and row among its students, and each of our students'
    /// index among its colleges.
    Swapped(&'a SwappedRun, Vec<Option<(usize, usize)>>, Vec<Option<CollegeIndex>>),
}

pub struct Priorities<'a> {
    source: PrioritySource<'a>,
    /// Whether a college is new and has ranked nobody, so that it takes anyone by lot.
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

impl<'a> Priorities<'a> {
    /// Uses the scenario's own table or keys if it has any, and else `rule`. `baseline` has the
    /// students whom the cohort's table is about.
    pub fn new(
        rule: PriorityRule<'a>,
        unranked: Unranked,
        scenario: &'a Scenario,
        students: &Applicants,
        baseline: &Applicants,
    ) -> Result<Self> {
        let ids = &scenario.colleges.ids;
        let rule = scenario.priority_by.as_deref().map_or(rule, PriorityRule::Keys);
        let mut source = match (&scenario.priorities, rule) {
            (Some(table), _) => PrioritySource::Table(table.clone()),
            (_, PriorityRule::Keys([])) => PrioritySource::Lottery,
            (_, PriorityRule::Keys(keys)) => {
                PrioritySource::Keys(PriorityKeys::new(keys, students, &scenario.sites)?)
            }
            (_, PriorityRule::Table) => {
                let mut table = GivenScores::default();
                for &shard in &baseline.view.shards {
                    table.append(&baseline.view.cohort.priorities(shard)?);
                }
                if let Some((_, twins)) = &scenario.students {
                    let twins = twins.iter().map(|x| x.iter().flat_map(|&at| &table[at as usize]));
                    table = twins.map(Iterator::copied).collect();
                }
                PrioritySource::Table(table)
            }
            (_, PriorityRule::Swapped(run)) => {
                let typed = typed_like(ids, &baseline.view.cohort.latest_colleges().ids.array);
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
        let known = baseline.view.cohort.latest_colleges().set.len();
        let mut goes_by_lot = Vec::from_iter((0..ids.len()).map(|college| college >= known));
        let (mut takes_unranked, mut coverage) = (unranked == Unranked::Last, Coverage::default());
        match &mut source {
            PrioritySource::Table(table) => {
                (0..table.len())
                    .for_each(|student| table.list_mut(student).sort_unstable_by_key(|x| x.0));
                table.items().iter().for_each(|given| goes_by_lot[given.0] = false);
                coverage = Coverage::of(table, students, ids.len(), !takes_unranked);
            }
            PrioritySource::Swapped(_, rankers, _) => {
                goes_by_lot.iter_mut().zip(rankers).for_each(|(x, at)| *x &= at.is_none());
                // A run scores every pair but those that its own eligibility closes.
                takes_unranked = false;
            }
            PrioritySource::Keys(_) => goes_by_lot.fill(false),
            PrioritySource::Lottery => goes_by_lot.fill(true),
        }
        Ok(Self { source, goes_by_lot, takes_unranked, coverage })
    }

    /// Whether the priorities are a run's, which lacks the student or the college.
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

    /// What the scores measure, if there are any. Scores in different units cannot be compared.
    pub fn unit(&self) -> Option<String> {
        match &self.source {
            PrioritySource::Lottery => None,
            PrioritySource::Keys(keys) => keys.only.as_ref().map(|key| format!("column {key}")),
            PrioritySource::Table(_) => Some("table".to_owned()),
            PrioritySource::Swapped(..) => Some("run".to_owned()),
        }
    }

    /// The given score, or the value of the last key; not finite where there is none.
    pub fn score(&self, student: usize, college: CollegeIndex) -> f64 {
        let score = match &self.source {
            PrioritySource::Lottery => None,
            PrioritySource::Keys(keys) => Some(keys.last_key(student, college)),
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
        match &self.source {
            _ if self.goes_by_lot[college] => UNRANKED + 1,
            PrioritySource::Keys(keys) => keys.priority(student, college),
            _ => Some(self.score(student, college))
                .filter(|&x| x > f64::NEG_INFINITY)
                .map_or(UNRANKED, ordered),
        }
    }

    /// The student's rank by the keys after the distance. At equal priority the higher rank wins,
    /// and only then does the lottery decide.
    pub fn tie_rank(&self, student: usize) -> u32 {
        match &self.source {
            PrioritySource::Keys(keys) => keys.trailing[student],
            _ => 0,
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
