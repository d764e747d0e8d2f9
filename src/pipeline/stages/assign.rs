//! `assign`: gives out the seats, on stated lists and on lists drawn from the model.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::datatypes::{Int32Type, Int64Type};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::demand::{self, Models};
use super::{Shards, priorities};
use crate::cohort::id_texts;
use crate::error::{Error, Result};
use crate::market::Placements;
use crate::market::{Application, Forecast, ListDrawer, UNRANKED, assign};
use crate::model::StoredModel;
use crate::pipeline::cache::Job;
use crate::pipeline::settings::{Assign, Settings, Unranked};
use crate::ragged::Ragged;
use crate::random::stream;
use crate::store::columns::{numbers, optional_numbers, take};
use crate::store::write_table;

pub fn run(
    job: &mut Job,
    shards: &Shards,
    (models, forecast): (Models, Option<&Forecast>),
    (settings, rules): (&Settings, &Assign),
) -> Result<Placements> {
    let anyone_waits =
        shards.ingested.facts.found.sizes.splits.values().any(|size| size.without_list > 0);
    let forecast = match forecast {
        None if anyone_waits => Some(demand::forecast(job, shards, models, settings, None)?),
        given => given.cloned(),
    };
    let (model, ids) = (StoredModel::read(models[0])?, shards.scored_ids()?);
    let parts = job.each(shards.scored(), |shard| {
        let (lists, tickets, predicted) =
            applications(shards, (shard, &ids[shard]), (&model, forecast.as_ref()), settings)?;
        write_lists(
            &job.part("assignment_lists", shard),
            &lists,
            [&ids[shard], &shards.college_ids[0]],
        )?;
        Ok((lists, tickets, predicted))
    })?;
    let (mut lists, mut tickets, mut predicted) = (Ragged::default(), Vec::new(), Vec::new());
    for part in parts {
        part.0.iter().for_each(|list| lists.push(list.iter().copied()));
        tickets.extend(part.1);
        predicted.extend(part.2);
    }
    let path = job.folder.join("assignment.parquet");
    let ids = demand::joined(&ids, &path)?;
    if rules.priorities.is_some() && priorities::fill(shards, &mut lists, &ids)? == 0 {
        return Err(Error::input(
            "`assign.priorities` ranks no student at a college that they list; a run must have \
             these colleges as its students, and these students as its colleges",
        ));
    }
    let lottery = ranks(&tickets);
    let capacities: Vec<_> = shards.capacities()?.into_iter().map(|seats| seats as u64).collect();
    let positions = assign(&lists, &lottery, &capacities, rules.unranked == Unranked::Last);

    let seats: Vec<_> =
        positions.iter().zip(lists.iter()).map(|(at, list)| Some(list[(*at)? as usize])).collect();
    let mut placements = Placements::default();
    seats
        .iter()
        .zip(&predicted)
        .for_each(|(seat, &predicted)| placements.add(seat.map(|x| x.place), predicted));
    let columns = vec![
        ("student_id", ids),
        (
            "college_id",
            take(&shards.college_ids[0], Vec::from_iter(seats.iter().map(|x| Some((*x)?.college)))),
        ),
        ("rank", optional_numbers::<Int32Type>(seats.iter().map(|x| Some((*x)?.place as i32 + 1)))),
        ("predicted", Arc::new(BooleanArray::from(predicted))),
        ("lottery", numbers::<Int64Type>(lottery.into_iter().map(i64::from))),
    ];
    write_table(&path, columns)?;
    Ok(placements)
}

/// A shard's lists with their ties broken, its students' lottery tickets, and whose lists are drawn.
/// A ticket follows from the seed and the id alone, so no other student's arrival changes it.
fn applications(
    shards: &Shards,
    (shard, ids): (usize, &ArrayRef),
    (model, forecast): (&StoredModel, Option<&Forecast>),
    settings: &Settings,
) -> Result<(Ragged<Application>, Vec<u64>, Vec<bool>)> {
    let (stated, colleges) = (shards.lists(shard)?, id_texts(&shards.college_ids[0]));
    let seed = xxh3_64_with_seed(b"lottery", settings.seed);
    let tickets: Vec<_> =
        id_texts(ids).iter().flatten().map(|id| xxh3_64_with_seed(id.as_bytes(), seed)).collect();
    let waiting: Vec<_> = (0..ids.len()).filter(|&row| stated[row].is_empty()).collect();
    let mut drawn = Vec::new();
    if let Some(forecast) = forecast.filter(|_| !waiting.is_empty()) {
        let (students, scorer) = (shards.students(shard)?.1.select(&waiting), model.scorer());
        let (mut drawer, draws) = (
            ListDrawer::new(forecast, demand::usual_length(shards, settings)),
            &mut stream(settings.seed, "lists", shard),
        );
        scorer.for_each_block(&students, &scorer.embed(&students)?, |_, mut scores| {
            drawn.extend(
                scores
                    .outer_iter_mut()
                    .map(|row| drawer.draw(row.into_slice().expect("row-major"), draws)),
            );
            Ok(())
        })?;
    }
    let (mut lists, mut drawn) = (Ragged::default(), drawn.into_iter());
    let application = |college, place| Application { college, place, priority: UNRANKED };
    for (student, list) in stated.iter().enumerate() {
        match list {
            [] => lists
                .push(drawn.next().into_iter().flatten().zip(0..).map(|x| application(x.0, x.1))),
            list => lists.push(list.iter().map(|x| application(x.college, x.place))),
        }
        for tie in lists.list_mut(student).chunk_by_mut(|a, b| a.place == b.place) {
            tie.sort_by_cached_key(|x| {
                xxh3_64_with_seed(colleges.value(x.college as usize).as_bytes(), tickets[student])
            });
        }
    }
    Ok((lists, tickets, stated.iter().map(<[_]>::is_empty).collect()))
}

/// From 1, for the lowest ticket.
fn ranks(tickets: &[u64]) -> Vec<u32> {
    let mut order: Vec<_> = tickets.iter().copied().zip(0..).collect();
    order.par_sort_unstable();
    let mut ranks = vec![0; tickets.len()];
    order
        .into_iter()
        .zip(1..)
        .for_each(|((_, student), rank): ((_, usize), _)| ranks[student] = rank);
    ranks
}

fn write_lists(
    path: &Path,
    lists: &Ragged<Application>,
    [students, colleges]: [&ArrayRef; 2],
) -> Result<()> {
    let owners = (0u32..)
        .zip(lists.iter())
        .flat_map(|(student, list)| std::iter::repeat_n(student, list.len()));
    let columns = vec![
        ("student_id", take(students, Vec::from_iter(owners))),
        ("college_id", take(colleges, Vec::from_iter(lists.items().iter().map(|x| x.college)))),
        ("position", numbers::<Int32Type>(lists.iter().flat_map(|list| 1..=list.len() as i32))),
    ];
    write_table(path, columns)
}
