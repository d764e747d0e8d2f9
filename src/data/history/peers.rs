//! The colleges that students with each feature of a profile choose more, or less, than others do.

use rayon::prelude::*;

use super::event::LogEvent;
use crate::{index::CollegeIndex, ragged::Ragged};

/// How many colleges a feature keeps.
const KEPT: usize = 200;
/// The choices that both counts are lent, so that a few choices show no difference.
const PRIOR: f32 = 5.0;
/// A smaller difference in the log of the odds is not kept.
const LEAST_LIFT: f32 = 0.02;

/// For each feature, colleges in order with ln((n + κ) / (e + κ)). Students with the feature chose
/// the college n times, and as many students of any profile would have chosen it e times.
pub fn lifts(
    choices: &Ragged<LogEvent>,
    profiles: &Ragged<(u32, f32)>,
    [features, colleges]: [usize; 2],
    weight_of: impl Fn(f64) -> f32 + Sync,
) -> Ragged<(CollegeIndex, f32)> {
    let mut holders = vec![Vec::new(); features];
    for (student, profile) in (0u32..).zip(profiles.iter()) {
        profile.iter().for_each(|feature| holders[feature.0 as usize].push(student));
    }
    let weighted = choices.items().iter().map(|event| (event.college, weight_of(event.time)));
    let (choices, mut totals) = (choices.with_items(weighted), vec![0f64; colleges]);
    choices.items().iter().for_each(|&(college, weight)| totals[college] += f64::from(weight));
    let everyone: f64 = totals.iter().sum();
    let of_feature = |sums: &mut Vec<f32>, holders: &Vec<u32>| {
        let (mut found, mut total) = (Vec::new(), 0.0);
        let own = holders.iter().flat_map(|&student| &choices[student as usize]);
        for &(college, weight) in own.filter(|choice| choice.1 > 0.0) {
            found.extend((sums[college] == 0.0).then_some(college));
            sums[college] += weight;
            total += f64::from(weight);
        }
        let rated = found.into_iter().map(|college| {
            let count = std::mem::take(&mut sums[college]);
            let expected = (total * totals[college] / everyone) as f32;
            let lift = ((count + PRIOR) / (expected + PRIOR)).ln();
            (college, lift, lift.abs() * (count + expected).sqrt())
        });
        let mut kept = Vec::from_iter(rated.filter(|x| x.1.abs() > LEAST_LIFT));
        kept.sort_unstable_by(|a, b| b.2.total_cmp(&a.2).then(a.0.cmp(&b.0)));
        kept.truncate(KEPT);
        kept.sort_unstable_by_key(|x| x.0);
        Vec::from_iter(kept.iter().map(|x| (x.0, x.1)))
    };
    let all: Vec<_> = holders.par_iter().map_init(|| vec![0.0; colleges], of_feature).collect();
    all.into_iter().collect()
}
