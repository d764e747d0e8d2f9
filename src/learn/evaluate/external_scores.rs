//! Evaluates another model's scores, on a cohort's students and by the code that evaluates ours.

use rayon::prelude::*;

use super::evaluator::{Evaluator, Query, Totals};
use super::options::EvaluateOptions;
use super::{list_stats::Popularity, metric_row::MetricRow, ranking::Ranking};
use crate::cohort::{
    Colleges, Lists, Roles, ShardRows, Slices, Sources, Split, Tables, carried, pair_rules,
};
use crate::features::{Encoded, Encoders, Open, StudentScope};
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
    let roles = &Roles {
        priorities: None,
        student_rules: Default::default(),
        has_earlier_markets: false,
        ..roles.clone()
    };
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
    let scores = tables.scores.as_ref().expect("given");
    let measure = |shard: &ShardRows| {
        let ((lists, students), slices) =
            (encode(shard), Slices::new(&tables.groupings, &shard.rows));
        let given = shard.rows.iter().map(|&row| &scores[row as usize]);
        measure_given(&evaluator, latest, (&students, &lists, slices), given)
    };
    let rows = Split::ALL.into_iter().flat_map(|split| {
        let is_wanted = |x: &&ShardRows| (x.period, x.split) == (PeriodIndex::LATEST, split);
        let parts = tables.shards.par_iter().filter(is_wanted).map(measure).collect();
        rows_of_given(&evaluator, split, parts, monitor)
    });
    Ok(rows.collect())
}

/// Measures one shard's students, each by the scores that they were `given`.
pub(super) fn measure_given<'a>(
    evaluator: &Evaluator,
    colleges: &Colleges,
    (students, lists, slices): (&Encoded, &Lists, Slices),
    given: impl Iterator<Item = &'a [(CollegeIndex, f64)]>,
) -> (Totals, ScoreCounts) {
    let (mut sums, k) = (evaluator.for_shard(slices), evaluator.last_cutoff());
    let (mut counts, mut best, mut kept) = (ScoreCounts::default(), Vec::new(), Vec::new());
    for (student, (list, given)) in lists.iter().zip(given).enumerate() {
        let open = colleges.set.open(students, student);
        let given = keep_open(given, &open, &mut kept);
        let ranking = Ranking::Given(given, open.len());
        ranking.top(k, &mut best);
        sums.add_exposure(&best);
        sums.add(Query { students, row: student, open: &open, list }, ranking);
        let is_short = (1..open.len().min(k)).contains(&given.len());
        let holds = [true, given.is_empty(), is_short].map(|holds| holds && !list.is_empty());
        counts = std::array::from_fn(|at| counts[at] + usize::from(holds[at]));
    }
    (sums.totals, counts)
}

/// The metrics of one split's shards; none if nobody there has a score, since many tools score only
/// the students who were held out.
pub(super) fn rows_of_given(
    evaluator: &Evaluator,
    split: Split,
    parts: Vec<(Totals, ScoreCounts)>,
    monitor: &Monitor,
) -> Vec<MetricRow> {
    let (mut totals, mut all) = (Totals::default(), ScoreCounts::default());
    for (part, counts) in parts {
        totals.merge(part);
        all = std::array::from_fn(|at| all[at] + counts[at]);
    }
    let ([listed, unscored, short], split, k) = (all, split.name(), evaluator.last_cutoff());
    if unscored == listed {
        return Vec::new();
    }
    monitor.warn_of(unscored, &format!("{split} student(s) have no score, and count all the same"));
    monitor.warn_of(short, &format!("{split} student(s) have fewer than {k} scores"));
    evaluator.rows(split, totals)
}
