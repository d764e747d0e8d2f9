//! `demand`: forecasts the choices of the students who have no list yet, college by college.

use std::path::Path;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{Float32Type, Float64Type, Int32Type};

use super::Shards;
use super::shards::positions;
use crate::error::{AtPath, Result};
use crate::evaluate::choose_sharpness;
use crate::kernels::softmax;
use crate::market::{Counts, Forecast, Outlook, Prospects};
use crate::model::{StoredModel, embed};
use crate::pipeline::cache::Job;
use crate::pipeline::settings::{Demand, Settings};
use crate::score::Scorer;
use crate::store::columns::{numbers, optional_numbers, take};
use crate::store::write_table;

/// Shards whose sums are held at once.
const WINDOW: usize = 16;

/// The published model, and the one that has not seen the validation students.
pub type Models<'a> = [&'a Path; 2];

pub fn run(
    job: &mut Job,
    shards: &Shards,
    models: Models,
    (settings, demand): (&Settings, &Demand),
) -> Result<Forecast> {
    let mut prospects = Prospects::new(shards.markets[0].len(), demand.prospects.get() as usize);
    let forecast = forecast(job, shards, models, settings, Some(&mut prospects))?;
    if forecast.lengths[0] == 0 {
        job.warnings.push("every student has a list, so there is no demand to forecast".to_owned());
    }
    let mut columns = vec![("college_id", shards.college_ids[0].clone())];
    for (names, outlooks) in [
        (["first_choices", "first_choices_low", "first_choices_high"], &forecast.first_choices),
        (["applicants", "applicants_low", "applicants_high"], &forecast.applicants),
    ] {
        let parts = |x: &Outlook| [x.mean, x.interval[0], x.interval[1]];
        columns.extend(
            [0, 1, 2].map(|at| {
                (names[at], numbers::<Float64Type>(outlooks.iter().map(|x| parts(x)[at])))
            }),
        );
    }
    let per_seat = forecast
        .applicants
        .iter()
        .zip(shards.capacities()?)
        .map(|(x, seats)| (seats > 0.0).then(|| x.mean / seats));
    columns.push(("applicants_per_seat", optional_numbers::<Float64Type>(per_seat)));
    write_table(&job.folder.join("demand.parquet"), columns)?;
    write_prospects(&job.folder.join("prospects.parquet"), shards, prospects, &forecast)?;
    Ok(forecast)
}

/// Runs `work` with a scorer for the colleges of any period.
fn in_market<T>(
    model: &StoredModel,
    market: &crate::features::Market,
    work: impl FnOnce(&Scorer) -> Result<T>,
) -> Result<T> {
    let college_embeddings = &embed(&market.colleges.rows, &model.college_map, model.similarity)?;
    work(&Scorer { market, college_embeddings, ..model.scorer() })
}

pub(super) fn forecast(
    job: &mut Job,
    shards: &Shards,
    models: Models,
    settings: &Settings,
    mut prospects: Option<&mut Prospects>,
) -> Result<Forecast> {
    let holdout = shards.holdout(settings.evaluate.levels)?;
    let sharpness = in_market(&StoredModel::read(models[1])?, holdout.market, |x| {
        Ok(choose_sharpness(x, &holdout))
    })?;
    if sharpness.is_none() {
        job.warnings.push(
            "no validation student has a list, so choice probabilities are not calibrated"
                .to_owned(),
        );
    }
    let (model, sharpness) = (StoredModel::read(models[0])?, sharpness.unwrap_or(1.0));
    let anyone_waits =
        shards.ingested.facts.found.sizes.splits.values().any(|size| size.without_list > 0);
    let carried: Vec<_> =
        shards.college_ids.iter().map(|ids| positions(ids, &shards.college_ids[0])).collect();
    let mut starts = vec![0];
    shards.scored_ids()?.iter().for_each(|ids| starts.push(starts[starts.len() - 1] + ids.len()));

    let mut totals = Counts::new(shards.markets[0].len());
    for window in Vec::from_iter(0..shards.places.len()).chunks(WINDOW) {
        let parts = job.each_of(window, shards.places.len(), |shard| {
            let (students, lists, market) =
                (shards.students(shard)?.1, shards.lists(shard)?, shards.places[shard].market);
            let mut counts = Counts::new(shards.markets[market].len());
            let mut best = prospects.as_deref().filter(|_| market == 0).map(Prospects::for_later);
            in_market(&model, &shards.markets[market], |scorer| {
                scorer.for_each_block(&students, &scorer.embed(&students)?, |rows, mut scores| {
                    scores *= sharpness;
                    // An earlier period's student with no list is past waiting for.
                    for (student, row) in rows
                        .zip(scores.outer_iter_mut())
                        .filter(|x| market == 0 || !lists[x.0].is_empty())
                    {
                        let row = row.into_slice().expect("row-major");
                        softmax(row);
                        counts.add(row, &lists[student]);
                        if let Some(best) =
                            best.as_mut().filter(|_| lists[student].is_empty() || !anyone_waits)
                        {
                            best.add((starts[shard] + student) as u32, row);
                        }
                    }
                    Ok(())
                })
            })?;
            Ok((market, counts, best))
        })?;
        for (market, counts, best) in parts {
            totals.merge(&counts, &carried[market]);
            prospects.as_deref_mut().zip(best).into_iter().for_each(|(all, best)| all.merge(best));
        }
    }
    Ok(totals.forecast(sharpness, usual_length(shards, settings) as f64))
}

/// Of a list, where nobody has stated one.
pub(super) fn usual_length(shards: &Shards, settings: &Settings) -> usize {
    shards.markets[0].len().min(settings.pairs.levels.get() as usize)
}

pub(super) fn joined(ids: &[ArrayRef], path: &Path) -> Result<ArrayRef> {
    arrow::compute::concat(&Vec::from_iter(ids.iter().map(|ids| ids.as_ref())))
        .or_cannot("write", path)
}

fn write_prospects(
    path: &Path,
    shards: &Shards,
    prospects: Prospects,
    forecast: &Forecast,
) -> Result<()> {
    let by_college = (0u32..).zip(prospects.finish());
    let rows = by_college.flat_map(|(college, best)| {
        (1..).zip(best).map(move |(rank, x)| (college, x.1, rank, x.0))
    });
    let rows: Vec<_> = rows.collect();
    let chances = rows.iter().map(|row| (row.3 * forecast.corrections[row.0 as usize]).min(1.0));
    let columns = vec![
        ("college_id", take(&shards.college_ids[0], Vec::from_iter(rows.iter().map(|row| row.0)))),
        (
            "student_id",
            take(
                &joined(&shards.scored_ids()?, path)?,
                Vec::from_iter(rows.iter().map(|row| row.1)),
            ),
        ),
        ("rank", numbers::<Int32Type>(rows.iter().map(|row| row.2))),
        ("chance", numbers::<Float32Type>(chances)),
    ];
    write_table(path, columns)
}
