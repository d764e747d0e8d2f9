//! The lists of a few draws of a market: stated or drawn, and then as each scenario changes them.
//! Each student is scored once for all of those draws.

use std::ops::Range;

use rayon::prelude::*;

use super::applicants::Applicants;
use super::lists::{Drawer, DrawnList, Entrants, EntryInput, Offsets, Walk, offsets_among};
use crate::{cohort::Lists, error::Result, features::Encoded, features::OpenGroup};
use crate::{kernels::softmax, monitor::Monitor, random::derived};

const PART_STUDENTS: usize = 256;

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
    /// Every student's lists, shard by shard.
    pub fn lists(&self, monitor: &Monitor) -> Result<Vec<PartLists>> {
        let of_shard = |(shard, all): (usize, Range<usize>)| {
            monitor.check_cancelled()?;
            if self.entrants.is_empty() && !self.students.is_drawn[all.clone()].contains(&true) {
                return Ok(vec![vec![self.students.stated.select(all); self.draws.len()]]);
            }
            self.of_shard(&self.students.view.cohort.students(shard)?.1, all.start, monitor)
        };
        self.students.shards().into_par_iter().map(of_shard).collect()
    }

    /// The lists of a shard's students, of whom the first is at `start` in the market.
    fn of_shard(&self, encoded: &Encoded, start: usize, monitor: &Monitor) -> Result<PartLists> {
        let groups = self.drawer.model.colleges.set.open_groups(encoded);
        let parts =
            groups.iter().flat_map(|x| x.students.chunks(PART_STUDENTS).map(move |rows| (x, rows)));
        let (parts, mut places) = (Vec::from_iter(parts), vec![(0, 0); encoded.len()]);
        for (part, (_, rows)) in parts.iter().enumerate() {
            rows.iter().enumerate().for_each(|(at, &row)| places[row] = (part, at));
        }
        let drawn = parts.par_iter().map(|&(group, rows)| {
            monitor.check_cancelled()?;
            self.of_part(group, &encoded.select(rows), rows.iter().map(|row| start + row))
        });
        let drawn = drawn.collect::<Result<Vec<_>>>()?;
        let in_order = |set: usize, slot: usize| {
            places
                .iter()
                .map(|&(part, at): &(usize, usize)| drawn[part][set][slot][at].iter().copied())
                .collect()
        };
        let of_set = |set| (0..self.draws.len()).map(|slot| in_order(set, slot)).collect();
        Ok((0..=self.entrants.len()).map(of_set).collect())
    }

    /// The lists of some of a group's students, who have these `positions` in the market.
    fn of_part(
        &self,
        group: &OpenGroup,
        encoded: &Encoded,
        positions: impl Iterator<Item = usize>,
    ) -> Result<PartLists> {
        let (&Self { drawer, students, entrants, draws, .. }, open) = (self, &group.colleges);
        let mut lists = vec![vec![Lists::default(); draws.len()]; 1 + entrants.len()];
        let others =
            entrants.iter().map(|entrants| entrants.scores(encoded)).collect::<Result<Vec<_>>>()?;
        let (walks, list) = (&mut [Walk::default(), Walk::default()], &mut DrawnList::default());
        let (context, scores) =
            (drawer.contexts.of(group), drawer.model.embedded(encoded)?.among(open));
        let (mut totals, guessed) = (Vec::new(), offsets_among(self.offsets, open));
        let drawn = Vec::from_iter(
            draws.iter().map(|x| x.offsets[0].each_ref().map(|x| offsets_among(x, open))),
        );
        for (row, (at, scores)) in positions.zip(scores.outer_iter()).enumerate() {
            let student =
                drawer.chooser(encoded, row, (&context, scores.to_slice().expect("row-major")));
            let (stated, when) = (&students.stated[at], usize::from(students.is_later[at]));
            totals.clear();
            if !students.is_drawn[at] && !entrants.is_empty() {
                let add_total = |_, logits: &mut [f32]| totals.push(softmax(logits));
                drawer.follow(stated, student, &guessed, &mut walks[0], add_total);
            }
            for (slot, draw) in draws.iter().enumerate() {
                let seed = derived(students.seeds[at], 2 * draw.number + 1);
                let offsets = &*drawn[slot][when];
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
        Ok(lists)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cohort::{Roles, View};
    use crate::features::Open;
    use crate::{ListLearner, ListSource, testing::*};

    #[test]
    fn lists_drawn_by_group_equal_those_drawn_among_all_colleges() {
        let (mut colleges, mut blocks) = crate::synth::draw_cohort(400, 60, 0);
        let [mut students, choices] = blocks.next().unwrap();
        // Most regions have many students, and some have one.
        let region = |at: usize| format!("r{}", if at < 390 { at % 5 } else { at % 10 });
        students.push(("zone", crate::store::columns::texts((0..400).map(region))));
        colleges.push(("zone", crate::store::columns::texts((340..400).map(region))));
        let mut roles = Roles::default();
        roles.required.push(["zone".into(), "zone".into()]);
        let (cohort, monitor) =
            (&cohort_of([students, colleges, choices], &roles), &Monitor::new());
        let model = &model_of(cohort, 0.1);
        let fitted = ListLearner { cohort, monitor }.fit(model, 3, 0).unwrap();
        let drawer = &Drawer::new(model, &fitted);
        let offsets = &drawer.appeals(&[], &[f64::NAN; 60]).offsets();
        let students =
            &Applicants::of(View::latest(cohort), ListSource::Predicted, None, 0).unwrap();
        let draws = &[0, 1]
            .map(|number| Draw { number, offsets: vec![[offsets.clone(), offsets.clone()]] });
        let applications = Applications { drawer, offsets, students, entrants: &[], draws };
        for ((shard, positions), lists) in
            students.shards().into_iter().zip(applications.lists(monitor).unwrap())
        {
            let encoded = cohort.students(shard).unwrap().1;
            assert!(model.colleges.set.open_groups(&encoded).len() >= 5);
            let everyone = OpenGroup { colleges: Open::All(60), students: Vec::new() };
            assert_eq!(lists, applications.of_part(&everyone, &encoded, positions).unwrap());
        }
    }
}
