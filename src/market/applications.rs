//! The lists of a few draws of a market: stated or drawn, and then as each scenario changes them.
//! Each student is scored once for all of those draws.

use std::ops::Range;

use rayon::prelude::*;

use super::applicants::Applicants;
use super::lists::{Drawer, DrawnList, Entrants, EntryInput, Offsets, Walk};
use crate::cohort::Lists;
use crate::{
    error::Result, features::Encoded, kernels::softmax, monitor::Monitor, random::derived,
};

const PART_STUDENTS: usize = 512;

/// What one draw shares among the students.
pub struct Draw {
    pub number: usize,
    /// For the baseline's colleges and then for each set of entrants: see [`Appeals::draw`].
    pub offsets: Vec<[Offsets; 2]>,
}

/// In the lottery of the draw with this number, that of the student with this seed. Each lottery is
/// fair, but over a run of them a student's ticket falls once into each of as many equal ranges, so
/// that their chances owe little to luck.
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
    /// The best guess at the baseline's, by which an entrant's chance on a stated list is reckoned.
    pub offsets: &'a Offsets,
    pub students: &'a Applicants<'a>,
    pub entrants: &'a [&'a Entrants<'a>],
    pub draws: &'a [Draw],
}

/// Some students' lists: without entrants and then with each set of them, in each draw.
pub type PartLists = Vec<Vec<Lists>>;

impl Applications<'_> {
    /// The parts are in the students' order.
    pub fn lists(&self, monitor: &Monitor) -> Result<Vec<PartLists>> {
        let of_shard = |(shard, all): (usize, Range<usize>)| {
            monitor.check_cancelled()?;
            if self.entrants.is_empty() && !self.students.is_drawn[all.clone()].contains(&true) {
                return Ok(vec![vec![vec![self.students.stated.select(all); self.draws.len()]]]);
            }
            let (encoded, rows) =
                (self.students.view.cohort.students(shard)?.1, Vec::from_iter(0..all.len()));
            rows.par_chunks(PART_STUDENTS)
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
        let (walks, list, mut totals) =
            (&mut [Walk::default(), Walk::default()], &mut DrawnList::default(), Vec::new());
        drawer.model.for_each_block(encoded, |rows, scores| {
            for (row, scores) in rows.zip(scores.outer_iter()) {
                let (at, scores) = (start + row, scores.to_slice().expect("row-major"));
                let (student, when) =
                    (drawer.chooser(encoded, row, scores), usize::from(students.is_later[at]));
                totals.clear();
                if !students.is_drawn[at] && !entrants.is_empty() {
                    drawer.follow(
                        &students.stated[at],
                        scores,
                        self.offsets,
                        &mut walks[0],
                        |_, x| totals.push(softmax(x)),
                    );
                }
                for (slot, draw) in draws.iter().enumerate() {
                    let (seed, offsets) =
                        (derived(students.seeds[at], 2 * draw.number + 1), &draw.offsets[0][when]);
                    match students.is_drawn[at] {
                        true => drawer.draw(student, offsets, seed, &mut walks[0], list),
                        false => list.state(&students.stated[at], &totals, seed),
                    }
                    lists[0][slot].push(list.choices.iter().copied());
                    for (set, entrants) in entrants.iter().enumerate() {
                        let scores = others[set].row(row).to_slice().expect("row-major");
                        let entry = EntryInput {
                            student,
                            scores,
                            offsets: [offsets, &draw.offsets[1 + set][when]],
                            seed,
                        };
                        lists[1 + set][slot].push(entrants.enter(list, &entry, walks));
                    }
                }
            }
            Ok(())
        })?;
        Ok(lists)
    }
}
