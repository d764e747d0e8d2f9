//! Forecasts the choices of the students who have no list yet, college by college.

use std::num::NonZeroU32;

use rayon::prelude::*;

use super::lists::{Drawer, DrawnList, Offsets, Walk};
use super::{forecast::Forecast, prospects::Prospects};
use crate::cohort::{Cohort, Shard, View};
use crate::random::{derived, named};
use crate::score::{ScoreBlock, ScoreReader, read_scores};
use crate::{
    error::Result, index::StudentIndex, input::id_texts, kernels::softmax, monitor::Monitor,
};
use arrow::array::StringArray;

/// Later choices are counted on at least this many drawn lists, so that the draws add little noise.
const LISTS_TO_DRAW: usize = 200_000;

/// Sums each student's chances to put each college first, and their drawn later choices.
struct DemandReader<'a> {
    cohort: &'a Cohort,
    drawer: &'a Drawer<'a>,
    offsets: &'a Offsets,
    /// The position of each shard's first student.
    starts: &'a [usize],
    /// How many students have no list. If any, only those are prospects.
    waiting: usize,
    expected: Vec<[f64; 2]>,
    prospects: Prospects,
    /// Whether each of the shard's students has no list.
    blanks: Vec<bool>,
    ids: StringArray,
}

impl ScoreReader for DemandReader<'_> {
    const WINDOW: usize = 16;

    fn for_shard(&self, shard: &Shard) -> Result<Self> {
        let (expected, prospects) =
            (vec![[0.0; 2]; self.expected.len()], self.prospects.for_later());
        Ok(Self {
            expected,
            prospects,
            blanks: self.cohort.blanks(shard.number)?,
            ids: id_texts(&shard.ids),
            ..*self
        })
    }

    fn consume(&mut self, block: &ScoreBlock) -> Result<()> {
        let (start, drawer) = (self.starts[block.shard.number], self.drawer);
        let (walk, list) = (&mut Walk::default(), &mut DrawnList::default());
        for (student, scores) in block.rows().filter(|x| self.blanks[x.0] || self.waiting == 0) {
            walk.start(scores.len());
            walk.set_logits(&drawer.lists.weights, scores, self.offsets);
            softmax(&mut walk.logits);
            self.prospects.add(StudentIndex((start + student) as u32), &walk.logits);
            if self.waiting > 0 {
                self.expected
                    .iter_mut()
                    .zip(&walk.logits)
                    .for_each(|(sum, &x)| sum[0] += f64::from(x));
                let (copies, seed) =
                    (LISTS_TO_DRAW.div_ceil(self.waiting), named(0, self.ids.value(student)));
                let chooser = drawer.chooser(&block.shard.students, student, scores);
                for copy in 0..copies {
                    drawer.draw(chooser, self.offsets, derived(seed, copy), walk, list);
                    list.choices
                        .iter()
                        .skip(1)
                        .for_each(|x| self.expected[x.college][1] += 1.0 / copies as f64);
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

/// With this many `prospects` for each college.
pub fn forecast_demand(
    cohort: &Cohort,
    drawer: &Drawer,
    prospects: NonZeroU32,
    monitor: &Monitor,
) -> Result<(Forecast, Prospects)> {
    let (view, appeals) =
        (View::latest(cohort), drawer.appeals(&drawer.lists.counts, &cohort.capacities()?));
    let waiting = |&shard: &usize| Ok(cohort.blanks(shard)?.into_iter().filter(|&x| x).count());
    let reader = DemandReader {
        cohort,
        drawer,
        offsets: &appeals.offsets(),
        starts: &cohort.shard_starts(),
        waiting: view.shards.par_iter().map(waiting).sum::<Result<_>>()?,
        expected: vec![[0.0; 2]; appeals.colleges.len()],
        prospects: Prospects::new(appeals.colleges.len(), prospects.get() as usize, 0.0),
        blanks: Vec::new(),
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
