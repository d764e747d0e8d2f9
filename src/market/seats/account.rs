//! Accounts for an assignment: its cut-offs, every refusal, and a check that it keeps the rules.

use std::cmp::Reverse;
use std::num::NonZeroU32;

use rayon::prelude::*;

use super::admissions::Admissions;
use super::assignment::{Assignment, Seat, SeatKind};
use super::contest::{Contest, GUARANTEED, Pool, Reason, UNLISTED};
use crate::cohort::{Choice, Lists};
use crate::error::{Error, Result};
use crate::index::{CollegeIndex, indexes};

/// The colleges are checked in so many groups. One group's applicants stand close enough together for
/// the cache, which those of a single college do not.
const COLLEGE_GROUPS: usize = 32;

pub struct CutoffRow {
    pub college: CollegeIndex,
    pub kind: SeatKind,
    pub capacity: u64,
    pub placed: u64,
    pub cutoff: Option<f64>,
}

/// A college that a student put above their seat. Rows sort by student, and then down the list.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct RefusalRow {
    pub student: u32,
    place: u32,
    /// A closed college has the place of the next open one, and so comes before it.
    is_open: bool,
    pub college: CollegeIndex,
    pub reason: Reason,
    /// The student's place in line, from 1, unless the college would not take them.
    pub waiting: Option<NonZeroU32>,
}

impl RefusalRow {
    fn new(student: u32, place: u32, college: CollegeIndex, reason: Reason) -> Self {
        let is_open = reason != Reason::Ineligible;
        Self { student, place, is_open, college, reason, waiting: None }
    }
}

pub struct Account {
    pub cutoffs: Vec<CutoffRow>,
    pub refusals: Vec<RefusalRow>,
}

fn require(holds: bool, fault: &str) -> Result<()> {
    holds
        .then_some(())
        .ok_or_else(|| Error::bug(&format!("the assignment {fault}, so it is not published")))
}

fn place_of(seat: Option<Seat>) -> u32 {
    seat.and_then(|seat| seat.place).unwrap_or(UNLISTED)
}

impl Account {
    /// Fails if the assignment breaks a rule. `closed` has the choices that eligibility took off each
    /// list.
    pub fn of(admissions: &Admissions, assignment: &Assignment, closed: &Lists) -> Result<Self> {
        admissions.with_contest(&assignment.lists, &assignment.tickets, |contest| {
            check_seats(contest, assignment)?;
            let mut refusals = refusals(contest, assignment)?;
            for (student, choices) in (0..).zip(closed.iter()) {
                // A guarantee holds even at a college that is closed to the student.
                let seat = assignment.seats[student as usize];
                let above = choices.iter().filter(|x| {
                    x.place <= place_of(seat) && seat.is_none_or(|seat| seat.college != x.college)
                });
                refusals.extend(
                    above.map(|x| RefusalRow::new(student, x.place, x.college, Reason::Ineligible)),
                );
            }
            refusals.par_sort_unstable();
            Ok(Self { cutoffs: cutoffs(admissions, contest, assignment), refusals })
        })
    }
}

/// Checks the final seats, after swaps and the fallback.
fn check_seats(contest: &Contest, assignment: &Assignment) -> Result<()> {
    let mut placed = vec![0; contest.seats.len()];
    assignment.seats.iter().flatten().for_each(|seat| placed[seat.college] += 1);
    require(placed.iter().zip(contest.seats).all(|x| x.0 <= x.1), "puts a college over its seats")?;
    assignment.seats.par_iter().enumerate().try_for_each(|(student, seat)| {
        let (list, admitted) = (&contest.lists[student], assignment.positions[student]);
        let position = |college| list.iter().position(|x| x.college == college).map(|at| at as u32);
        let is_within = |last: Option<u32>| {
            last.is_none_or(|last| {
                seat.and_then(|x| position(x.college)).is_some_and(|at| at <= last)
            })
        };
        let guarantee = contest.guarantees.get(student).copied().flatten();
        require(is_within(guarantee.and_then(position)), "leaves a student under their guarantee")?;
        require(is_within(admitted), "makes a student worse off by a swap")?;
        let is_acceptable =
            seat.is_none_or(|x| contest.claim(student as u32, x.college, 0).is_ok());
        require(is_acceptable, "gives a seat to a student whom the college refuses")
    })
}

/// A choice that a college has admitted or refused.
#[derive(Clone)]
struct Application {
    student: u32,
    position: u32,
    college: CollegeIndex,
    place: u32,
    /// The pool that admitted it.
    pool: Option<u8>,
    /// Whether the student put the college above their final seat.
    is_above: bool,
}

/// Also checks that each college has chosen by the rules among all who applied to it.
fn refusals(contest: &Contest, assignment: &Assignment) -> Result<Vec<RefusalRow>> {
    let Assignment { lists, positions, pools, seats, .. } = assignment;
    let (colleges, width) = (contest.seats.len(), contest.seats.len().div_ceil(COLLEGE_GROUPS));
    let mut groups = vec![Vec::new(); COLLEGE_GROUPS];
    for (student, list) in (0u32..).zip(lists.iter()) {
        let at = student as usize;
        let (admitted, own) = (positions[at], place_of(seats[at]));
        for (&Choice { college, place }, position) in
            list.iter().zip(0..=admitted.unwrap_or(u32::MAX))
        {
            let (pool, is_above) = ((admitted == Some(position)).then_some(pools[at]), place < own);
            let application = Application { student, position, college, place, pool, is_above };
            groups[usize::from(college) / width].push(application);
        }
    }
    let of_group = |(group, applications): (usize, Vec<Application>)| {
        let (mut by_college, mut rows) = (vec![Vec::new(); width], Vec::new());
        for Application { student, position, college, place, pool, is_above } in applications {
            let above = is_above.then_some(place);
            match contest.claim(student, college, position) {
                Ok(claim) => by_college[usize::from(college) % width].push((claim, pool, above)),
                Err(reason) => {
                    require(pool.is_none(), "admits a student whom the college refuses")?;
                    rows.extend(above.map(|x| RefusalRow::new(student, x, college, reason)));
                }
            }
        }
        for (college, mut all) in (group * width..colleges).zip(by_college) {
            let college = CollegeIndex(college as u32);
            all.sort_unstable_by_key(|x| Reverse(x.0));
            let chosen = contest.choose(college, &Vec::from_iter(all.iter().map(|x| x.0)));
            let is_same = chosen.into_iter().eq(all.iter().map(|x| x.1.map(Pool::from)));
            require(is_same, "passes over a stronger claim")?;
            let reason = if contest.seats[college] == 0 { Reason::NoSeats } else { Reason::Full };
            let line =
                all.iter().filter(|x| x.1.is_none()).filter_map(|x| Some((x.0.student, x.2?)));
            rows.extend(line.zip(1..).map(|((student, place), waiting)| RefusalRow {
                waiting: NonZeroU32::new(waiting),
                ..RefusalRow::new(student, place, college, reason)
            }));
        }
        Ok(rows)
    };
    let rows: Vec<_> = groups.into_par_iter().enumerate().map(of_group).collect::<Result<_>>()?;
    Ok(rows.concat())
}

/// Each kind of seat in the order in which it is filled. A kind has the seats that the earlier ones
/// have left, or for a reserve at most its own.
fn cutoffs(admissions: &Admissions, contest: &Contest, assignment: &Assignment) -> Vec<CutoffRow> {
    let (mut rows, mut by_fallback) = (Vec::new(), vec![0; contest.seats.len()]);
    let seats = assignment.seats.iter().flatten().filter(|seat| seat.kind == SeatKind::Fallback);
    seats.for_each(|seat| by_fallback[seat.college] += 1);
    for college in indexes::<CollegeIndex>(contest.seats.len()) {
        let (mut left, pools) = (contest.seats[college], &assignment.intakes[college].placed);
        for (pool, &placed) in pools.iter().enumerate().skip(contest.guarantees.is_empty().into()) {
            let capacity = match pool {
                GUARANTEED => placed,
                _ => contest.quotas[college].get(pool - 1).map_or(left, |&quota| quota.min(left)),
            };
            let cutoff = Some(assignment.pool_cutoff(admissions, college, pool));
            let cutoff = cutoff.filter(|x| x.is_finite() && placed == capacity);
            rows.push(CutoffRow { college, kind: contest.kind_of(pool), capacity, placed, cutoff });
            left -= placed;
        }
        if admissions.surroundings.is_some() {
            let (kind, placed) = (SeatKind::Fallback, by_fallback[college]);
            rows.push(CutoffRow { college, kind, capacity: left, placed, cutoff: None });
        }
    }
    rows
}
