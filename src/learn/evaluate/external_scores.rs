//! Evaluates another model's scores, on a cohort's students and by the code that evaluates ours.

use rayon::prelude::*;

use super::evaluator::{Evaluator, Query, Totals};
use super::options::EvaluateOptions;
use super::{list_stats::Popularity, metric_row::MetricRow, ranking::Ranking};
use crate::cohort::{Roles, ShardRows, Slices, Sources, Split, Tables, carried, pair_rules};
use crate::features::{Encoders, Open, StudentScope};
use crate::index::{CollegeIndex, PeriodIndex};
use crate::{error::Result, monitor::Monitor};

/// How many students have a list; how many of them have no score; and how many have too few.
type ScoreCounts = [usize; 3];

/// One student's scores, less the scores of closed colleges. `kept` is working space.
pub fn keep_open<'a>(
    given: &'a [(CollegeIndex, f64)],
    open: &Open,
    kept: &'a mut Vec<(CollegeIndex, f64)>,
) -> &'a [(CollegeIndex, f64)] {
    if matches!(open, Open::All(_)) {
        return given;
    }
    kept.clear();
    kept.extend(given.iter().filter(|entry| open.contains(entry.0)));
    kept
}

/// The metrics of the scores that `sources` must have, under the model name `name`.
pub fn evaluate_scores(
    name: &str,
    sources: &Sources,
    roles: &Roles,
    options: &EvaluateOptions,
    monitor: &Monitor,
) -> Result<Vec<MetricRow>> {
    let roles = &Roles { priorities: None, priority_by: Vec::new(), ..roles.clone() };
    let tables = Tables::read(sources, roles, &[], None, monitor)?;
    tables.check_compared(roles, StudentScope::Whole, monitor)?;
    // These encoders give no features, but only locations and the rules of eligibility.
    let encoders = Encoders { pairs: pair_rules(roles, None), ..Encoders::default() };
    let colleges: Vec<_> =
        tables.periods.iter().map(|x| tables.encode_colleges(&encoders, x)).collect();
    let encode = |shard: &ShardRows| {
        let students = tables.encode_students(&encoders, &shard.rows, &[]);
        (tables.open_lists(&shard.rows, &students, &colleges[shard.period].set), students)
    };
    let latest = &colleges[PeriodIndex::LATEST];
    let positions: Vec<_> =
        colleges.iter().map(|x| latest.ids.positions_of(&x.ids.array)).collect();
    let mut popularity = Popularity::new(latest.set.len(), options.levels);
    for shard in tables.shards.iter().filter(|shard| shard.split == Split::Train) {
        popularity.add(carried(encode(shard).0.items(), &positions[shard.period]));
    }
    let evaluator = Evaluator::new(name, options, latest, popularity.scores());
    let (scores, k) = (tables.scores.as_ref().expect("given"), evaluator.last_cutoff());

    let measure = |shard: &ShardRows| {
        let ((lists, students), mut kept) = (encode(shard), Vec::new());
        let mut sums = evaluator.for_shard(Slices::new(&tables.groupings, &shard.rows));
        let (mut counts, mut best) = (ScoreCounts::default(), Vec::new());
        for (student, (list, &row)) in lists.iter().zip(&shard.rows).enumerate() {
            let open = latest.set.open(&students, student);
            let given = keep_open(&scores[row as usize], &open, &mut kept);
            let query = Query { students: &students, row: student, open: &open, list };
            let ranking = Ranking::Given(given, open.len());
            ranking.top(k, &mut best);
            sums.add_exposure(&best);
            sums.add(query, ranking);
            let is_short = (1..open.len().min(k)).contains(&given.len());
            let holds = [true, given.is_empty(), is_short].map(|holds| holds && !list.is_empty());
            counts = std::array::from_fn(|at| counts[at] + usize::from(holds[at]));
        }
        (sums.totals, counts)
    };
    let mut rows = Vec::new();
    for split in Split::ALL {
        let is_wanted = |x: &&ShardRows| (x.period, x.split) == (PeriodIndex::LATEST, split);
        let parts: Vec<_> = tables.shards.par_iter().filter(is_wanted).map(measure).collect();
        let (mut totals, mut all) = (Totals::default(), ScoreCounts::default());
        for (part, counts) in parts {
            totals.merge(part);
            all = std::array::from_fn(|at| all[at] + counts[at]);
        }
        // Many tools score only the students who were held out.
        let ([listed, unscored, short], split) = (all, split.name());
        if unscored < listed {
            let lacking = format!("{split} student(s) have no score, and count all the same");
            monitor.warn_of(unscored, &lacking);
            monitor.warn_of(short, &format!("{split} student(s) have fewer than {k} scores"));
            rows.extend(evaluator.rows(split, totals));
        }
    }
    Ok(rows)
}
