//! The colleges' order of the students, by the keys of `priority_by`, for any pair that is asked
//! about. No table of all pairs is made.

use std::cmp::Ordering;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::priority_table::{PriorityTable, SwappedRun, UNRANKED};
use crate::applicants::Applicants;
use crate::cohort::{PriorityColumn, PriorityKey, Scenario};
use crate::error::{Result, bail};
use crate::features::{Site, kilometres};
use crate::{index::CollegeIndex, input::folded, ragged::Ragged};

/// One key, or a run of the students' own columns, as some bits of a priority.
enum KeyBits {
    Ranks(Vec<u32>),
    /// Each student's match keys, and each college's.
    Same((Ragged<u64>, Ragged<u64>)),
    Distance {
        is_near_first: bool,
    },
    Table,
}

enum ScoreSource {
    Column(Vec<f64>),
    Distance,
    Table,
}

/// What a priority score measures. Scores in different units cannot be compared.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScoreUnit {
    name: String,
    pub is_low_first: bool,
    /// Whether the scores are days since 1970.
    pub is_date: bool,
}

#[derive(Default)]
pub struct Priorities<'a> {
    /// The keys, but for any columns at the end, each with its number of bits.
    leading: Vec<(KeyBits, u32)>,
    /// Each student's rank by the columns at the end, if there are any.
    trailing: Vec<u32>,
    /// The students' locations and the colleges', if distance is a key.
    sites: [Vec<Site>; 2],
    pub table: Option<PriorityTable<'a>>,
    /// The priority score is the first key that is no tier. A tier only says yes or no.
    score: Option<(ScoreSource, ScoreUnit)>,
    /// Whether every other key is a tier.
    pub has_one_score: bool,
}

/// Each student's rank by `columns`. Equal students share a rank, and a blank is below any value.
fn ranks(columns: &[Vec<f64>]) -> Vec<u32> {
    let compare = |a: usize, b: usize| {
        let value = |column: &Vec<f64>, at: usize| Some(column[at]).filter(|x| !x.is_nan());
        let each = columns.iter().filter_map(|x| value(x, a).partial_cmp(&value(x, b)));
        each.fold(Ordering::Equal, Ordering::then)
    };
    let students = columns.first().map_or(0, Vec::len);
    let (mut order, mut ranks) = (Vec::from_iter(0..students), vec![0; students]);
    order.par_sort_unstable_by(|&a, &b| compare(a, b));
    for (equals, rank) in order.chunk_by(|&a, &b| compare(a, b).is_eq()).zip(0..) {
        equals.iter().for_each(|&student| ranks[student] = rank);
    }
    ranks
}

impl<'a> Priorities<'a> {
    /// A `run` with the sides swapped stands for the table, unless the scenario has its own.
    /// `baseline` has the students whom the cohort's table is about.
    pub fn new(
        scenario: &Scenario,
        run: Option<&'a SwappedRun>,
        students: &Applicants,
        baseline: &Applicants,
    ) -> Result<Self> {
        let stored = students.view.cohort.rule_columns(&students.view.shards);
        let (mut all, mut columns, mut scores) = (Self::default(), Vec::new(), Vec::new());
        let unit = |name: &str, is_low_first, is_date| ScoreUnit {
            name: folded(name),
            is_low_first,
            is_date,
        };
        for key in scenario.rules.keys() {
            let bits = match key {
                PriorityKey::Column(name, sign) => {
                    let PriorityColumn { values, has_unit, is_date } = stored.order(name)?;
                    let is_low_first = sign == Some(true);
                    columns
                        .push(values.iter().map(|&x| if is_low_first { -x } else { x }).collect());
                    let is_tier =
                        has_unit && values.iter().all(|x| x.is_nan() || [0.0, 1.0].contains(x));
                    if !is_tier || scenario.rules.priority_by.len() == 1 {
                        let unit = unit(name, is_low_first, is_date);
                        scores.push(has_unit.then_some((ScoreSource::Column(values), unit)));
                    }
                    continue;
                }
                PriorityKey::Same(names) => {
                    (KeyBits::Same(stored.compared(names, &scenario.colleges.columns)?), 1)
                }
                PriorityKey::Distance { is_near_first } => {
                    all.sites = [students.sites()?, scenario.sites.clone()];
                    if all.sites.iter().any(|sites| sites.iter().all(|site| site[0].is_nan())) {
                        bail!(
                            "`priority_by` names \"distance\", but no student or no college has a location, so \
                             the lottery would decide; check the columns of `location`"
                        );
                    }
                    scores.push(Some((
                        ScoreSource::Distance,
                        unit("distance", is_near_first, false),
                    )));
                    (KeyBits::Distance { is_near_first }, u32::BITS)
                }
                PriorityKey::Table => {
                    let table =
                        all.table.insert(PriorityTable::new(scenario, run, students, baseline)?);
                    let name = if table.is_run() { "(run)" } else { "(table)" };
                    let unit =
                        ScoreUnit { name: name.to_owned(), is_low_first: false, is_date: false };
                    scores.push(Some((ScoreSource::Table, unit)));
                    (KeyBits::Table, u64::BITS)
                }
            };
            let earlier = ranks(&std::mem::take(&mut columns));
            let width = earlier.iter().max().map(|last| u32::BITS - last.leading_zeros());
            all.leading.extend(
                width.map(|width| (KeyBits::Ranks(earlier), width)).into_iter().chain([bits]),
            );
        }
        if all.leading.iter().map(|key| key.1).sum::<u32>() > u128::BITS {
            bail!(
                "`priority_by` has too many graded columns before its last pair, distance or table; \
                 the first few already order the students, so remove one"
            );
        }
        (all.trailing, all.has_one_score) = (ranks(&columns), scores.len() == 1);
        Ok(Self { score: scores.into_iter().next().flatten(), ..all })
    }

    pub fn unit(&self) -> Option<&ScoreUnit> {
        self.score.as_ref().map(|score| &score.1)
    }

    fn kilometres(&self, student: usize, college: CollegeIndex) -> f32 {
        kilometres(&self.sites[0][student], &self.sites[1][college])
    }

    /// The priority score; not finite where there is none.
    pub fn score(&self, student: usize, college: CollegeIndex) -> f64 {
        match (&self.score, &self.table) {
            (Some((ScoreSource::Column(values), _)), _) => values[student],
            (Some((ScoreSource::Distance, _)), _) => self.kilometres(student, college).into(),
            (Some((ScoreSource::Table, _)), Some(table)) => table.score(student, college),
            _ => f64::NAN,
        }
    }

    /// The student's priority at the college, and their rank among equals there. Higher is better.
    /// `None` if the college refuses a student whom it has not ranked.
    #[inline(always)]
    pub fn priority(&self, student: usize, college: CollegeIndex) -> Option<(u128, u32)> {
        let mut priority = 0;
        for (key, width) in &self.leading {
            let bits: u64 = match key {
                KeyBits::Ranks(ranks) => ranks[student].into(),
                KeyBits::Same((ours, theirs)) => {
                    ours[student].iter().any(|key| theirs[college].contains(key)).into()
                }
                // The bits of a distance rise with it, and an unknown one comes last.
                KeyBits::Distance { is_near_first } => match self.kilometres(student, college) {
                    km if km.is_nan() => 0,
                    km if *is_near_first => (!km.abs().to_bits()).into(),
                    km => (km.abs().to_bits() + 1).into(),
                },
                KeyBits::Table => {
                    let table = self.table.as_ref()?;
                    Some(table.priority(student, college))
                        .filter(|&x| x != UNRANKED || table.takes_unranked)?
                }
            };
            priority = priority << width | u128::from(bits);
        }
        Some((priority, self.trailing.get(student).copied().unwrap_or(0)))
    }
}
