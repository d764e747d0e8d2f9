//! A model and the baselines, measured student by student. Every evaluation goes through here.

use std::f64::consts::LN_2;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::odds::{Calibration, LogLoss};
use super::options::{AT_CUTOFF, COMPLETION, Convention, EvaluateOptions};
use super::ranking::{Ranking, all_ranks};
use super::{exposure::Exposure, metric_row::MetricRow, metrics::RankMetrics, sums::MetricSums};
use crate::cohort::{Choice, Colleges, Slices};
use crate::features::{CollegeSet, Encoded, Open};
use crate::index::{CollegeIndex, indexes};
use crate::kernels::{ABSENT, Rank};

pub const BASELINES: [&str; 4] = ["popularity", "chance", "nearest", TREND];
/// The baseline of a log: popularity that fades.
pub const TREND: &str = "trend";

/// Keeps the loss of any model's scores finite.
const LARGEST_LOG_ODDS: f64 = 1e15;

/// Scores that are the same for every student, and the rank of each.
type SharedScores = (Vec<f32>, Vec<Rank>);

/// The settings and the baselines that every student's evaluation shares.
pub struct Evaluator<'a> {
    pub options: &'a EvaluateOptions,
    colleges: &'a CollegeSet,
    metrics: RankMetrics,
    popularity: SharedScores,
    trend: Option<SharedScores>,
    /// trec_eval's order within a tie: by id as text, the last first.
    precedence: Option<Vec<u32>>,
    /// The models' names, the evaluated model's first.
    models: Vec<String>,
}

/// One student's order under shared scores. `row` is working space.
fn shared_ranking<'a>(
    (scores, ranks): &'a SharedScores,
    open: &'a Open,
    row: &'a mut Vec<f32>,
) -> Ranking<'a> {
    if open.len() == scores.len() {
        return Ranking::Shared(scores, ranks);
    } else if let Some(open) = open.few(scores.len()) {
        return Ranking::Among(scores, open);
    }
    row.clone_from(scores);
    open.close_others(row);
    Ranking::Row(row)
}

/// Sums over students.
#[derive(Default, Serialize, Deserialize)]
pub struct Totals {
    shared: MetricSums,
    completion: MetricSums,
    exposure: Exposure,
    pub calibration: Calibration,
}

impl Totals {
    pub fn merge(&mut self, other: Self) {
        self.shared.merge(other.shared);
        self.completion.merge(other.completion);
        self.exposure.merge(other.exposure);
        self.calibration.merge(&other.calibration);
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(
        model: &str,
        options: &'a EvaluateOptions,
        colleges: &'a Colleges,
        popularity: Vec<f32>,
    ) -> Self {
        let (ids, colleges) = (&colleges.ids.texts, &colleges.set);
        let precedence = (options.convention == Convention::TrecEval).then(|| {
            let mut sorted: Vec<_> = ids.iter().collect();
            sorted.sort_unstable();
            let later = |id| (ids.len() - sorted.partition_point(|other| *other <= id)) as u32;
            ids.iter().map(later).collect()
        });
        let baselines = &BASELINES[..2 + usize::from(colleges.has_locations())];
        let models = [model].iter().chain(baselines).map(|&name| name.to_owned()).collect();
        let metrics = RankMetrics::new(options.levels.get(), options.convention, colleges.len());
        let ranks = all_ranks(&popularity);
        Self {
            options,
            colleges,
            metrics,
            popularity: (popularity, ranks),
            trend: None,
            precedence,
            models,
        }
    }

    /// Adds the baseline [`TREND`], with these scores.
    pub fn with_trend(mut self, scores: Vec<f32>) -> Self {
        let ranks = all_ranks(&scores);
        self.models.push(TREND.to_owned());
        Self { trend: Some((scores, ranks)), ..self }
    }

    pub fn for_shard(&'a self, slices: Slices) -> ShardEvaluator<'a> {
        let exposure = Exposure::new(self.options.cutoffs.len(), self.colleges.len());
        ShardEvaluator {
            evaluator: self,
            slices,
            metrics: self.metrics.clone(),
            log_loss: LogLoss::default(),
            chances: HashMap::default(),
            values: Vec::new(),
            row: Vec::new(),
            totals: Totals { exposure, ..Totals::default() },
        }
    }

    pub fn rows(&self, split: &str, totals: Totals) -> Vec<MetricRow> {
        let [shared, completion] = ["", COMPLETION].map(|prefix| self.options.measures(prefix));
        let mut rows = totals.shared.rows(split, &self.models, &shared);
        rows.extend(totals.completion.rows(split, &self.models, &completion));
        rows.extend(totals.exposure.rows(split, &self.models[0], &self.options.cutoffs));
        rows
    }

    pub fn last_cutoff(&self) -> usize {
        self.options.cutoffs[self.options.cutoffs.len() - 1] as usize
    }

    pub fn measures(&self) -> usize {
        self.options.cutoffs.len() * AT_CUTOFF.len() + 2
    }
}

/// A student, as a row of `students`, with the colleges that they could choose and those they did.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub students: &'a Encoded,
    pub row: usize,
    pub open: &'a Open,
    pub list: &'a [Choice],
}

/// Measures one shard's students.
pub struct ShardEvaluator<'a> {
    evaluator: &'a Evaluator<'a>,
    slices: Slices,
    metrics: RankMetrics,
    log_loss: LogLoss,
    /// Chance's values for a list without ties, by its length and the number of open colleges.
    chances: HashMap<(usize, usize), Vec<f64>>,
    /// The last student's values, model by model.
    values: Vec<f64>,
    row: Vec<f32>,
    pub totals: Totals,
}

impl ShardEvaluator<'_> {
    /// Counts a student's best colleges, down to the last cutoff, with a list or without.
    pub fn add_exposure(&mut self, best: &[(CollegeIndex, f32)]) {
        self.totals.exposure.add(&self.evaluator.options.cutoffs, best);
    }

    /// Returns the evaluated model's values, NaN where there is none; nothing without a list.
    pub fn add(&mut self, query: Query, ranking: Ranking) -> &[f64] {
        let Query { row: student, open, list, .. } = query;
        let measures = self.evaluator.measures();
        if list.is_empty() {
            return &[];
        }
        self.measure(query, ranking);
        if self.fill_row(ranking) {
            let levels = self.evaluator.options.levels.get();
            // A row of the open colleges alone needs a list of their positions.
            let position = |college| CollegeIndex(open.position(college) as u32);
            let moved = || list.iter().map(|x| Choice { college: position(x.college), ..*x });
            let moved = matches!(ranking, Ranking::Among(..)).then(|| Vec::from_iter(moved()));
            let list = moved.as_deref().unwrap_or(list);
            self.values[measures - 1] = self.log_loss.of(&mut self.row, open.len(), list, levels);
        }
        self.totals.shared.add(&self.values, measures, self.slices.of(student));
        &self.values[..measures]
    }

    /// Measures the completion of a list. `row` is [`ABSENT`] for the colleges that were shown, and
    /// the baselines leave them out too.
    pub fn add_completion(&mut self, rest: Query, row: &[f32]) -> &[f64] {
        let left = indexes(row.len()).zip(row).filter(|x| *x.1 != ABSENT).map(|x| x.0);
        self.measure(Query { open: &Open::Only(left.collect()), ..rest }, Ranking::Row(row));
        let measures = self.evaluator.measures();
        self.values.chunks_mut(measures).for_each(|values| values[measures - 2..].fill(f64::NAN));
        self.totals.completion.add(&self.values, measures, [].into_iter());
        &self.values[..measures]
    }

    /// Fills `values` with each model's values, in the order of [`EvaluateOptions::measures`], but
    /// for the log loss.
    fn measure(&mut self, Query { students, row: student, open, list }: Query, ranking: Ranking) {
        let Self { evaluator, metrics, values, row, chances, .. } = self;
        values.clear();
        let mut measure = |ranking: Ranking, out: &mut Vec<f64>| {
            let accuracy = metrics.place(ranking, list).pair_accuracy(open.len());
            evaluator.precedence.iter().for_each(|order| metrics.break_ties(ranking, order));
            evaluator.options.cutoffs.iter().for_each(|&k| out.extend(metrics.at(k as usize)));
            let is_chance = matches!(ranking, Ranking::Chance(_)) && !accuracy.is_nan();
            out.extend([accuracy, if is_chance { LN_2 } else { f64::NAN }]);
        };
        measure(ranking, values);
        measure(shared_ranking(&evaluator.popularity, open, row), values);
        if list.iter().zip(0..).all(|(choice, place)| choice.place == place) {
            let known = chances.entry((list.len(), open.len())).or_default();
            if known.is_empty() {
                measure(Ranking::Chance(open.len()), known);
            }
            values.extend(&*known);
        } else {
            measure(Ranking::Chance(open.len()), values);
        }
        match open.few(evaluator.colleges.len()) {
            _ if !evaluator.colleges.has_locations() => {}
            Some(open) => {
                evaluator.colleges.nearness_of(students, student, open, row);
                measure(Ranking::Among(row, open), values);
            }
            None => {
                evaluator.colleges.nearness(students, student, row);
                open.close_others(row);
                measure(Ranking::Row(row), values);
            }
        }
        evaluator.trend.iter().for_each(|trend| measure(shared_ranking(trend, open, row), values));
    }

    /// Copies the scores into `row` for the log loss. It is false if an open college has no score.
    fn fill_row(&mut self, ranking: Ranking) -> bool {
        self.row.clear();
        match ranking {
            Ranking::Row(row) => self.row.extend(row),
            Ranking::Among(row, open) => self.row.extend(open.iter().map(|&college| row[college])),
            Ranking::Given(given, open) if given.len() == open => {
                self.row.resize(self.evaluator.colleges.len(), ABSENT);
                for &(college, score) in given {
                    self.row[college] = score.clamp(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS) as f32;
                }
            }
            _ => {}
        }
        !self.row.is_empty()
    }
}
