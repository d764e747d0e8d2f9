//! Gives out the seats of one market, on one set of lists and one lottery.

use std::cmp::Reverse;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::applications::{Applications, Draw};
use super::priorities::{Priorities, PriorityRule, Unranked};
use super::seats::{Application, UNRANKED, deferred_acceptance};
use super::{applicants::Applicants, lists::Drawer};
use crate::cohort::{Choice, Scenario, break_ties, retain_choices};
use crate::error::{Result, bail};
use crate::{input::id_texts, kernels::ABSENT, monitor::Monitor, ragged::Ragged, random::named};

/// Each vector has an entry for each student.
pub struct Assignment {
    /// Each student's list, without the closed colleges and with its ties broken.
    pub lists: Ragged<Application>,
    /// Each student's tie-break number. At equal priority, the lower number wins.
    pub order: Vec<u32>,
    /// The position on each student's list of the seat that they get.
    pub positions: Vec<Option<u32>>,
}

/// How many students got which choice.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Placements {
    /// How many got their first choice, their second, and so on.
    pub by_rank: Vec<u64>,
    pub unplaced: u64,
    /// How many students, placed or not, had a list drawn from the model.
    pub predicted: u64,
}

/// Each student's number, from 1 for the lowest key.
fn numbered<K: Ord + Send>(keys: impl Iterator<Item = K>) -> Vec<u32> {
    let mut order = Vec::from_iter(keys.zip(0u32..));
    order.par_sort_unstable();
    let mut numbers = vec![0; order.len()];
    for ((_, student), number) in order.into_iter().zip(1..) {
        numbers[student as usize] = number;
    }
    numbers
}

impl Assignment {
    pub fn new<'a>(
        lists: impl Iterator<Item = &'a [Choice]>,
        tickets: &[u64],
        scenario: &Scenario,
        priorities: &Priorities,
    ) -> Self {
        let (colleges, mut list) = (&scenario.colleges, Vec::new());
        let mut applications = Ragged::with_capacity(tickets.len(), tickets.len());
        for (student, given) in lists.enumerate() {
            match given.iter().any(|choice| colleges.is_closed[choice.college]) {
                true => list = retain_choices(given, |college| !colleges.is_closed[college]),
                false => given.clone_into(&mut list),
            }
            break_ties(&mut list, &colleges.ids, tickets[student]);
            let apply = |&Choice { college, place }| Application {
                college,
                place,
                priority: priorities.priority(student, college),
            };
            applications.push(list.iter().map(apply));
        }
        let tie_ranks = (0..tickets.len()).map(|student| Reverse(priorities.tie_rank(student)));
        let order = numbered(tie_ranks.zip(tickets.iter().copied()));
        let positions =
            deferred_acceptance(&applications, &order, &colleges.seats, priorities.takes_unranked);
        Self { lists: applications, order, positions }
    }

    pub fn seat(&self, student: usize) -> Option<Application> {
        Some(self.lists[student][self.positions[student]? as usize])
    }

    pub fn seats(&self) -> impl Iterator<Item = Option<Application>> {
        (0..self.positions.len()).map(|student| self.seat(student))
    }

    /// Fails if seats would go by priorities that nobody knows. `key` is the setting that names
    /// them.
    pub fn check_ranked(
        &self,
        students: &Applicants,
        priorities: &Priorities,
        key: &str,
    ) -> Result<()> {
        let (mut strangers, mut drawn, mut lacking, mut has_unknown) = (0, 0, 0, false);
        let has_gaps = self.lists.items().iter().any(|x| x.priority == UNRANKED);
        for (student, list) in self.lists.iter().enumerate().filter(|_| has_gaps) {
            let stated =
                foldhash::HashSet::from_iter(students.stated[student].iter().map(|x| x.college));
            for Application { college, priority, .. } in list {
                strangers += usize::from(priorities.is_missing_from_run(student, *college));
                if !stated.contains(college) {
                    (drawn, lacking) = (drawn + 1, lacking + usize::from(*priority == UNRANKED));
                    has_unknown |=
                        *priority == UNRANKED && priorities.coverage.is_of_applications(*college);
                }
            }
        }
        if strangers > 0 {
            bail!(
                "the run that {key} names lacks the student or the college of {strangers} \
                 application(s); it must have these colleges as its students, and these students as \
                 its colleges, so run it again on the same tables"
            );
        } else if has_unknown || !priorities.coverage.is_enough(drawn, lacking) {
            bail!(
                "{key} has no row for {lacking} of the {drawn} choices that were drawn from the \
                 model, as when it holds only the applications that were made; give it a row for \
                 every pair, or order the students by their own columns with `priority_by`"
            );
        }
        Ok(())
    }

    pub fn placements(&self, students: &Applicants) -> Placements {
        let places = || self.seats().flatten().map(|seat| seat.place as usize);
        let mut by_rank = vec![0; places().max().map_or(0, |last| last + 1)];
        places().for_each(|place| by_rank[place] += 1);
        let predicted = students.is_drawn.iter().copied().map(u64::from).sum();
        Placements { by_rank, unplaced: (students.len() - places().count()) as u64, predicted }
    }
}

/// The assignment of `[assign]`, and each student's number in its lottery. Without a `drawer`,
/// every list must be stated.
pub fn assign_once(
    students: &Applicants,
    drawer: Option<&Drawer>,
    (rule, unranked): (PriorityRule, Unranked),
    seed: u64,
    monitor: &Monitor,
) -> Result<(Assignment, Vec<u32>)> {
    let cohort = students.view.cohort;
    let baseline = &Scenario::baseline(cohort)?;
    let priorities = &Priorities::new(rule, unranked, baseline, students, students)?;
    let mut drawn = Vec::new();
    if let Some(drawer) = drawer {
        let (counts, seats) = (&drawer.lists.counts, cohort.capacities()?);
        let offsets = &mut drawer.appeals(counts, &seats).offsets();
        // A college with no seats that nobody has ever listed would only disturb the drawn lists.
        for (college, id) in drawer.model.colleges.ids.texts.iter().enumerate() {
            let mut known = counts.iter().filter_map(|period| period.colleges.get(id));
            if seats[college] == 0.0 && known.all(|x| x.chosen == [0.0; 2]) {
                offsets.iter_mut().for_each(|offsets| offsets[college] = ABSENT);
            }
        }
        let draws = &[Draw { number: 0, offsets: vec![[offsets.clone(), offsets.clone()]] }];
        drawn = Applications { drawer, offsets, students, entrants: &[], draws }.lists(monitor)?;
    }
    let parts =
        drawn.iter().map(|part| &part[0][0]).chain(drawer.is_none().then_some(&students.stated));
    let lottery = named(seed, "lottery");
    let tickets =
        Vec::from_iter(id_texts(&students.ids).iter().map(|id| named(lottery, id.unwrap_or(""))));
    let lists = parts.flat_map(Ragged::iter);
    let assignment = Assignment::new(lists, &tickets, baseline, priorities);
    assignment.check_ranked(students, priorities, "`assign.priorities`")?;
    Ok((assignment, numbered(tickets.iter())))
}
