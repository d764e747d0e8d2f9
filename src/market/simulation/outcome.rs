//! What is measured in one draw of one market.

use super::market::Market;
use crate::assignment::Assignment;
use crate::features::kilometres;
use crate::index::CollegeIndex;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CollegeMeasure {
    FirstChoices,
    Applicants,
    Placed,
    Full,
    AdmittedShare,
    Cutoff,
}

impl CollegeMeasure {
    pub const ALL: [Self; 6] = [
        Self::FirstChoices,
        Self::Applicants,
        Self::Placed,
        Self::Full,
        Self::AdmittedShare,
        Self::Cutoff,
    ];

    /// Its value where there is no such college.
    pub(super) const ABSENT: [f64; 6] = [0.0, 0.0, 0.0, 0.0, f64::NAN, f64::NAN];
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StudentMeasure {
    Unplaced,
    FirstChoice,
    Top3,
    Km,
}

impl StudentMeasure {
    pub const ALL: [Self; 4] = [Self::Unplaced, Self::FirstChoice, Self::Top3, Self::Km];
}

/// A student's priority at a college, and what breaks a tie. Higher is better.
pub type Claim = (u64, u32);

/// How students fare against the same draw of the baseline.
#[derive(Default)]
pub struct Moves {
    /// How many get a seat that they like better.
    pub better_off: u32,
    /// Those who lose their seat for a worse one, by the college that takes them, and last, with none.
    pub displaced: Vec<u32>,
}

/// A measure is NaN where it has no meaning. A cut-off is minus infinity where a student with no
/// score was admitted.
pub struct Outcome {
    pub colleges: Vec<[f64; 6]>,
    pub slices: Vec<[f64; 4]>,
    /// For each college that is full, the weakest claim that it admits.
    pub weakest: Vec<Option<Claim>>,
    pub moves: Moves,
}

impl Outcome {
    /// `before` has each student's seat in the baseline, if this market has the same students.
    pub fn of(
        market: &Market,
        assignment: &Assignment,
        before: Option<&[Option<CollegeIndex>]>,
    ) -> Self {
        let seats = &market.scenario.colleges.seats;
        let (mut counts, mut last) =
            (vec![[0u32; 4]; seats.len()], vec![None::<(Claim, usize)>; seats.len()]);
        for (student, list) in assignment.lists.iter().enumerate() {
            let proposals = assignment.positions[student].map_or(list.len(), |at| at as usize + 1);
            for (position, application) in list.iter().enumerate() {
                let [first_choices, applicants, proposed, _] = &mut counts[application.college];
                *first_choices += u32::from(position == 0);
                *applicants += 1;
                *proposed += u32::from(position < proposals);
            }
            if let Some(seat) = assignment.seat(student) {
                let claim = ((seat.priority, !assignment.order[student]), student);
                last[seat.college] =
                    Some(last[seat.college].map_or(claim, |other| other.min(claim)));
                counts[seat.college][3] += 1;
            }
        }
        let is_full = |j: usize| u64::from(counts[j][3]) >= seats[j];
        let of_college = |j: usize| {
            let [first_choices, applicants, proposed, placed] = counts[j].map(f64::from);
            let score = |student| market.priorities.score(student, CollegeIndex(j as u32));
            let cutoff = last[j].map_or(f64::NAN, |x| score(x.1).max(f64::NEG_INFINITY));
            [first_choices, applicants, placed, f64::from(is_full(j)), placed / proposed, cutoff]
        };
        Self {
            colleges: (0..seats.len()).map(of_college).collect(),
            slices: of_slices(market, assignment),
            weakest: (0..seats.len())
                .map(|j| last[j].filter(|_| is_full(j)).map(|x| x.0))
                .collect(),
            moves: before.map(|before| moves(assignment, before, seats.len())).unwrap_or_default(),
        }
    }
}

/// Distances are summed in whole metres, so that the students' order changes no bit.
fn of_slices(market: &Market, assignment: &Assignment) -> Vec<[f64; 4]> {
    let students = &market.students;
    let mut sums = vec![[0u64; 6]; students.slices.len()];
    for (student, seat) in assignment.seats().enumerate() {
        let km = seat
            .zip(students.sites.get(student))
            .map(|(x, home)| kilometres(home, &market.scenario.sites[x.college]));
        let metres = km.filter(|km| !km.is_nan()).map(|km| (1000.0 * km).round() as u64);
        let within = |places| u64::from(seat.is_some_and(|seat| seat.place < places));
        let terms = [
            1,
            u64::from(seat.is_none()),
            within(1),
            within(3),
            u64::from(metres.is_some()),
            metres.unwrap_or(0),
        ];
        for &slice in &students.slices_of[student] {
            sums[slice as usize].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
    }
    let means = |sums: [u64; 6]| {
        let [all, unplaced, first, top_3, located, metres] = sums.map(|sum| sum as f64);
        [unplaced / all, first / all, top_3 / all, metres / located / 1000.0]
    };
    sums.into_iter().map(means).collect()
}

fn moves(assignment: &Assignment, before: &[Option<CollegeIndex>], colleges: usize) -> Moves {
    let mut moves = Moves { better_off: 0, displaced: vec![0; colleges + 1] };
    for (student, (now, &before)) in
        assignment.seats().zip(before).enumerate().filter(|(_, x)| x.0.map(|x| x.college) != *x.1)
    {
        let below = assignment.positions[student]
            .map_or(&[][..], |at| &assignment.lists[student][at as usize..]);
        match before {
            Some(college) if below.iter().all(|x| x.college != college) => {
                moves.displaced[now.map_or(colleges, |seat| seat.college.into())] += 1
            }
            _ => moves.better_off += 1,
        }
    }
    moves
}
