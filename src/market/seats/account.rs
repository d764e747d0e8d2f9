//! Accounts for an assignment: its cut-offs, every refusal, and a check that it keeps the rules.

use rayon::prelude::*;

use super::admissions::Admissions;
use super::assignment::{Assignment, Seat, SeatKind};
use super::contest::{Claim, Contest, GUARANTEED, Reason, UNLISTED};
use crate::cohort::Lists;
use crate::error::{Error, Result};
use crate::index::{CollegeIndex, indexes};

pub struct CutoffRow {
    pub college: CollegeIndex,
    pub kind: SeatKind,
    pub capacity: u64,
    pub placed: u64,
    pub cutoff: Option<f64>,
}

/// A college that a student put above their seat. Rows sort by student, and then down the list.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct RefusalRow {
    pub student: u32,
    /// Twice the college's place, and 1 more unless it is closed, so that closed ones fall in between.
    order: u64,
    pub college: CollegeIndex,
    pub reason: Reason,
    /// The student's place in line, from 1, unless the college would not take them.
    pub waiting: Option<u32>,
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
                let (reason, waiting) = (Reason::Ineligible, None);
                refusals.extend(above.map(|x| RefusalRow {
                    student,
                    order: 2 * u64::from(x.place),
                    college: x.college,
                    reason,
                    waiting,
                }));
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

/// Also checks that each college has chosen by the rules among all who applied to it.
fn refusals(contest: &Contest, assignment: &Assignment) -> Result<Vec<RefusalRow>> {
    let mut applicants = vec![Vec::new(); contest.seats.len()];
    for ((student, list), admitted) in (0u32..).zip(contest.lists.iter()).zip(&assignment.positions)
    {
        let refused = list.iter().zip(0..admitted.unwrap_or(u32::MAX));
        refused.for_each(|(choice, position)| applicants[choice.college].push((student, position)));
    }
    let of_college = |(college, refused): (usize, Vec<(u32, u32)>)| {
        let (college, mut rows) = (CollegeIndex(college as u32), Vec::new());
        let mut refuse = |student: u32, position: u32, reason, waiting| {
            let place = contest.lists[student as usize][position as usize].place;
            let (order, is_above) =
                (2 * u64::from(place) + 1, place < place_of(assignment.seats[student as usize]));
            rows.extend(is_above.then_some(RefusalRow {
                student,
                order,
                college,
                reason,
                waiting,
            }));
            is_above
        };
        let mut claims =
            Vec::from_iter(assignment.admitted[college].iter().map(|x| (x.0, Some(x.1))));
        for (student, position) in refused {
            match contest.claim(student, college, position) {
                Ok(claim) => claims.push((claim, None)),
                Err(reason) => _ = refuse(student, position, reason, None),
            }
        }
        claims.sort_unstable_by_key(|claim| std::cmp::Reverse(claim.0));
        let (claims, pools): (Vec<Claim>, Vec<_>) = claims.into_iter().unzip();
        require(contest.choose(college, &claims) == pools, "passes over a stronger claim")?;
        let (reason, mut next) =
            (if contest.seats[college] == 0 { Reason::NoSeats } else { Reason::Full }, 1);
        for (claim, _) in claims.iter().zip(pools).filter(|x| x.1.is_none()) {
            next += u32::from(refuse(claim.student, claim.position, reason, Some(next)));
        }
        Ok(rows)
    };
    let rows: Vec<_> =
        applicants.into_par_iter().enumerate().map(of_college).collect::<Result<_>>()?;
    Ok(rows.into_iter().flatten().collect())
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
