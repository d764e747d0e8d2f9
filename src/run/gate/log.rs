//! The gate's checks of a log: that its past is still there, and how both models rank its present.

use crate::cohort::{Cohort, Split, VALIDATION_PERIOD, View};
use crate::format::{Manifest, StoredRun};
use crate::{error::Result, evaluate::Holdout, index::CollegeIndex, input::IdIndex};
use crate::{model::RankingModel, model::corrected, train::WarmStart};

/// The first shard of a log's test, which is a random sample of the students who chose last.
pub fn test_shard(run: &Manifest) -> Option<(usize, Split)> {
    run.log()?.held_out.iter().copied().find(|shard| shard.1 == Split::Test)
}

/// The share of the choices of the published run's last horizon that today's log lacks. A log only
/// grows, so a lost share shows an export that was cut or whose ids were mixed up, however the two
/// models then compare. `model` is the published run's.
pub fn lost_share(published: &StoredRun, model: &RankingModel, cohort: &Cohort) -> Result<f64> {
    let Some(shard) = test_shard(&published.manifest) else { return Ok(0.0) };
    let earlier = published.read_held_out(shard, model)?;
    let colleges: Vec<Option<CollegeIndex>> =
        cohort.latest_colleges().ids.positions_of(&model.colleges.ids.array);
    let (students, mut kept) = (IdIndex::new(earlier.ids), 0);
    for shard in View::latest(cohort).shards {
        let (ids, today) = cohort.students(shard)?;
        for (at, events) in students.positions_of::<u32>(&ids).into_iter().zip(today.events.iter())
        {
            let list = at.map_or(&[][..], |at| &earlier.lists[at as usize]);
            let met = foldhash::HashSet::from_iter(
                events.iter().filter(|_| at.is_some()).map(|x| x.college),
            );
            kept += list
                .iter()
                .filter(|x| colleges[x.college].is_some_and(|x| met.contains(&x)))
                .count();
        }
    }
    Ok(1.0 - kept as f64 / earlier.lists.items().len() as f64)
}

/// Each validation student's NDCG@10 under each model's weights, with today's counts.
pub fn ndcgs(models: [&RankingModel; 2], cohort: &Cohort, run: &Manifest) -> Result<[Vec<f64>; 2]> {
    let mut holdout = Holdout::of(&View::all(cohort), run.settings.evaluate.levels)?;
    let colleges = holdout.colleges.clone();
    let [first, second] = models.map(|model| {
        let weights = WarmStart::from_model(model, &cohort.encoders)?.weights;
        let scorer = weights.scorer(&colleges.set);
        holdout.colleges =
            corrected(cohort, (VALIDATION_PERIOD, &colleges), |students, scores| {
                scorer(students, scores);
                Ok(())
            })?;
        Result::Ok(holdout.ndcgs(&weights))
    });
    Ok([first?, second?])
}
