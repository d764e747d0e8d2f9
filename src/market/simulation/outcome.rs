//! What is measured in one draw of one market.

use std::cmp::Ordering;

use ndarray::Array2;

use super::{market::Market, moves::compare_seats};
use crate::seats::{Assignment, Seat};
use crate::{features::kilometres, index::CollegeIndex, index::indexes, random::derived};

#[derive(Clone, Copy, PartialEq)]
pub enum CollegeMeasure {
    FirstChoices,
    Applicants,
    Placed,
    Full,
    AdmittedShare,
    Cutoff,
}

impl CollegeMeasure {
    /// Each measure's value for a college that does not exist in a market.
    pub(super) const ABSENT: [f64; 6] = [0.0, 0.0, 0.0, 0.0, f64::NAN, f64::NAN];
}

#[derive(Clone, Copy, PartialEq)]
pub enum StudentMeasure {
    Unplaced,
    FirstChoice,
    Top3,
    Km,
    BetterOff,
    WorseOff,
    Dissimilarity,
}

pub const STUDENT_MEASURES: usize = 7;

/// How students fare against the same draw of the baseline.
#[derive(Default)]
pub struct Moves {
    /// How many get a seat that they like better.
    pub better_off: u32,
    /// How many lose their seat for a worse one, or because it is gone, by the college that takes
    /// them. The last entry counts the students who get no seat.
    pub displaced: Vec<u32>,
    /// Each slice's mean change in kilometres, over the students who have a seat in both.
    pub km: Vec<f64>,
}

/// A measure is NaN where it has no meaning. A cut-off is minus infinity where a student with no
/// score was admitted.
pub struct Outcome {
    pub colleges: Vec<[f64; 6]>,
    pub slices: Vec<[f64; STUDENT_MEASURES]>,
    /// The students of each of the population's groups who are placed at each college.
    pub placed: Array2<u32>,
    pub moves: Moves,
    /// It is the same in two draws in which everyone gets the same seat.
    pub digest: u64,
}

impl Outcome {
    /// `before` is the baseline, if this market has the same students.
    pub fn of(
        market: &Market,
        assignment: &Assignment,
        before: Option<(&Market, &Assignment)>,
    ) -> Self {
        let (seats, students) = (&market.scenario.colleges.seats, &market.students);
        let mut rows = vec![None; students.slices.len()];
        students.groups.iter().enumerate().for_each(|(row, &slice)| rows[slice] = Some(row));
        let (mut counts, mut digest) = (vec![[0u32; 5]; seats.len()], 0);
        let mut placed = Array2::zeros((students.groups.len(), seats.len()));
        for (student, (seat, admitted)) in
            assignment.seats.iter().zip(&assignment.positions).enumerate()
        {
            for (choice, position) in assignment.choices(student).iter().zip(0..) {
                let [first_choices, applicants, proposed, accepted, _] =
                    &mut counts[choice.college];
                *first_choices += u32::from(position == 0);
                *applicants += 1;
                *proposed += u32::from(admitted.is_none_or(|at| position <= at));
                *accepted += u32::from(*admitted == Some(position));
            }
            if let Some(Seat { college, .. }) = *seat {
                counts[college][4] += 1;
                digest ^= derived(derived(0, student), college.into());
                let rows = students.slices_of[student].iter().filter_map(|&x| rows[x as usize]);
                rows.for_each(|row| placed[[row, college.into()]] += 1);
            }
        }
        let of_college = |college: CollegeIndex| {
            let [first_choices, applicants, proposed, accepted, placed] =
                counts[college].map(f64::from);
            let (is_full, cutoff) =
                (placed >= seats[college] as f64, assignment.cutoff(&market.admissions, college));
            [first_choices, applicants, placed, f64::from(is_full), accepted / proposed, cutoff]
        };
        let (mut slices, moves) = of_students(market, assignment, before);
        for (row, &slice) in students.groups.iter().enumerate().skip(1) {
            slices[slice][StudentMeasure::Dissimilarity as usize] = dissimilarity(&placed, row);
        }
        Self {
            colleges: indexes(seats.len()).map(of_college).collect(),
            slices,
            placed,
            moves,
            digest,
        }
    }
}

/// The share of a group's placed students who would have to move for the group to be spread over
/// the colleges as everyone else is (Duncan and Duncan, 1955).
fn dissimilarity(placed: &Array2<u32>, group: usize) -> f64 {
    let (all, own) = (placed.row(0), placed.row(group));
    let [members, others] = [own.sum(), all.sum() - own.sum()].map(f64::from);
    let gap = |(all, own): (&u32, &u32)| {
        (f64::from(*own) / members - f64::from(all - own) / others).abs()
    };
    all.iter().zip(own).map(gap).sum::<f64>() / 2.0
}

/// Distances are summed in whole metres, so that the students' order changes no bit.
fn metres(market: &Market, assignment: &Assignment, student: usize) -> Option<i64> {
    let (home, seat) = (market.students.sites.get(student)?, assignment.seats[student]?);
    let km = kilometres(home, &market.scenario.sites[seat.college]);
    (!km.is_nan()).then(|| (1000.0 * km).round() as i64)
}

fn of_students(
    market: &Market,
    assignment: &Assignment,
    before: Option<(&Market, &Assignment)>,
) -> (Vec<[f64; STUDENT_MEASURES]>, Moves) {
    let (students, is_closed) = (&market.students, &market.scenario.colleges.is_closed);
    let mut sums = vec![[0i64; 10]; students.slices.len()];
    let mut moves =
        Moves { displaced: vec![0; before.map_or(0, |_| is_closed.len() + 1)], ..Moves::default() };
    for (student, seat) in assignment.seats.iter().enumerate() {
        let journey = metres(market, assignment, student);
        let longer =
            before.and_then(|(market, before)| Some(journey? - metres(market, before, student)?));
        let change = before.map_or(Ordering::Equal, |x| compare_seats(student, assignment, x.1));
        let is_gone = before.and_then(|x| x.1.seats[student]).is_some_and(|x| is_closed[x.college]);
        moves.better_off += u32::from(change.is_gt());
        if change.is_lt() || change.is_eq() && is_gone {
            moves.displaced[seat.map_or(is_closed.len(), |x| x.college.into())] += 1;
        }
        let within = |places| seat.and_then(|seat| seat.place).is_some_and(|place| place < places);
        let flags = [
            true,
            seat.is_none(),
            within(1),
            within(3),
            change.is_gt(),
            change.is_lt(),
            journey.is_some(),
            longer.is_some(),
        ];
        for &slice in &students.slices_of[student] {
            let terms = flags
                .map(i64::from)
                .into_iter()
                .chain([journey, longer].map(Option::unwrap_or_default));
            sums[slice as usize].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
    }
    let means = |sums: [i64; 10]| {
        let [all, unplaced, first, top_3, better, worse, located, in_both, metres, longer] =
            sums.map(|sum| sum as f64);
        moves.km.extend(before.map(|_| longer / in_both / 1000.0));
        let [better, worse] = [better, worse].map(|count| before.map_or(f64::NAN, |_| count / all));
        [
            unplaced / all,
            first / all,
            top_3 / all,
            metres / located / 1000.0,
            better,
            worse,
            f64::NAN,
        ]
    };
    (sums.into_iter().map(means).collect(), moves)
}
