//! Gives out the seats of one market, on one set of lists and one lottery.

use super::contest::{Admitted, Claim, Contest, GUARANTEED, Pool, UNLISTED};
use super::{admissions::Admissions, fallback::nearest_seats, intake::Intake};
use crate::cohort::{Choice, Lists, break_ties, retain_choices};
use crate::index::{CollegeIndex, indexes};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SeatKind {
    Open,
    Guarantee,
    /// A seat of the reserve with this number.
    Reserve(u8),
    Swap,
    Fallback,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Seat {
    pub college: CollegeIndex,
    /// The college's place on the student's list, unless they did not list it.
    pub place: Option<u32>,
    pub kind: SeatKind,
}

pub struct Assignment {
    /// Each student's list, without the closed colleges, with its ties broken, and with a guaranteed
    /// college that they did not list at its end.
    pub lists: Lists,
    /// Each student's ticket in the lottery, of which the lower wins.
    pub tickets: Vec<u64>,
    /// The position on each student's list at which they were admitted, before swaps and the fallback.
    pub positions: Vec<Option<u32>>,
    pub seats: Vec<Option<Seat>>,
    /// The pool that admitted each student who has a position.
    pub(super) pools: Vec<u8>,
    pub(super) intakes: Vec<Intake>,
}

impl Contest<'_> {
    pub(super) fn kind_of(&self, pool: Pool) -> SeatKind {
        match pool {
            GUARANTEED => SeatKind::Guarantee,
            _ if pool == self.open_pool() => SeatKind::Open,
            _ => SeatKind::Reserve(pool as u8 - 1),
        }
    }
}

impl Assignment {
    /// `is_blank` says which students have no list at all, and so get no seat by the fallback.
    pub fn new<'a>(
        admissions: &Admissions,
        given: impl Iterator<Item = &'a [Choice]> + Clone,
        tickets: Vec<u64>,
        is_blank: &[bool],
    ) -> Self {
        let (colleges, mut list) = (&admissions.scenario.colleges, Vec::new());
        let choices = given.clone().map(<[_]>::len).sum::<usize>() + admissions.guarantees.len();
        let mut lists = Lists::with_capacity(tickets.len(), choices);
        for (student, given) in given.enumerate() {
            match given.iter().any(|choice| colleges.is_closed[choice.college]) {
                true => list = retain_choices(given, |college| !colleges.is_closed[college]),
                false => given.clone_into(&mut list),
            }
            break_ties(&mut list, &colleges.ids, tickets[student]);
            let guarantee = admissions.guarantees.get(student).copied().flatten();
            let unlisted = guarantee.filter(|&college| list.iter().all(|x| x.college != college));
            lists.push(
                list.iter()
                    .copied()
                    .chain(unlisted.map(|college| Choice { college, place: UNLISTED })),
            );
        }
        let (mut positions, mut seats) = (vec![None; lists.len()], vec![None; lists.len()]);
        let mut pools = vec![0; lists.len()];
        let intakes: Vec<_> = admissions.with_contest(&lists, &tickets, |contest| {
            let admitted = contest.admit();
            let mut seat = |student: u32, position: u32, kind| {
                let Choice { college, place } = lists[student as usize][position as usize];
                seats[student as usize] =
                    Some(Seat { college, place: (place != UNLISTED).then_some(place), kind });
            };
            for (Claim { student, position, .. }, pool) in admitted.iter().flat_map(Admitted::iter)
            {
                (positions[student as usize], pools[student as usize]) =
                    (Some(position), pool as u8);
            }
            for (student, (position, &pool)) in (0..).zip(positions.iter().zip(&pools)) {
                position.inspect(|&position| seat(student, position, contest.kind_of(pool.into())));
            }
            if admissions.scenario.rules.swaps {
                contest.swaps(&admitted).into_iter().for_each(|x| seat(x.0, x.1, SeatKind::Swap));
            }
            indexes(admitted.len()).zip(&admitted).map(|x| Intake::of(contest, x.0, x.1)).collect()
        });
        if let Some(surroundings) = &admissions.surroundings {
            let mut waiting =
                Vec::from_iter((0..seats.len()).filter(|&x| seats[x].is_none() && !is_blank[x]));
            waiting.sort_by_key(|&student| (tickets[student], admissions.turn(student)));
            let placed = intakes.iter().map(|intake| intake.placed.iter().sum::<u64>());
            let room = colleges.seats.iter().zip(placed).map(|x| x.0 - x.1).collect();
            let accepts = |student, college| admissions.merit(&tickets, student, college).is_ok();
            for (student, college) in
                nearest_seats(&waiting, room, |x| surroundings.distances(x), accepts)
            {
                seats[student] = Some(Seat { college, place: None, kind: SeatKind::Fallback });
            }
        }
        Self { lists, tickets, positions, seats, pools, intakes }
    }

    /// The choices that a student made, which is their list without an added guarantee.
    pub fn choices(&self, student: usize) -> &[Choice] {
        let list = &self.lists[student];
        &list[..list.len() - usize::from(list.last().is_some_and(|x| x.place == UNLISTED))]
    }

    /// The priority score of the last student whom a pool admitted. It is NaN if the college had seats
    /// left, and minus infinity if that student has no score.
    pub(super) fn pool_cutoff(
        &self,
        admissions: &Admissions,
        college: CollegeIndex,
        pool: Pool,
    ) -> f64 {
        let Intake { is_full, weakest, .. } = &self.intakes[college];
        let score = |student: u32| admissions.priorities.score(student as usize, college);
        weakest[pool]
            .filter(|_| *is_full)
            .map_or(f64::NAN, |x| score(x.student).max(f64::NEG_INFINITY))
    }

    /// The [cut-off](Self::pool_cutoff) of a college's open seats.
    pub fn cutoff(&self, admissions: &Admissions, college: CollegeIndex) -> f64 {
        self.pool_cutoff(admissions, college, self.intakes[college].placed.len() - 1)
    }

    /// Tells `visit` whether each of some `colleges` would admit a student who applied to it. One that
    /// they did not list is taken to stand at the end of their list.
    pub fn would_admit(
        &self,
        admissions: &Admissions,
        student: usize,
        colleges: &[CollegeIndex],
        mut visit: impl FnMut(usize, bool),
    ) {
        let (list, own) = (self.choices(student), self.seats[student].map(|seat| seat.college));
        admissions.with_contest(&self.lists, &self.tickets, |contest| {
            let admits = |college: CollegeIndex| {
                let position = list.iter().position(|x| x.college == college).unwrap_or(list.len());
                let claim = contest.claim(student as u32, college, position as u32);
                claim.is_ok_and(|claim| self.intakes[college].admits(contest, college, claim))
            };
            for (at, &college) in colleges.iter().enumerate() {
                visit(at, own == Some(college) || admits(college));
            }
        })
    }
}
