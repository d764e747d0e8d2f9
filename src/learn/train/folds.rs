//! Cross-validation: each fold of students is evaluated by a model that never saw their lists.

use super::{factorize::factorize_like, training::Training, training_set::TrainingSet};
use crate::cohort::{Fold, Members, Split, View};
use crate::evaluate::{
    CROSS_VALIDATION, EvaluateOptions, Evaluator, Holdout, MetricsReader, MetricsSink, MetricsSpec,
    OURS, Popularity, Totals,
};
use crate::{error::Result, index::PeriodIndex, model::RankingModel};
use crate::{monitor::Event, score::read_scores};

impl Training<'_> {
    /// Each fold's model is as wide as `like`, and stops on the other folds' validation students.
    /// Returns the name of the split, and its sums.
    pub fn cross_validate(
        &self,
        count: u32,
        like: &RankingModel,
        options: &EvaluateOptions,
        sink: MetricsSink,
    ) -> Result<(String, Totals)> {
        let Self { cohort, spec, monitor, .. } = *self;
        let (split, mut totals) = (CROSS_VALIDATION, Totals::default());
        for fold in (0..count).map(|index| Fold { index, count }) {
            let name = format!("fold {} of {count}", fold.index + 1);
            monitor.emit(Event::Note(&name));
            let rest = View::all(cohort).with(Members::WithoutListsOf(fold));
            let holdout = Holdout::of(&rest, options.levels)?;
            let data = TrainingSet::of_lists(rest.splits(&[Split::Train]), spec.pairs, spec.seed)?;
            let validate = |weights: &_| holdout.ndcg(weights);
            let trained =
                self.trainer(&name, &data, &validate).judged_by(&holdout).fit(&spec.options)??;
            let model = factorize_like(cohort, trained.weights, like)?;

            let popularity = Popularity::of(&rest, PeriodIndex::LATEST, options.levels)?;
            let evaluator = &Evaluator::new(OURS, options, cohort.latest_colleges(), popularity);
            let spec = MetricsSpec {
                evaluator,
                split,
                personal: None,
                calibrates: true,
                share: 1.0,
                sink,
            };
            let known = View::latest(cohort).splits(&[Split::Train, Split::Validation]);
            let (members, reader) = (known.with(Members::Only(fold)), MetricsReader::new(spec));
            totals.merge(read_scores(&model, &members, reader, monitor)?.sums.totals);
        }
        Ok((split.to_owned(), totals))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Mutex;

    use super::*;
    use crate::testing::*;
    use crate::{cohort::Shard, input::id_texts, monitor::Monitor, train::TrainSpec};

    #[test]
    fn the_folds_measure_each_student_once_and_no_test_student() {
        let (cohort, parts) = (small_cohort(|_| true), Mutex::new(Vec::new()));
        let sink = |shard: &Shard, _: &str, _| {
            parts.lock().unwrap().extend(id_texts(&shard.ids).iter().flatten().map(str::to_owned));
            Ok(())
        };
        let (model, options) = (model_of(&cohort, 0.1), EvaluateOptions::default());
        let (pairs, gain_levels) = (Default::default(), options.levels);
        let spec = &TrainSpec { options: Default::default(), pairs, seed: 0, gain_levels };
        let training =
            Training { cohort: &cohort, spec, checkpoints: None, monitor: &Monitor::new() };
        training.cross_validate(3, &model, &options, &sink).unwrap();
        let seen = parts.into_inner().unwrap();
        let expected = cohort.shards[0].students + cohort.shards[1].students;
        assert_eq!([seen.len(), BTreeSet::from_iter(seen).len()], [expected; 2]);
    }
}
