//! How much each college has been chosen lately, as features that are the same for every student.

use ndarray::{Array2, ArrayView2};

use super::event::LogEvent;
use crate::ragged::Ragged;

/// The half-lives by which a college's choices fade, in horizons.
pub const HALF_LIVES: [f32; 6] = [0.03, 0.1, 0.4, 2.0, 10.0, f32::INFINITY];
/// The positions of the count that does not fade, and of the time since the first choice.
pub const TOTAL: usize = HALF_LIVES.len() - 1;
pub const AGE: usize = HALF_LIVES.len();
/// Among the features, the age of the first choice becomes a youth from 0 to 1.
const YOUTH: usize = AGE;
const UNCHOSEN: usize = AGE + 1;
const OPEN_FOR: usize = AGE + 2;
/// The features that are multiplied together. Never having been chosen says less of a young college.
const PRODUCTS: [(usize, usize); 2] = [(UNCHOSEN, OPEN_FOR), (OPEN_FOR, OPEN_FOR)];
/// The shares come again for the colleges that lead, whose latest choices are many and so say more.
const LEADING: usize = OPEN_FOR + 1 + PRODUCTS.len();
/// The last feature is not trained. It is set afterwards, and has the weight 1.
pub const CORRECTION: usize = LEADING + HALF_LIVES.len();
pub const WIDTH: usize = CORRECTION + 1;
/// The choices that every college is lent, so that one with none has a share above 0.
const PRIOR_CHOICES: f32 = 0.3;
/// How many choices the share under a longer half-life counts for.
const LONGER_CHOICES: f32 = 4.0;

pub fn names() -> Vec<String> {
    let mut names = Vec::from_iter(HALF_LIVES[..TOTAL].iter().map(|x| format!("trend ({x})")));
    let others = ["trend (all)", "first chosen lately", "never chosen", "time since opening"];
    names.extend(others.map(str::to_owned));
    let products = PRODUCTS.map(|(a, b)| format!("{} × {}", names[a], names[b])).to_vec();
    let leading = Vec::from_iter(names[..=TOTAL].iter().map(|name| format!("{name}, if leading")));
    [names, products, leading, vec!["chosen more than expected".to_owned()]].concat()
}

/// Each college's choices, faded by each half-life, and then the age of its first choice.
pub fn counts(
    choices: &Ragged<LogEvent>,
    colleges: usize,
    age_of: impl Fn(f64) -> f32,
) -> Array2<f32> {
    let mut sums = vec![[0f64; AGE + 1]; colleges];
    for event in choices.items() {
        let (sums, age) = (&mut sums[event.college], age_of(event.time));
        for (sum, half_life) in sums.iter_mut().zip(HALF_LIVES) {
            // Past this many half-lives a float32 would turn subnormal, which is slow.
            *sum +=
                if age < 100.0 * half_life { f64::from((-age / half_life).exp2()) } else { 0.0 };
        }
        sums[AGE] = sums[AGE].max(age.into());
    }
    Array2::from_shape_fn((colleges, AGE + 1), |(college, at)| sums[college][at] as f32)
}

/// The features of each college, from its [`counts`] and the horizons for which it has been open.
/// The first are the logs of its shares of all choices, over the mean college's share. Each share is
/// drawn towards the one of the next longer half-life, so that one stray choice moves it little.
pub fn features(counts: ArrayView2<f32>, open_for: impl Fn(usize) -> f32) -> Array2<f32> {
    let chosen = counts.outer_iter().filter(|row| row[TOTAL] > 0.0);
    let mut ages = Vec::from_iter(chosen.map(|row| row[AGE]));
    let total = |at: usize| counts.column(at).iter().map(|&x| f64::from(x)).sum::<f64>() as f32;
    let (totals, colleges): ([f32; AGE], _) =
        (std::array::from_fn(total), ages.len().max(1) as f32);
    ages.sort_unstable_by(f32::total_cmp);
    // A quantile stands for the age of the log, which a stray early event then cannot stretch.
    let oldest = ages.get(ages.len() * 9 / 10).map_or(1.0, |age| age.max(0.01).ln_1p());
    let mut features = Array2::zeros((counts.nrows(), WIDTH));
    for (college, mut row) in features.outer_iter_mut().enumerate() {
        let mut share = (counts[[college, TOTAL]] + PRIOR_CHOICES) / totals[TOTAL].max(1.0);
        for at in (0..=TOTAL).rev() {
            if at < TOTAL {
                share = (counts[[college, at]] + LONGER_CHOICES)
                    / (totals[at] + LONGER_CHOICES / share);
            }
            row[at] = (share * colleges).ln() / 2.0;
            row[LEADING + at] = (row[at] - 1.0).max(0.0);
        }
        row[YOUTH] = 1.0 - (counts[[college, AGE]].ln_1p() / oldest).min(1.0);
        row[UNCHOSEN] = f32::from(counts[[college, TOTAL]] == 0.0);
        row[OPEN_FOR] = (4.0 * open_for(college).min(100.0)).ln_1p() / 3.0;
        for (at, (a, b)) in (OPEN_FOR + 1..).zip(PRODUCTS) {
            row[at] = row[a] * row[b];
        }
    }
    features
}
