//! Evaluates a model on each split, and turns the sums into rows of metrics.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::evaluator::{Evaluator, Totals};
use super::metric_row::{MetricRow, best_split};
use super::odds::Calibration;
use super::reader::{MetricsReader, MetricsSink, MetricsSpec};
use crate::cohort::{Cohort, Split, View};
use crate::error::Result;
use crate::model::Model;
use crate::monitor::Monitor;
use crate::score::read_scores;

/// Each split's name and sums.
pub type SplitTotals = Vec<(String, Totals)>;

#[derive(Default, Serialize, Deserialize)]
pub struct Evaluation {
    pub rows: Vec<MetricRow>,
    /// On the split that summaries rest on.
    pub calibration: Calibration,
}

impl Evaluator<'_> {
    /// Over the latest period's students. With `completions`, the personal model is measured too.
    pub fn by_split(
        &self,
        model: &Model,
        cohort: &Cohort,
        completions: bool,
        sink: MetricsSink,
        monitor: &Monitor,
    ) -> Result<SplitTotals> {
        let each = Split::ALL.into_iter().map(|split| {
            let reader = MetricsReader::new(MetricsSpec {
                evaluator: self,
                split: split.name(),
                // The personal model has counted the training lists, so only others can test it.
                personal: (completions && split != Split::Train).then_some(&model.personal),
                // With no student held out, the training students are all there is to show.
                calibrates: split != Split::Train || !cohort.has_validation,
                sink,
            });
            let view = View::latest(cohort).splits(&[split]);
            Ok((split.name().to_owned(), read_scores(model, &view, reader, monitor)?.sums.totals))
        });
        each.collect()
    }

    pub fn conclude(&self, totals: SplitTotals, monitor: &Monitor) -> Evaluation {
        let (mut rows, mut calibrations) = (Vec::new(), BTreeMap::new());
        for (split, totals) in totals {
            calibrations.insert(split.clone(), totals.calibration.clone());
            rows.extend(self.rows(&split, totals));
        }
        let k = self.options.headline();
        let validation =
            rows.iter().filter(|x| x.is_headline(k) && x.split == Split::Validation.name());
        if let [ours, baseline, ..] =
            validation.map(|row| row.estimate.value).collect::<Vec<_>>()[..]
            && ours <= baseline
        {
            monitor.warn(format!(
                "the model does not beat popularity on the validation students \
                 (ndcg@{k} {ours:.4} against {baseline:.4}); the profiles may say little of the choices"
            ));
        }
        let calibration = best_split(&rows).and_then(|split| calibrations.remove(split));
        Evaluation { rows, calibration: calibration.unwrap_or_default() }
    }
}
