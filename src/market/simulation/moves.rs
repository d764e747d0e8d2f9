//! Whether a student fares better or worse than in the same draw of the baseline.

use std::cmp::Ordering;

use crate::seats::{Assignment, Seat, SeatKind};

/// Any listed college is better than an unlisted guarantee, then comes the fallback, and then no seat.
fn standing(seat: Option<Seat>) -> u8 {
    match seat {
        Some(Seat { place: Some(_), .. }) => 3,
        Some(Seat { kind: SeatKind::Fallback, .. }) => 1,
        Some(_) => 2,
        None => 0,
    }
}

/// `Greater` if the student likes their seat better than the one `before`. Tied colleges are equal.
pub fn compare_seats(student: usize, now: &Assignment, before: &Assignment) -> Ordering {
    let seats = [now, before].map(|assignment| assignment.seats[student]);
    let colleges = seats.map(|seat| Some(seat?.college));
    if colleges[0] == colleges[1] {
        return Ordering::Equal;
    }
    let by_list = |assignment: &Assignment| {
        let place = |college| {
            Some(assignment.choices(student).iter().find(|x| Some(x.college) == college)?.place)
        };
        Some(place(colleges[1])?.cmp(&place(colleges[0])?))
    };
    // If neither list has both colleges, the student has lost one that the scenario took off the list.
    let has_lost = seats.map(standing) == [3; 2];
    let by_kind =
        || if has_lost { Ordering::Less } else { standing(seats[0]).cmp(&standing(seats[1])) };
    by_list(now).or_else(|| by_list(before)).unwrap_or_else(by_kind)
}
