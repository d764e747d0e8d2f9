//! The lists that go into an assignment, stated or drawn, and the lottery.

use rand::SeedableRng;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::forecast::Forecast;
use super::seats::{Application, UNRANKED};
use crate::cohort::{Cohort, View};
use crate::index::{StudentIndex, indexes};
use crate::monitor::Monitor;
use crate::{error::Result, input::id_texts, model::Model, ragged::Ragged, random::Stream};

/// Those of the latest period's students, in the order of [`StudentIndex`].
#[derive(Default)]
pub struct Applications {
    /// With their ties broken.
    pub lists: Ragged<Application>,
    tickets: Vec<u64>,
    /// Whose lists were drawn from the model.
    pub predicted: Vec<bool>,
}

impl Applications {
    /// A student with no list gets one by `forecast`. A student's ticket and draws follow from the
    /// seed and their id alone, so no other student's arrival changes them.
    pub fn gather(
        cohort: &Cohort,
        model: &Model,
        forecast: Option<&Forecast>,
        seed: u64,
        monitor: &Monitor,
    ) -> Result<Self> {
        let shards = View::latest(cohort).shards;
        let of_shard = |shard| Self::of_shard(cohort, shard, model, forecast, seed);
        let mut all = Self::default();
        for part in monitor.map_shards(&shards, shards.len(), of_shard)? {
            part.lists.iter().for_each(|list| all.lists.push(list.iter().copied()));
            all.tickets.extend(part.tickets);
            all.predicted.extend(part.predicted);
        }
        Ok(all)
    }

    fn of_shard(
        cohort: &Cohort,
        shard: usize,
        model: &Model,
        forecast: Option<&Forecast>,
        seed: u64,
    ) -> Result<Self> {
        let (stated, ids) = (cohort.lists(shard)?, id_texts(&cohort.ids(shard)?));
        let [lottery, drawing] =
            ["lottery", "lists"].map(|x| xxh3_64_with_seed(x.as_bytes(), seed));
        let hash = |student: usize, seed| xxh3_64_with_seed(ids.value(student).as_bytes(), seed);
        let waiting: Vec<_> = (0..stated.len()).filter(|&row| stated[row].is_empty()).collect();
        let mut drawn = Vec::new();
        if let Some(forecast) = forecast.filter(|_| !waiting.is_empty()) {
            model.for_each_block(&cohort.students(shard)?.1.select(&waiting), |rows, scores| {
                for (&student, row) in waiting[rows].iter().zip(scores.outer_iter()) {
                    let draws = &mut Stream::seed_from_u64(hash(student, drawing));
                    drawn.push(forecast.draw_list(&mut row.to_vec(), draws));
                }
                Ok(())
            })?;
        }
        let (mut part, mut drawn) = (Self::default(), drawn.into_iter());
        let apply = |college, place| Application { college, place, priority: UNRANKED };
        for (student, list) in stated.iter().enumerate() {
            let drawn = list.is_empty().then(|| drawn.next()).flatten().into_iter().flatten();
            let drawn = drawn.zip(0..).map(|(college, place)| apply(college, place));
            part.lists.push(list.iter().map(|x| apply(x.college, x.place)).chain(drawn));
            let (ticket, colleges) = (hash(student, lottery), &model.colleges.ids.texts);
            let order = |x: &Application| xxh3_64_with_seed(colleges[x.college].as_bytes(), ticket);
            for tie in part.lists.list_mut(student).chunk_by_mut(|a, b| a.place == b.place) {
                tie.sort_by_cached_key(order);
            }
            part.tickets.push(ticket);
            part.predicted.push(list.is_empty());
        }
        Ok(part)
    }

    /// Each student's number, from 1 for the lowest ticket.
    pub fn lottery(&self) -> Vec<u32> {
        let mut order: Vec<(_, StudentIndex)> =
            self.tickets.iter().copied().zip(indexes(self.tickets.len())).collect();
        order.par_sort_unstable();
        let mut numbers = vec![0; order.len()];
        order.into_iter().zip(1..).for_each(|((_, student), number)| numbers[student] = number);
        numbers
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::market::demand::{DemandOptions, forecast_demand};
    use crate::testing::*;

    #[test]
    fn a_students_drawn_list_does_not_depend_on_who_else_has_one_drawn() {
        let (many, few) = (small_cohort(|id| id % 2 > 0), small_cohort(|id| id % 2 > 0 || id > 40));
        let (model, monitor) = (model_of(&many, 0.1), &Monitor::new());
        let options = DemandOptions { usual_length: 3, prospects: None };
        let forecast = forecast_demand(&many, &model, &model, options, monitor).unwrap().0;
        // The two cohorts' encoders differ, so each is scored by weights of 0.
        let [many, few] = [many, few].map(|cohort| {
            let model = model_of(&cohort, 0.0);
            Applications::gather(&cohort, &model, Some(&forecast), 7, monitor).unwrap()
        });
        let colleges =
            |all: &Applications, at: usize| Vec::from_iter(all.lists[at].iter().map(|x| x.college));
        let drawn: Vec<_> = (0..400).filter(|&student| few.predicted[student]).collect();
        assert!(drawn.len() == 20 && many.lottery() == few.lottery());
        assert!(drawn.iter().all(|&student| colleges(&many, student) == colleges(&few, student)));
    }
}
