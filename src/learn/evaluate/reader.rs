//! A model's metrics on each split of a cohort, read from its scores.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::evaluator::{Evaluator, Query, ShardEvaluator, TREND, Totals};
use super::metric_row::{MetricRow, best_split};
use super::{odds::Calibration, ranking::Ranking};
use crate::cohort::{Cohort, Lists, Shard, Slices, Split, View, split_first_place};
use crate::model::{Personal, RankingModel};
use crate::random::{Stream, named, stream, uniform};
use crate::score::{ScoreBlock, ScoreReader, read_scores};
use crate::{error::Result, features::Open, input::id_texts, monitor::Monitor};

/// About this many training students are rated at most, and no more than have this many scores.
const RATED_STUDENTS: usize = 30_000;
const RATED_SCORES: usize = 100_000_000;
const MIN_RATED_STUDENTS: usize = 2000;
/// It keeps the sample independent of the split and of the folds.
const SAMPLE_SEED: u64 = 0x5A3F;

/// The share of so many training `students` who are rated. Their metrics only show how far the
/// model overfits, and a sample says the same.
pub fn rated_share(students: usize, colleges: usize) -> f32 {
    let wanted = (RATED_SCORES / colleges).clamp(MIN_RATED_STUDENTS, RATED_STUDENTS);
    (wanted as f32 / students as f32).min(1.0)
}

/// One shard's values, a row for each student and measure.
#[derive(Default)]
pub struct StudentMetrics {
    pub students: Vec<u32>,
    /// Positions in [`EvaluateOptions::student_measures`].
    pub measures: Vec<u32>,
    pub values: Vec<f64>,
}

impl StudentMetrics {
    /// Adds a student's `values`, which belong to the measures from `first` on.
    fn add(&mut self, student: usize, first: usize, values: &[f64]) {
        for (measure, &value) in (first as u32..).zip(values).filter(|x| !x.1.is_nan()) {
            self.students.push(student as u32);
            self.measures.push(measure);
            self.values.push(value);
        }
    }
}

/// Receives a shard, the name of its split, and its students' values.
pub type MetricsSink<'a> = &'a (dyn Fn(&Shard, &str, StudentMetrics) -> Result<()> + Sync);

#[derive(Clone, Copy)]
pub struct MetricsSpec<'a> {
    pub evaluator: &'a Evaluator<'a>,
    pub split: &'a str,
    /// If set, this personal model's completions are measured too.
    pub personal: Option<&'a Personal>,
    pub calibrates: bool,
    /// The share of the students who are rated. Everyone counts towards coverage.
    pub share: f32,
    pub sink: MetricsSink<'a>,
}

pub struct MetricsReader<'a> {
    spec: MetricsSpec<'a>,
    pub sums: ShardEvaluator<'a>,
    lists: Lists,
    /// Whether each of the shard's students is rated, unless they all are.
    sample: Option<Vec<bool>>,
    students: StudentMetrics,
    draws: Stream,
}

impl<'a> MetricsReader<'a> {
    pub fn new(spec: MetricsSpec<'a>) -> Self {
        Self::with(spec, Slices::default(), Lists::default(), 0)
    }

    fn with(spec: MetricsSpec<'a>, slices: Slices, lists: Lists, shard: usize) -> Self {
        let (sums, draws) = (spec.evaluator.for_shard(slices), stream(0, "calibration", shard));
        Self { spec, sums, lists, sample: None, students: StudentMetrics::default(), draws }
    }

    fn rate(&mut self, shard: &Shard, student: usize, row: &[f32]) {
        let (students, list) = (&shard.students, &self.lists[student]);
        let open = shard.colleges().set.open(students, student);
        let query = Query { students, row: student, open: &open, list };
        self.students.add(student, 0, self.sums.add(query, Ranking::of(row, &open)));
        if self.spec.calibrates && !list.is_empty() {
            let levels = self.spec.evaluator.options.levels.get();
            self.sums.totals.calibration.add(row, list, levels, &mut self.draws);
        }
        // Completion shows the colleges in first place, and asks for the rest.
        let (first, rest) = split_first_place(list);
        if let Some(personal) = self.spec.personal.filter(|_| !rest.is_empty()) {
            let scores = personal.complete(row, first);
            let values = self.sums.add_completion(Query { list: rest, ..query }, &scores);
            self.students.add(student, self.spec.evaluator.measures(), values);
        }
    }
}

impl ScoreReader for MetricsReader<'_> {
    fn for_shard(&self, shard: &Shard) -> Result<Self> {
        // The sample follows from the ids alone, so that the shards change nothing.
        let is_drawn =
            |id: Option<&str>| uniform(named(SAMPLE_SEED, id.unwrap_or(""))) < self.spec.share;
        let sample =
            (self.spec.share < 1.0).then(|| id_texts(&shard.ids).iter().map(is_drawn).collect());
        Ok(Self { sample, ..Self::with(self.spec, shard.slices()?, shard.lists()?, shard.number) })
    }

    fn consume(&mut self, block: &ScoreBlock) -> Result<()> {
        if let Some(sample) = &self.sample {
            let rows = Vec::from_iter(block.students.clone().filter(|&student| sample[student]));
            let scores =
                block.embedded.select(&rows).among(&Open::All(block.shard.colleges().set.len()));
            for (student, row) in rows.into_iter().zip(scores.outer_iter()) {
                self.rate(block.shard, student, row.to_slice().expect("row-major"));
            }
        } else {
            block.rows().for_each(|(student, row)| self.rate(block.shard, student, row));
        }
        let best = block.best(self.spec.evaluator.last_cutoff());
        best.iter().for_each(|best| self.sums.add_exposure(best));
        Ok(())
    }

    fn finish(&mut self, shard: &Shard) -> Result<()> {
        (self.lists, self.sample) = Default::default();
        (self.spec.sink)(shard, self.spec.split, std::mem::take(&mut self.students))
    }

    fn merge(&mut self, later: Self) {
        self.sums.totals.merge(later.sums.totals);
    }
}

/// Each split's name and sums.
pub type SplitTotals = Vec<(String, Totals)>;

#[derive(Default, Serialize, Deserialize)]
pub struct Evaluation {
    pub rows: Vec<MetricRow>,
    /// The calibration on the split that summaries rest on.
    pub calibration: Calibration,
}

impl Evaluator<'_> {
    /// Each split's sums over the latest period's students. If `completions` is set, the personal
    /// model is measured too. Only `training_share` of the training students are rated. The reader
    /// `beside` is fed in the same pass.
    pub fn by_split<R: ScoreReader>(
        &self,
        mut beside: R,
        model: &RankingModel,
        cohort: &Cohort,
        (completions, training_share): (bool, f32),
        sink: MetricsSink,
        monitor: &Monitor,
    ) -> Result<(SplitTotals, R)> {
        let mut totals = Vec::new();
        for split in Split::ALL {
            let reader = MetricsReader::new(MetricsSpec {
                evaluator: self,
                split: split.name(),
                // The personal model has counted the training lists, so they cannot test it.
                personal: (completions && split != Split::Train).then_some(&model.personal),
                // With no student held out, the training students are all there is to show.
                calibrates: split != Split::Train || !cohort.has_validation,
                share: if split == Split::Train { training_share } else { 1.0 },
                sink,
            });
            let view = View::latest(cohort).splits(&[split]);
            let read = read_scores(model, &view, (reader, beside), monitor)?;
            totals.push((split.name().to_owned(), read.0.sums.totals));
            beside = read.1;
        }
        Ok((totals, beside))
    }

    pub fn conclude(&self, totals: SplitTotals, monitor: &Monitor) -> Evaluation {
        let (mut rows, mut calibrations) = (Vec::new(), BTreeMap::new());
        for (split, totals) in totals {
            calibrations.insert(split.clone(), totals.calibration.clone());
            rows.extend(self.rows(&split, totals));
        }
        let k = self.options.headline();
        let is_validation =
            |x: &&MetricRow| x.is_headline(k) && x.split == Split::Validation.name();
        let ndcgs = Vec::from_iter(rows.iter().filter(is_validation));
        let trend = ndcgs.iter().find(|row| row.model == TREND);
        if let [ours, popularity, ..] = ndcgs[..]
            && let rival = trend.unwrap_or(&popularity)
            && ours.estimate.value <= rival.estimate.value
        {
            let (name, [ours, theirs]) = (&rival.model, [ours, rival].map(|x| x.estimate.value));
            let inputs = if trend.is_some() { "histories and profiles" } else { "profiles" };
            monitor.warn(format!(
                "the model does not beat {name} on the validation students \
 (ndcg@{k} {ours:.4} against {theirs:.4}); the {inputs} may say little of the choices"
            ));
        }
        let calibration = best_split(&rows).and_then(|split| calibrations.remove(split));
        Evaluation { rows, calibration: calibration.unwrap_or_default() }
    }
}
