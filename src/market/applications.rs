//! The lists of a few draws of a market: stated or drawn, and then as each scenario changes them.
//! Each student is scored once for all of those draws.

use std::ops::Range;

use rayon::prelude::*;

use super::applicants::Applicants;
use super::lists::{Drawer, DrawnList, Entrants, EntryInput, Offsets, Walk};
use crate::{cohort::Lists, error::Result, features::Encoded};
use crate::{kernels::softmax, monitor::Monitor, random::derived};

const PART_STUDENTS: usize = 512;

/// What all students have in common in one draw.
pub struct Draw {
    pub number: usize,
    /// The offsets of the baseline's colleges, and then of each set of entrants, as
    /// [`Appeals::draw`](crate::lists::Appeals::draw) gives them.
    pub offsets: Vec<[Offsets; 2]>,
}

/// A student's lottery ticket in one draw, from the student's seed. Each lottery is fair, but over
/// 101 draws the ticket falls once into each of 101 equal ranges, so that the student's estimated
/// chances owe little to luck.
pub fn ticket(draw: usize, student: u64) -> u64 {
    // It is prime, so that every stride visits every range.
    const RANGES: u64 = 101;
    let order = derived(!student, draw / RANGES as usize);
    let (start, stride) = (order % RANGES, 1 + (order >> 32) % (RANGES - 1));
    (start + stride * draw as u64) % RANGES * (u64::MAX / RANGES)
        + derived(student, 2 * draw) / RANGES
}

pub struct Applications<'a> {
    pub drawer: &'a Drawer<'a>,
    /// The best guess at the baseline's offsets. An entrant's chance to join a stated list is
    /// worked out from it.
    pub offsets: &'a Offsets,
    pub students: &'a Applicants<'a>,
    pub entrants: &'a [&'a Entrants<'a>],
    pub draws: &'a [Draw],
}

/// Some students' lists, by set of entrants and then by draw. Set 0 has no entrants.
pub type PartLists = Vec<Vec<Lists>>;

impl Applications<'_> {
    /// Every student's lists, in parts that keep the students' order.
    pub fn lists(&self, monitor: &Monitor) -> Result<Vec<PartLists>> {
        let of_shard = |(shard, all): (usize, Range<usize>)| {
            monitor.check_cancelled()?;
            if self.entrants.is_empty() && !self.students.is_drawn[all.clone()].contains(&true) {
                return Ok(vec![vec![vec![self.students.stated.select(all); self.draws.len()]]]);
            }
            let encoded = self.students.view.cohort.students(shard)?.1;
            Vec::from_iter(0..all.len())
                .par_chunks(PART_STUDENTS)
                .map(|rows| self.of_part(&encoded.select(rows), all.start + rows[0]))
                .collect()
        };
        let shards: Result<Vec<Vec<_>>> =
            self.students.shards().into_par_iter().map(of_shard).collect();
        Ok(shards?.into_iter().flatten().collect())
    }

    fn of_part(&self, encoded: &Encoded, start: usize) -> Result<PartLists> {
        let Self { drawer, students, entrants, draws, .. } = *self;
        let mut lists = vec![vec![Lists::default(); draws.len()]; 1 + entrants.len()];
        let others =
            entrants.iter().map(|entrants| entrants.scores(encoded)).collect::<Result<Vec<_>>>()?;
        let (walks, list) = (&mut [Walk::default(), Walk::default()], &mut DrawnList::default());
        let mut totals = Vec::new();
        drawer.model.for_each_block(encoded, |rows, scores| {
            for (row, scores) in rows.zip(scores.outer_iter()) {
                let (at, scores) = (start + row, scores.to_slice().expect("row-major"));
                let student = drawer.chooser(encoded, row, scores);
                let (stated, when) = (&students.stated[at], usize::from(students.is_later[at]));
                totals.clear();
                if !students.is_drawn[at] && !entrants.is_empty() {
                    let add_total = |_, logits: &mut [f32]| totals.push(softmax(logits));
                    drawer.follow(stated, scores, self.offsets, &mut walks[0], add_total);
                }
                for (slot, draw) in draws.iter().enumerate() {
                    let seed = derived(students.seeds[at], 2 * draw.number + 1);
                    let offsets = &draw.offsets[0][when];
                    match students.is_drawn[at] {
                        true => drawer.draw(student, offsets, seed, &mut walks[0], list),
                        false => list.state(stated, &totals, seed),
                    }
                    lists[0][slot].push(list.choices.iter().copied());
                    for (set, entrants) in entrants.iter().enumerate() {
                        let scores = others[set].row(row).to_slice().expect("row-major");
                        let offsets = [offsets, &draw.offsets[1 + set][when]];
                        let entry = EntryInput { student, scores, offsets, seed };
                        lists[1 + set][slot].push(entrants.enter(list, &entry, walks));
                    }
                }
            }
            Ok(())
        })?;
        Ok(lists)
    }
}
