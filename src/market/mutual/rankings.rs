//! Each side's recommendations under the equilibrium, compared with one-sided ranking and with
//! ranking by the product of the two sides' chances.

use std::num::NonZeroU32;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::effect::{Approach, RankingEffect, SideTally, expected_matches};
use super::{equilibrium::Equilibrium, two_sides::StudentPart, two_sides::TwoSides};
use crate::cohort::{Lists, Split};
use crate::error::{Result, bail};
use crate::index::{CollegeIndex, StudentIndex};
use crate::kernels::{ABSENT, top_k};
use crate::prospects::{Prospect, Prospects};
use crate::{monitor::Monitor, ragged::Ragged};

const RANKINGS: [&str; 3] = ["one-sided", "product", "mutual"];
/// How many recommendations a student is assumed to read at most.
const READ: usize = 20;

#[derive(Clone, Copy, Serialize)]
pub struct MutualOptions {
    pub top_k: NonZeroU32,
    pub max_iterations: NonZeroU32,
    pub gain_levels: NonZeroU32,
    /// How many choices a student makes, and a college.
    pub list_lengths: [f32; 2],
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MutualSummary {
    pub iterations: u32,
    pub rankings: Vec<RankingEffect>,
}

/// What one ranking gives for some students.
struct Ranked {
    of_students: Ragged<(CollegeIndex, f32)>,
    of_colleges: Prospects,
    approaches: Vec<Approach>,
}

impl Ranked {
    fn new(of_colleges: Prospects) -> Self {
        Self { of_students: Ragged::default(), of_colleges, approaches: Vec::new() }
    }
}

/// Each college's capacity, with the mean in place of a blank. `None` if all are blank.
fn seats(capacities: &[f64]) -> Option<Vec<f64>> {
    let known = Vec::from_iter(capacities.iter().filter(|x| !x.is_nan()));
    let usual = known.iter().copied().sum::<f64>() / known.len() as f64;
    (!known.is_empty())
        .then(|| capacities.iter().map(|&x| if x.is_nan() { usual } else { x }).collect())
}

/// `earlier` has what each ranking gave for the students before these.
fn rank_part(
    sides: &TwoSides,
    part: &StudentPart,
    equilibrium: &Equilibrium,
    earlier: &[Ranked; 3],
    options: MutualOptions,
) -> Result<[Ranked; 3]> {
    let mut ranked = earlier.each_ref().map(|x| Ranked::new(x.of_colleges.for_later()));
    let ([first, second], colleges) = (sides.scales, &sides.college_normalisers);
    let [own_length, their_length] = options.list_lengths;
    // The log of the product of the two sides' chances has the form of an equilibrium's logits.
    let offsets = colleges.iter().map(|college| -college.log_mean).collect();
    let by_product = Equilibrium { scales: sides.scales, sharpness: 1.0, offsets };
    let (mut product, mut mutual, mut scratch) = (Vec::new(), Vec::new(), Vec::new());
    let mut best: Vec<(CollegeIndex, f32)> = Vec::new();
    sides.for_each_student(part, |row, [own, theirs]| {
        let student = part.normalisers[row];
        let shift = student.log_mean + (student.open.max(1) as f32).ln();
        by_product.logits([own, theirs], shift, &mut product);
        equilibrium.scores([own, theirs], &mut mutual, &mut scratch);
        let rankings = [[own, theirs], [&product, &product], [&mutual, &mutual]];
        for (ranked, [by_student, by_college]) in ranked.iter_mut().zip(rankings) {
            top_k(by_student, by_student.len().min(options.top_k.get() as usize), &mut best);
            ranked.of_students.push(best.iter().copied());
            ranked.of_colleges.add(StudentIndex((part.start + row) as u32), by_college);
            let open = best.iter().take(READ).zip(1u16..).filter(|x| theirs[x.0.0] != ABSENT);
            for (&(college, _), rank) in open {
                let applies = student.liking(first * own[college], own_length) / f32::from(rank);
                let accepts = colleges[college].liking(second * theirs[college], their_length);
                ranked.approaches.push(Approach { college, applies, accepts });
            }
        }
    })?;
    Ok(ranked)
}

/// Finds the equilibrium, and returns it with each college's best students. `keep` gets the number
/// of each shard, and its students' best colleges. `held_out` has a list for each college, or none
/// at all, whose choices are positions on the other side.
pub fn recommend_mutually(
    sides: &TwoSides,
    held_out: &Lists,
    options: MutualOptions,
    monitor: &Monitor,
    mut keep: impl FnMut(usize, &Ragged<(CollegeIndex, f32)>) -> Result<()>,
) -> Result<(Equilibrium, Vec<Vec<Prospect>>, MutualSummary)> {
    let (cohort, count, k) = (sides.cohort, sides.college_normalisers.len(), options.top_k.get());
    let seats = seats(&cohort.capacities()?);
    let room =
        seats.clone().unwrap_or_else(|| vec![sides.positions.len() as f64 / count as f64; count]);
    if room.iter().all(|&room| room == 0.0) {
        bail!(
            "every college's `colleges.capacity` is 0, so [mutual] has no room to recommend; check the column"
        );
    }
    let (equilibrium, iterations) =
        Equilibrium::find(sides, &room, options.max_iterations.get(), monitor)?;

    let mut all = RANKINGS.map(|_| Ranked::new(Prospects::new(count, k as usize, ABSENT)));
    let mut tallies = RANKINGS.map(|_| SideTally::new(k, count, options.gain_levels));
    for parts in sides.parts.chunk_by(|a, b| a.shard == b.shard) {
        let shard = parts[0].shard;
        for window in parts.chunks(rayon::current_num_threads()) {
            monitor.check_cancelled()?;
            let ranked =
                window.par_iter().map(|part| rank_part(sides, part, &equilibrium, &all, options));
            for ranked in ranked.collect::<Result<Vec<_>>>()? {
                for (all, later) in all.iter_mut().zip(ranked) {
                    all.of_students.append(&later.of_students);
                    all.of_colleges.merge(later.of_colleges);
                    all.approaches.extend(later.approaches);
                }
            }
        }
        keep(shard, &all[2].of_students)?;
        let is_held_out = cohort.shards[shard].split != Split::Train;
        let lists = is_held_out.then(|| cohort.lists(shard)).transpose()?;
        for (ranked, tally) in all.iter_mut().zip(&mut tallies) {
            for (row, best) in std::mem::take(&mut ranked.of_students).iter().enumerate() {
                tally.add(best, lists.as_ref().map_or(&[], |lists| &lists[row]));
            }
        }
    }

    let (seats, mut best) = (seats.unwrap_or_else(|| vec![1.0; count]), Vec::new());
    let effect = |((ranked, of_students), name): ((Ranked, SideTally), &str)| {
        let mut of_colleges =
            SideTally::new(k, sides.other.students().texts.len(), options.gain_levels);
        best = ranked.of_colleges.finish();
        for (college, students) in best.iter().enumerate() {
            let there = students.iter().map(|x| (CollegeIndex(sides.positions[x.1] as u32), x.0));
            let list = if held_out.is_empty() { &[] } else { &held_out[college] };
            of_colleges.add(&Vec::from_iter(there), list);
        }
        let matches = expected_matches(ranked.approaches, &seats);
        RankingEffect::new(name, matches, [of_students, of_colleges])
    };
    let rankings = all.into_iter().zip(tallies).zip(RANKINGS).map(effect).collect();
    Ok((equilibrium, best, MutualSummary { iterations, rankings }))
}
