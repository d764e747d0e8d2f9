//! What is measured in one draw of one market.

use super::market::Market;
use crate::assignment::Assignment;
use crate::features::kilometres;
use crate::index::CollegeIndex;

#[derive(Clone, Copy)]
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

#[derive(Clone, Copy)]
pub enum StudentMeasure {
    Unplaced,
    FirstChoice,
    Top3,
    Km,
}

/// A student's priority at a college, and what breaks a tie. Higher is better.
pub type Claim = (u64, u32);

/// How students fare against the same draw of the baseline.
#[derive(Default)]
pub struct Moves {
    /// How many get a seat that they like better.
    pub better_off: u32,
    /// How many lose their seat for a worse one, by the college that takes them. The last entry
    /// counts the students who get no seat.
    pub displaced: Vec<u32>,
}

/// A measure is NaN where it has no meaning. A cut-off is minus infinity where a student with no
/// score was admitted.
pub struct Outcome {
    pub colleges: Vec<[f64; 6]>,
    pub slices: Vec<[f64; 4]>,
    /// The weakest claim that each college admits, if it is full.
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
        let mut counts = vec![[0u32; 4]; seats.len()];
        let mut last = vec![None::<(Claim, usize)>; seats.len()];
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
        let weakest = |j: usize| last[j].filter(|_| is_full(j)).map(|(claim, _)| claim);
        Self {
            colleges: (0..seats.len()).map(of_college).collect(),
            slices: of_slices(market, assignment),
            weakest: (0..seats.len()).map(weakest).collect(),
            moves: before.map(|before| moves(assignment, before, seats.len())).unwrap_or_default(),
        }
    }
}

/// Distances are summed in whole metres, so that the students' order changes no bit.
fn of_slices(market: &Market, assignment: &Assignment) -> Vec<[f64; 4]> {
    let students = &market.students;
    let mut sums = vec![[0u64; 6]; students.slices.len()];
    for (student, seat) in assignment.seats().enumerate() {
        let journey = seat.zip(students.sites.get(student));
        let km = journey.map(|(x, home)| kilometres(home, &market.scenario.sites[x.college]));
        let metres = km.filter(|km| !km.is_nan()).map(|km| (1000.0 * km).round() as u64);
        let within = |places| u64::from(seat.is_some_and(|seat| seat.place < places));
        let (unplaced, located) = (u64::from(seat.is_none()), u64::from(metres.is_some()));
        let terms = [1, unplaced, within(1), within(3), located, metres.unwrap_or(0)];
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
    let seats = assignment.seats().map(|seat| Some(seat?.college)).zip(before).enumerate();
    for (student, (now, &before)) in seats.filter(|(_, (now, before))| now != *before) {
        let below = assignment.positions[student]
            .map_or(&[][..], |at| &assignment.lists[student][at as usize..]);
        match before {
            Some(college) if below.iter().all(|x| x.college != college) => {
                moves.displaced[now.map_or(colleges, usize::from)] += 1
            }
            _ => moves.better_off += 1,
        }
    }
    moves
}
