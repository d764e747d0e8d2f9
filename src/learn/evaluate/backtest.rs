//! The metrics of a log. Each held-out horizon is predicted from the snapshot at its own cut.

use super::evaluator::Evaluator;
use super::external_scores::{measure_given, rows_of_given};
use super::holdout::{Holdout, row_ndcg};
use super::metric_row::{MetricRow, OURS};
use super::options::EvaluateOptions;
use super::reader::{Evaluation, MetricsReader, MetricsSink, MetricsSpec};
use crate::cohort::{Cohort, Colleges, GivenScores, Split, TEST_PERIOD, VALIDATION_PERIOD, View};
use crate::history::{HALF_LIVES, SnapshotTables};
use crate::score::{ScoreReader, read_scores};
use crate::{error::Result, input::IdIndex, model::RankingModel, monitor::Monitor};

fn tables_of(colleges: &Colleges) -> &SnapshotTables {
    &colleges.set.snapshot.as_ref().expect("the colleges are a log's").tables
}

/// Which of the [`HALF_LIVES`] ranks best for the validation students, and its counts for them.
pub fn choose_trend(holdout: &Holdout) -> (usize, Vec<f32>) {
    let (set, tables) = (&holdout.colleges.set, tables_of(&holdout.colleges));
    let mut all = Vec::from_iter((0..HALF_LIVES.len()).map(|at| tables.faded_counts(at)));
    let means = holdout.means(|students, lists, metrics, buffer| {
        let (row, mut sums) = (buffer.slice(set.len()), vec![0.0; all.len()]);
        for (student, list) in lists.iter().enumerate() {
            let open = set.open(students, student);
            for (sum, counts) in sums.iter_mut().zip(&all) {
                row.copy_from_slice(counts);
                open.close_others(row);
                *sum += row_ndcg(metrics, row, list);
            }
        }
        sums
    });
    let best = (0..means.len()).max_by(|&a, &b| means[a].total_cmp(&means[b])).unwrap_or(0);
    (best, all.swap_remove(best))
}

pub struct HeldOutHorizons<'a> {
    pub cohort: &'a Cohort,
    pub options: &'a EvaluateOptions,
    /// Which of the [`HALF_LIVES`] gives the baseline `trend`.
    pub trend: usize,
    pub monitor: &'a Monitor,
}

impl HeldOutHorizons<'_> {
    fn evaluator<'b>(&'b self, model: &str, colleges: &'b Colleges) -> Evaluator<'b> {
        let tables = tables_of(colleges);
        Evaluator::new(model, self.options, colleges, tables.popularity())
            .with_trend(tables.faded_counts(self.trend))
    }

    /// Measures a model on both horizons. The reader `beside` is fed the scores of the test.
    pub fn measure(
        &self,
        model: &RankingModel,
        sink: MetricsSink,
        beside: impl ScoreReader,
    ) -> Result<Evaluation> {
        let (mut evaluation, mut beside) = (Evaluation::default(), Some(beside));
        for (split, period) in [(Split::Validation, VALIDATION_PERIOD), (Split::Test, TEST_PERIOD)]
        {
            if !model.log().is_some_and(|log| log.can_measure(period)) {
                let name = split.name();
                self.monitor.warn(format!(
                    "the model has learned from the horizon of {name}, so it has no {name} metrics"
                ));
                continue;
            }
            let model = model.parameters.for_period(self.cohort, period)?;
            let evaluator = &self.evaluator(OURS, &model.colleges);
            let spec = MetricsSpec {
                evaluator,
                split: split.name(),
                personal: None,
                calibrates: true,
                share: 1.0,
                sink,
            };
            let readers = (MetricsReader::new(spec), beside.take_if(|_| split == Split::Test));
            let view = View::all(self.cohort).period(period).at_cuts();
            let totals = read_scores(&model, &view, readers, self.monitor)?.0.sums.totals;
            let Evaluation { rows, calibration } =
                evaluator.conclude(vec![(split.name().to_owned(), totals)], self.monitor);
            evaluation = Evaluation { rows: [evaluation.rows, rows].concat(), calibration };
        }
        Ok(evaluation)
    }

    /// Measures someone's `scores` of the latest period's students, as of the cut of the test.
    pub fn measure_scores(&self, name: &str, scores: &GivenScores) -> Result<Vec<MetricRow>> {
        let (colleges, everyone) =
            (self.cohort.colleges_at(TEST_PERIOD)?, IdIndex::new(self.cohort.latest_ids()?));
        let evaluator = self.evaluator(name, &colleges);
        let parts =
            View::all(self.cohort).period(TEST_PERIOD).at_cuts().map(self.monitor, |shard| {
                let rows = everyone.positions_of::<u32>(&shard.ids).into_iter().flatten();
                let given = rows.map(|row| &scores[row as usize]);
                Ok(measure_given(
                    &evaluator,
                    &colleges,
                    (&shard.students, &shard.lists()?, shard.slices()?),
                    given,
                ))
            })?;
        Ok(rows_of_given(&evaluator, Split::Test, parts, self.monitor))
    }
}
