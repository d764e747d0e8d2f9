//! Which colleges students choose shortly before and after each college.

use rayon::prelude::*;

use super::{event::LogEvent, layout::COUNTS};
use crate::{index::CollegeIndex, ragged::Ragged};

/// Two choices are close if they are at most this many choices apart, and near within `NEAR`.
const CLOSE: usize = 3;
const NEAR: usize = 12;
/// How many neighbours a college keeps.
const KEPT: usize = 100;
/// The choices that every college is lent, so that one chance meeting of two rare ones counts less.
const PRIOR_CHOICES: f32 = 0.5;
/// How many colleges one task counts.
const TASK: usize = 256;

/// A college, and its [`COUNTS`] with the college whose neighbour it is.
pub type Neighbour = (CollegeIndex, [f32; COUNTS.len()]);

/// One choice, with how many of the same student's choices are near it on either side.
#[derive(Clone, Copy)]
struct Place {
    college: CollegeIndex,
    age: f32,
    before: u8,
    after: u8,
}

/// Visits the choices that are near the one at `at`, each with what it adds to the [`COUNTS`].
#[inline(always)]
fn each_near(places: &[Place], at: usize, mut visit: impl FnMut(CollegeIndex, [f32; 4])) {
    let own = places[at];
    let close = |other: Place, apart: usize| match apart <= CLOSE {
        true => (2.0 / (apart as f32 * (1.0 + (own.age - other.age).abs()))).sqrt(),
        false => 0.0,
    };
    for apart in 1..=own.after.into() {
        let other = places[at + apart];
        visit(other.college, [close(other, apart), 0.0, 1.0, 0.0]);
    }
    for apart in 1..=own.before.into() {
        let other = places[at - apart];
        visit(other.college, [0.0, close(other, apart), 0.0, 1.0]);
    }
}

/// Each college's strongest neighbours, in order of college. A count is divided by the roots of both
/// colleges' totals. Colleges that are still `is_open` are kept before any that have closed.
pub fn neighbours(
    choices: &Ragged<LogEvent>,
    is_open: &[bool],
    age_of: impl Fn(f64) -> f32,
) -> Ragged<Neighbour> {
    let places = choices.iter().flat_map(|all| {
        let age_of = &age_of;
        all.iter().enumerate().map(move |(at, event)| Place {
            college: event.college,
            age: age_of(event.time),
            before: at.min(NEAR) as u8,
            after: (all.len() - 1 - at).min(NEAR) as u8,
        })
    });
    let places = &Vec::from_iter(places);
    let mut by_college = vec![Vec::new(); is_open.len()];
    (0u32..).zip(places).for_each(|(at, place)| by_college[place.college].push(at));
    let scales = by_college.par_iter().map(|own| {
        let mut totals = [0.0; 2];
        for &at in own {
            each_near(places, at as usize, |_, x| {
                totals = [totals[0] + x[0] + x[1], totals[1] + x[2] + x[3]]
            });
        }
        let [close, near] =
            [totals[0] + PRIOR_CHOICES * CLOSE as f32, totals[1] + PRIOR_CHOICES * NEAR as f32]
                .map(|x| x.sqrt().recip());
        [close, close, near, near]
    });
    let scales: Vec<_> = scales.collect();
    let of_college = |sums: &mut Vec<[f32; 4]>, college: usize| {
        let mut found = Vec::new();
        for &at in &by_college[college] {
            each_near(places, at as usize, |other, counts| {
                let sum = &mut sums[other];
                if sum[2] + sum[3] == 0.0 {
                    found.push(other);
                }
                *sum = std::array::from_fn(|at| sum[at] + counts[at]);
            });
        }
        let scaled = found.into_iter().map(|other| {
            let sum = std::mem::take(&mut sums[other]);
            (other, std::array::from_fn(|at| sum[at] * scales[college][at] * scales[other][at]))
        });
        let mut found: Vec<Neighbour> = scaled.collect();
        if found.len() > KEPT {
            let key = |x: &Neighbour| (!is_open[x.0], !strength(x).to_bits(), x.0);
            found.select_nth_unstable_by_key(KEPT, key);
            found.truncate(KEPT);
            found.shrink_to_fit();
        }
        found.sort_unstable_by_key(|neighbour| neighbour.0);
        found
    };
    let all = (0..is_open.len()).into_par_iter().with_min_len(TASK);
    let all: Vec<_> = all.map_init(|| vec![[0.0; 4]; is_open.len()], of_college).collect();
    all.into_iter().collect()
}

pub fn strength(neighbour: &Neighbour) -> f32 {
    neighbour.1.iter().sum()
}
