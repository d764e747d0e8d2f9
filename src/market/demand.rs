//! Forecasts the choices of the students who have no list yet, college by college.

use std::num::NonZeroU32;

use arrow::array::StringArray;

use super::lists::{Drawer, DrawnList, Offsets, Walk, offsets_among};
use super::{applicants::blanks, forecast::Forecast, prospects::Prospects};
use crate::cohort::{Cohort, Shard, View};
use crate::random::{derived, named};
use crate::score::{ScoreBlock, ScoreReader, read_scores};
use crate::{error::Result, index::StudentIndex, input::id_texts};
use crate::{kernels::softmax, monitor::Monitor};

/// Later choices are counted on at least this many drawn lists, so that the draws add little noise.
const LISTS_TO_DRAW: usize = 200_000;

/// Sums each student's chances to put each college first, and their drawn later choices.
struct DemandReader<'a> {
    drawer: &'a Drawer<'a>,
    offsets: &'a Offsets,
    /// The position of each shard's first student.
    starts: &'a [usize],
    /// How many students have no list. If there are any, only they can be prospects.
    waiting: usize,
    /// The sums that [`Forecast::new`] takes.
    expected: Vec<[f64; 4]>,
    prospects: Prospects,
    /// Whether each student of the latest period has no list.
    blanks: &'a [bool],
    /// The ids of the current shard's students.
    ids: StringArray,
}

impl ScoreReader for DemandReader<'_> {
    const WINDOW: usize = 16;

    fn for_shard(&self, shard: &Shard) -> Result<Self> {
        let expected = vec![[0.0; 4]; self.expected.len()];
        let prospects = self.prospects.for_later();
        Ok(Self { expected, prospects, ids: id_texts(&shard.ids), ..*self })
    }

    fn consume(&mut self, block: &ScoreBlock) -> Result<()> {
        let (start, drawer) = (self.starts[block.shard.number], self.drawer);
        let (walk, list) = (&mut Walk::default(), &mut DrawnList::default());
        let mut last_listed = vec![(usize::MAX, 0); self.expected.len()];
        let is_prospect = |student: &usize| self.waiting == 0 || self.blanks[start + student];
        let rows = Vec::from_iter(block.students.clone().filter(is_prospect));
        let groups = block.shard.colleges().set.open_groups(&block.shard.students.select(&rows));
        let embedded = block.embedded.select(&rows);
        let groups = Vec::from_iter(groups.iter().map(|group| {
            let scores = embedded.select(&group.students).among(&group.colleges);
            (group, drawer.contexts.of(group), offsets_among(self.offsets, &group.colleges), scores)
        }));
        let mut order = Vec::from_iter(
            groups.iter().flat_map(|x| (0..x.0.students.len()).map(move |at| (x, at))),
        );
        order.sort_unstable_by_key(|&(group, at)| group.0.students[at]);
        for ((group, context, offsets, scores), at) in order {
            let (student, scores) =
                (rows[group.students[at]], scores.row(at).to_slice().expect("row-major"));
            walk.start(scores.len());
            walk.set_logits(&drawer.lists.weights, scores, offsets);
            softmax(&mut walk.logits);
            let chances =
                || group.colleges.iter().map(usize::from).zip(walk.logits.iter().copied());
            self.prospects.add_some(StudentIndex((start + student) as u32), chances());
            if self.waiting == 0 {
                continue;
            }
            for (college, chance) in chances() {
                self.expected[college][0] += f64::from(chance);
                self.expected[college][2] += f64::from(chance).powi(2);
            }
            let copies = LISTS_TO_DRAW.div_ceil(self.waiting);
            let seed = named(0, self.ids.value(student));
            let chooser = drawer.chooser(&block.shard.students, student, (context, scores));
            for copy in 0..copies {
                drawer.draw(chooser, offsets, derived(seed, copy), walk, list);
                for choice in list.choices.iter().skip(1) {
                    self.expected[choice.college][1] += 1.0 / copies as f64;
                }
                // Two independent lists both hold a college with the square of its chance.
                for choice in list.choices.iter().filter(|_| copies > 1) {
                    let is_again =
                        std::mem::replace(&mut last_listed[choice.college], (student, copy + 1))
                            == (student, copy);
                    self.expected[choice.college][3] += f64::from(is_again) / (copies - 1) as f64;
                }
            }
        }
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        let sums = self.expected.as_flattened_mut().iter_mut();
        sums.zip(later.expected.as_flattened()).for_each(|(sum, term)| *sum += term);
        self.prospects.merge(later.prospects);
    }
}

/// Forecasts each college's demand, and finds this many `prospects` for each.
pub fn forecast_demand(
    cohort: &Cohort,
    drawer: &Drawer,
    prospects: NonZeroU32,
    monitor: &Monitor,
) -> Result<(Forecast, Prospects)> {
    let view = View::latest(cohort);
    let appeals = drawer.appeals(&drawer.lists.counts, &cohort.capacities()?);
    let blanks = &blanks(&view)?;
    let reader = DemandReader {
        drawer,
        offsets: &appeals.offsets(),
        starts: &cohort.shard_starts(),
        waiting: blanks.iter().filter(|&&is_blank| is_blank).count(),
        expected: vec![[0.0; 4]; appeals.colleges.len()],
        prospects: Prospects::new(appeals.colleges.len(), prospects.get() as usize, 0.0),
        blanks,
        ids: StringArray::new_null(0),
    };
    let read = read_scores(drawer.model, &view, reader, monitor)?;
    Ok((Forecast::new(read.waiting as u64, &read.expected, &appeals.colleges), read.prospects))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ListLearner, testing::*};

    #[test]
    fn each_student_without_a_list_makes_one_first_choice() {
        let (cohort, monitor) = (&small_cohort(|id| id % 4 > 0), &Monitor::new());
        let (model, learner) = (&model_of(cohort, 0.1), ListLearner { cohort, monitor });
        let lists = learner.calibrate(model, learner.fit(model, 3, 0).unwrap(), "").unwrap();
        let (forecast, _) =
            forecast_demand(cohort, &Drawer::new(model, &lists), NonZeroU32::MIN, monitor).unwrap();
        let total: f64 = forecast.first_choices.iter().map(|college| college.mean).sum();
        assert!(forecast.waiting == 100 && (total - 100.0).abs() < 1e-3);
    }
}
