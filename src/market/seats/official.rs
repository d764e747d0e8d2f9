//! The one assignment that a run publishes.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::account::Account;
use super::admissions::Admissions;
use super::assignment::Assignment;
use crate::applicants::{Applicants, seeds_of};
use crate::applications::{Applications, Draw};
use crate::{cohort::Lists, lists::Drawer};
use crate::{error::Result, kernels::ABSENT, monitor::Monitor, random::named};

/// How many students got which choice.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Placements {
    /// How many got their first choice, their second, and so on.
    pub by_rank: Vec<u64>,
    /// How many got a college that they had not listed, by a guarantee or the fallback.
    pub unlisted: u64,
    pub unplaced: u64,
    /// How many students, placed or not, had a list drawn from the model.
    pub predicted: u64,
}

pub struct OfficialResult {
    pub assignment: Assignment,
    /// Each student's number in the lottery, from 1. The lowest wins, and a family shares one.
    pub lottery: Vec<u32>,
    pub account: Account,
    pub placements: Placements,
}

fn numbered(tickets: &[u64]) -> Vec<u32> {
    let (mut order, mut numbers) =
        (Vec::from_iter(tickets.iter().copied().zip(0u32..)), vec![0; tickets.len()]);
    order.par_sort_unstable();
    for (equals, number) in order.chunk_by(|a, b| a.0 == b.0).zip(1..) {
        equals.iter().for_each(|&(_, student)| numbers[student as usize] = number);
    }
    numbers
}

fn placements(assignment: &Assignment, students: &Applicants) -> Placements {
    let places = || assignment.seats.iter().filter_map(|&seat| Some(seat?.place? as usize));
    let mut by_rank = vec![0; places().max().map_or(0, |last| last + 1)];
    places().for_each(|place| by_rank[place] += 1);
    let placed = assignment.seats.iter().flatten().count();
    let [unlisted, unplaced] =
        [placed - places().count(), students.len() - placed].map(|x| x as u64);
    let predicted = students.is_drawn.iter().copied().map(u64::from).sum();
    Placements { by_rank, unlisted, unplaced, predicted }
}

/// Gives out the seats, and checks the result. Without a `drawer`, every list must be stated.
pub fn assign_once(
    admissions: &Admissions,
    students: &Applicants,
    drawer: Option<&Drawer>,
    seed: u64,
    monitor: &Monitor,
) -> Result<OfficialResult> {
    let (cohort, mut drawn) = (students.view.cohort, Vec::new());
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
    let seed = named(seed, "lottery");
    let own = seeds_of(&students.ids, seed).into_iter().enumerate();
    let tickets = own.map(|(student, own)| admissions.lottery_seed(student, own, seed)).collect();
    let assignment =
        Assignment::new(admissions, parts.flat_map(Lists::iter), tickets, &students.is_blank);
    admissions.check(students, &assignment.lists)?;
    monitor.check_cancelled()?;
    let account = || {
        let closed = students.view.shards.iter().map(|&shard| cohort.closed_choices(shard));
        Account::of(admissions, &assignment, &Lists::joined(closed.collect::<Result<_>>()?))
    };
    let (account, (lottery, placements)) =
        rayon::join(account, || (numbered(&assignment.tickets), placements(&assignment, students)));
    Ok(OfficialResult { assignment, lottery, account: account?, placements })
}
