//! Each side's recommendations under the equilibrium, compared with one-sided ranking and with
//! ranking by the product of the two sides' chances.

use std::num::NonZeroU32;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::effect::{Approach, RankingEffect, SideTally, expected_matches};
use super::equilibrium::{Equilibrium, StudentFactor};
use super::{lot::lot_key, two_sides::StudentPart, two_sides::TwoSides};
use crate::cohort::{Lists, Split};
use crate::error::{Result, bail};
use crate::index::{CollegeIndex, StudentIndex};
use crate::kernels::{ABSENT, top_k};
use crate::prospects::{Prospect, Prospects};
use crate::{input::id_texts, monitor::Monitor, ragged::Ragged};

const RANKINGS: [&str; 3] = ["one-sided", "product", "mutual"];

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

/// What the equilibrium gives one shard's students.
#[derive(Default)]
pub struct MutualShard {
    pub best: Ragged<(CollegeIndex, f32)>,
    /// The chance of a yes from both, for each of `best`; none unless both sides have it.
    pub chances: Vec<f32>,
    pub factors: Vec<StudentFactor>,
}

/// Each college's best students, with the chance of a yes from both if both sides have it.
pub type MutualColleges = (Vec<Vec<Prospect>>, Option<Vec<f32>>);

/// What one ranking gives for some students.
struct Ranked {
    of_students: MutualShard,
    of_colleges: Prospects,
    approaches: Vec<Approach>,
}

impl Ranked {
    fn new(of_colleges: Prospects) -> Self {
        Self { of_students: MutualShard::default(), of_colleges, approaches: Vec::new() }
    }
}

/// The mean of the capacities that are given, if any is.
fn mean_capacity(capacities: &[f64]) -> Option<f64> {
    let known = Vec::from_iter(capacities.iter().filter(|x| !x.is_nan()));
    (!known.is_empty()).then(|| known.iter().copied().sum::<f64>() / known.len() as f64)
}

/// `earlier` has what each ranking gave for the students before these. `keys` are those of the
/// students' lots and of the colleges'.
fn rank_part(
    sides: &TwoSides,
    part: &StudentPart,
    (equilibrium, keys): (&Equilibrium, &[Vec<u64>; 2]),
    earlier: &[Ranked; 3],
    options: MutualOptions,
) -> Result<[Ranked; 3]> {
    let mut ranked = earlier.each_ref().map(|x| Ranked::new(x.of_colleges.for_later()));
    // The log of the product of the two sides' chances has the form of an equilibrium's logits.
    let offsets = sides.college_normalisers.iter().map(|college| -college.log_mean).collect();
    let by_product =
        Equilibrium { scales: sides.scales, sharpness: 1.0, offsets, ..Equilibrium::default() };
    let has_chances = sides.has_chances();
    let (mut product, mut mutual, mut scratch) = (Vec::new(), Vec::new(), Vec::new());
    let mut best: Vec<(CollegeIndex, f32)> = Vec::new();
    sides.for_each_student(part, |row, [own, theirs]| {
        let student = part.normalisers[row];
        let shift =
            student.log_mean + if has_chances { 0.0 } else { (student.open.max(1) as f32).ln() };
        by_product.logits([own, theirs], shift, &mut product);
        let offset = equilibrium.scores([own, theirs], &mut mutual, &mut scratch);
        equilibrium.add_lots(keys[0][part.start + row], &keys[1], &mut mutual);
        let level = part.levels.get(row).copied().unwrap_or_default();
        ranked[2].of_students.factors.push(StudentFactor { offset, level });
        let rankings = [[own, theirs], [&product, &product], [&mutual, &mutual]];
        for (ranked, [by_student, by_college]) in ranked.iter_mut().zip(rankings) {
            top_k(by_student, by_student.len().min(options.top_k.get() as usize), &mut best);
            ranked.of_students.best.push(best.iter().copied());
            let chances =
                best.iter().filter(|_| has_chances).map(|x| (own[x.0] + theirs[x.0]).exp());
            ranked.of_students.chances.extend(chances);
            ranked.of_colleges.add(StudentIndex((part.start + row) as u32), by_college);
            ranked.approaches.extend(sides.approaches(
                student,
                [own, theirs],
                &best,
                options.list_lengths,
            ));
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
    mut keep: impl FnMut(usize, &MutualShard) -> Result<()>,
) -> Result<(Equilibrium, MutualColleges, MutualSummary)> {
    let (cohort, count, k) = (sides.cohort, sides.college_normalisers.len(), options.top_k.get());
    let capacities = cohort.capacities()?;
    let mean = mean_capacity(&capacities);
    let usual_room = mean.unwrap_or(sides.positions.len() as f64 / count as f64);
    let room = Vec::from_iter(capacities.iter().map(|&x| if x.is_nan() { usual_room } else { x }));
    if room.iter().all(|&room| room == 0.0) {
        bail!(
            "every college's `colleges.capacity` is 0, so [mutual] has no room to recommend; check the column"
        );
    }
    let (equilibrium, iterations) =
        Equilibrium::find(sides, &room, options.max_iterations.get(), monitor)?;
    let ids = [&cohort.latest_ids()?, &cohort.latest_colleges().ids.array];
    let keys = &ids.map(|ids| Vec::from_iter(id_texts(ids).iter().flatten().map(lot_key)));
    let seats = if mean.is_some() { room } else { vec![1.0; count] };
    let lot = equilibrium.choose_lot(sides, (keys, &seats), options.list_lengths, monitor)?;
    let equilibrium = Equilibrium { lot, usual_room, ..equilibrium };

    let mut all = RANKINGS.map(|_| Ranked::new(Prospects::new(count, k as usize, ABSENT)));
    let mut tallies = RANKINGS.map(|_| SideTally::new(k, count, options.gain_levels));
    let mut factors = Vec::<StudentFactor>::new();
    for parts in sides.parts.chunk_by(|a, b| a.shard == b.shard) {
        let shard = parts[0].shard;
        for window in parts.chunks(rayon::current_num_threads()) {
            monitor.check_cancelled()?;
            let ranked = window
                .par_iter()
                .map(|part| rank_part(sides, part, (&equilibrium, keys), &all, options));
            for ranked in ranked.collect::<Result<Vec<_>>>()? {
                for (all, later) in all.iter_mut().zip(ranked) {
                    all.of_students.best.append(&later.of_students.best);
                    all.of_students.chances.extend(later.of_students.chances);
                    all.of_students.factors.extend(later.of_students.factors);
                    all.of_colleges.merge(later.of_colleges);
                    all.approaches.extend(later.approaches);
                }
            }
        }
        keep(shard, &all[2].of_students)?;
        factors.extend(&all[2].of_students.factors);
        let is_held_out = cohort.shards[shard].split != Split::Train;
        let lists = is_held_out.then(|| cohort.lists(shard)).transpose()?;
        for (ranked, tally) in all.iter_mut().zip(&mut tallies) {
            for (row, best) in std::mem::take(&mut ranked.of_students).best.iter().enumerate() {
                tally.add(best, lists.as_ref().map_or(&[], |lists| &lists[row]));
            }
        }
    }

    let mut best = Vec::new();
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
    let pairs =
        best.iter().enumerate().flat_map(|(college, best)| best.iter().map(move |x| (college, x)));
    let chances = pairs.filter_map(|(college, &(score, student))| {
        let lot = equilibrium.lot_of(keys[0][student], keys[1][college]);
        equilibrium.chance_behind(score - lot, factors[student], college)
    });
    let chances = equilibrium.levels.is_some().then(|| chances.collect());
    Ok((equilibrium, (best, chances), MutualSummary { iterations, rankings }))
}
