//! Forecasts the choices of the students who have no list yet, college by college.

use std::num::NonZeroU32;

use rayon::prelude::*;
use serde::Serialize;

use super::forecast::{DemandCounts, Forecast};
use super::prospects::Prospects;
use crate::cohort::{Cohort, Lists, Shard, View};
use crate::evaluate::{Holdout, choose_inverse_temperature};
use crate::index::{CollegeIndex, PeriodIndex, StudentIndex, indexes};
use crate::score::{ScoreBlock, ScoreReader, read_scores};
use crate::{error::Result, kernels::softmax, model::Model, monitor::Monitor};

#[derive(Clone, Copy, Serialize)]
pub struct DemandOptions {
    /// The length of a list where nobody has stated one, unless there are fewer colleges.
    pub usual_length: usize,
    /// How many students to name for each college, if any.
    pub prospects: Option<NonZeroU32>,
}

/// Sums each student's chances to put each college first.
pub struct DemandReader<'a> {
    inverse_temperature: f32,
    /// The position of each shard's first student.
    starts: &'a [usize],
    /// Whether the prospects are only those students who have no list.
    anyone_waits: bool,
    counts: DemandCounts,
    prospects: Option<Prospects>,
    lists: Lists,
}

impl ScoreReader for DemandReader<'_> {
    const WINDOW: usize = 16;

    fn for_shard(&self, shard: &Shard) -> Result<Self> {
        let counts = DemandCounts::new(shard.colleges().set.len());
        let prospects = self.prospects.as_ref().map(Prospects::for_later);
        Ok(Self { counts, prospects, lists: shard.lists()?, ..*self })
    }

    fn consume(&mut self, block: &ScoreBlock) -> Result<()> {
        let (start, mut chances) = (self.starts[block.shard.number], Vec::new());
        for (student, scores) in block.rows() {
            let list = &self.lists[student];
            // An earlier period's student with no list will never have one.
            if list.is_empty() && block.shard.period() != PeriodIndex::LATEST {
                continue;
            }
            chances.clear();
            chances.extend(scores.iter().map(|score| score * self.inverse_temperature));
            softmax(&mut chances);
            self.counts.add(&chances, list);
            let is_prospect = list.is_empty() || !self.anyone_waits;
            if let Some(best) = self.prospects.as_mut().filter(|_| is_prospect) {
                best.add(StudentIndex((start + student) as u32), &chances);
            }
        }
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.counts.merge(&later.counts, (0..).map(|college| Some(CollegeIndex(college))));
        self.prospects.iter_mut().zip(later.prospects).for_each(|(all, best)| all.merge(best));
    }
}

/// Whether any student of the latest period has no list.
pub fn anyone_waits(cohort: &Cohort) -> Result<bool> {
    let waits = |&shard: &usize| Ok(cohort.lists(shard)?.iter().any(<[_]>::is_empty));
    View::latest(cohort).shards.par_iter().map(waits).try_reduce(|| false, |a, b| Ok(a || b))
}

/// `model` gives the chances, and `evaluated`, which has not seen the validation students, their scale.
pub fn forecast_demand(
    cohort: &Cohort,
    model: &Model,
    evaluated: &Model,
    options: DemandOptions,
    monitor: &Monitor,
) -> Result<(Forecast, Option<Prospects>)> {
    // The scale rests on first choices alone, which no level of gain changes.
    let holdout = Holdout::of(&View::all(cohort), NonZeroU32::MIN)?;
    let evaluated = evaluated.parameters.for_colleges(&holdout.colleges)?;
    let fitted = choose_inverse_temperature(&evaluated, &holdout);
    if fitted.is_none() {
        monitor
            .warn("no validation student has a list, so choice probabilities are not calibrated");
    }
    let (inverse_temperature, anyone_waits) = (fitted.unwrap_or(1.0), anyone_waits(cohort)?);
    let (latest, starts) = (cohort.latest_colleges(), &cohort.shard_starts());
    let (mut totals, mut prospects) = (DemandCounts::new(latest.set.len()), None);
    for (period, colleges) in indexes(cohort.colleges.len()).zip(&cohort.colleges) {
        let count = options.prospects.filter(|_| period == PeriodIndex::LATEST);
        let reader = DemandReader {
            inverse_temperature,
            starts,
            anyone_waits,
            counts: DemandCounts::new(colleges.set.len()),
            prospects: count.map(|count| Prospects::new(colleges.set.len(), count.get() as usize)),
            lists: Lists::default(),
        };
        let model = model.parameters.for_colleges(colleges)?;
        let read = read_scores(&model, &View::all(cohort).period(period), reader, monitor)?;
        totals.merge(&read.counts, latest.ids.positions_of(&colleges.ids.array).iter().copied());
        prospects = prospects.or(read.prospects);
    }
    let usual_length = options.usual_length.min(latest.set.len());
    Ok((totals.forecast(inverse_temperature, usual_length), prospects))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn each_student_without_a_list_makes_one_first_choice() {
        let cohort = small_cohort(|id| id % 4 > 0);
        let (model, options) =
            (model_of(&cohort, 0.1), DemandOptions { usual_length: 3, prospects: None });
        let (forecast, _) =
            forecast_demand(&cohort, &model, &model, options, &Monitor::new()).unwrap();
        let total: f64 = forecast.first_choices.iter().map(|college| college.mean).sum();
        assert!(forecast.lengths[0] == 100 && (total - 100.0).abs() < 1e-3);
    }
}
