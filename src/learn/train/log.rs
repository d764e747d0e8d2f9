//! Trains on a log. Each horizon's students are scored by a snapshot from before that horizon.

use std::num::NonZeroU32;

use ndarray::{Array2, aview1, s};
use rayon::prelude::*;

use super::epochs::{Trained, Trainer};
use super::training_set::{LogFeatures, TrainingSet, TrainingShard};
use super::{candidates::Candidates, factorize::factorize_like, loss::Loss, options::TrainOptions};
use super::{race::RaceTrial, training::Training, tune::Tuned, warm_start::WarmStart};
use crate::cohort::{Choice, Everyone, Shard, Split, VALIDATION_PERIOD, View};
use crate::evaluate::{Convention, RankMetrics, Ranking};
use crate::index::{CollegeIndex, PeriodIndex};
use crate::model::{RankingModel, Weights};
use crate::{
    error::Result, features::CollegeSet, history::rough_weights, pairs::QueryGroups,
    random::derived,
};

/// How many students of each kind, those at a cut and those within a horizon, take part in the
/// first fit, in a warm start, in stopping, and in each horizon of the refit.
const FIRST_FIT_STUDENTS: usize = 1500;
const WARM_STUDENTS: usize = 2000;
const VALIDATION_STUDENTS: usize = 3000;
const REFIT_STUDENTS: usize = 4000;
const FIRST_FIT_EPOCHS: NonZeroU32 = NonZeroU32::new(4).expect("above 0");
const REFIT_EPOCHS: NonZeroU32 = NonZeroU32::new(3).expect("above 0");

/// Gives the pairs of a shard of training students.
pub type GroupsOf<'a> = &'a dyn Fn(&Shard) -> Result<QueryGroups>;

/// The students to train on and to stop on, with their candidates.
struct Prepared<'a> {
    data: TrainingSet<'a>,
    validation: Vec<TrainingShard>,
}

impl<'a> Training<'a> {
    /// Like [`fit`](Self::fit). A warm start trains on the latest horizon of training alone, since
    /// its weights hold what the earlier ones taught.
    pub fn fit_log(
        &self,
        groups: GroupsOf,
        start: Option<(&str, &WarmStart)>,
    ) -> Result<(Trained, Vec<RaceTrial>)> {
        let Prepared { data, validation } = &self.prepare(groups, start.map(|x| &x.1.weights))?;
        let ndcgs = |weights: &Weights| self.ndcgs(data, validation, weights);
        let warm = start.map(|(name, start)| (name, start.with(|x| data.whitening().trained(x))));
        let start = warm.as_ref().map(|(name, start)| (*name, start));
        let students = validation.iter().map(|shard| shard.groups.len()).sum();
        let race = || self.race_on(data, students, &ndcgs);
        let (trained, trials) =
            self.fit_with(&self.trainer("cold", data, &|x| mean(&ndcgs(x))), start, race)?;
        Ok((Trained { weights: data.whitening().plain(trained.weights), ..trained }, trials))
    }

    /// Like [`tune`](Self::tune).
    pub fn tune_log(&self, groups: GroupsOf) -> Result<Tuned> {
        let Prepared { data, validation } = &self.prepare(groups, None)?;
        let ndcgs = |weights: &Weights| self.ndcgs(data, validation, weights);
        let (students, validate) =
            (validation.iter().map(|x| x.groups.len()).sum(), &|x: &_| mean(&ndcgs(x)));
        let trainer = self.trainer("cold", data, validate);
        let (first, race) =
            self.fit_with(&trainer, None, || self.race_on(data, students, &ndcgs))?;
        let (trials, mut winner) = self.search(&trainer, &first.summary.clone(), first, &ndcgs)?;
        winner.weights = data.whitening().plain(winner.weights);
        Ok(Tuned { trials, winner, race })
    }

    /// Trains the `evaluated` model further, on the horizons of validation and test.
    pub fn refit_log(&self, evaluated: &RankingModel) -> Result<RankingModel> {
        let (start, mut shards) =
            (WarmStart::from_model(evaluated, &self.cohort.encoders)?, Vec::new());
        for split in [Split::Validation, Split::Test] {
            let view = View::all(self.cohort).splits(&[split]);
            let colleges = self.cohort.colleges_at(self.cohort.shards[view.shards[0]].period)?;
            let groups = &|shard: &Shard| self.spec.pairs.groups(shard, self.spec.seed);
            shards.extend(self.shards(
                &view,
                REFIT_STUDENTS,
                groups,
                &colleges.set,
                &start.weights,
            )?);
        }
        let data = &TrainingSet::of_log(self.cohort, shards);
        let start = &start.with(|weights| data.whitening().trained(weights));
        let trainer = Trainer { start: Some(start), ..self.trial_trainer(data) };
        let options = TrainOptions { epochs: Some(REFIT_EPOCHS), ..self.spec.options.clone() };
        let trained = trainer.fit(&options)??;
        factorize_like(self.cohort, data.whitening().plain(trained.weights), evaluated)
    }

    /// Picks every student's candidates by the `warm` weights, or else by those of a first fit.
    fn prepare(&self, groups: GroupsOf, warm: Option<&Weights>) -> Result<Prepared<'a>> {
        let (cohort, training) = (self.cohort, View::training(self.cohort));
        let mut periods = Vec::from_iter(training.shards.iter().map(|&x| cohort.shards[x].period));
        periods.dedup();
        periods.truncate(if warm.is_some() { 1 } else { usize::MAX });
        let (everyone, mut weights, mut shards) = (cohort.everyone()?, warm.cloned(), Vec::new());
        for period in periods {
            let (view, colleges) = (&training.period(period), &self.counted(&everyone, period));
            let weights = match &weights {
                Some(weights) => weights,
                None => weights.insert(self.first_fit(view, groups, colleges)?),
            };
            let most = if warm.is_some() { WARM_STUDENTS } else { usize::MAX };
            shards.extend(self.shards(view, most, groups, colleges, weights)?);
        }
        drop(everyone);
        let (view, colleges) =
            (View::all(cohort).period(VALIDATION_PERIOD), cohort.colleges_at(VALIDATION_PERIOD)?);
        let groups = &|shard: &Shard| self.spec.pairs.groups(shard, self.spec.seed);
        let most = if warm.is_some() { WARM_STUDENTS } else { VALIDATION_STUDENTS };
        let weights = weights.expect("ingest has found a horizon of training");
        let validation = self.shards(&view, most, groups, &colleges.set, &weights)?;
        Ok(Prepared { data: TrainingSet::of_log(cohort, shards), validation })
    }

    fn counted(&self, everyone: &Everyone, period: PeriodIndex) -> CollegeSet {
        let colleges = &self.cohort.colleges[period].set;
        colleges.with_snapshot(everyone.snapshot(colleges, colleges.catalogue().rules.cuts[period]))
    }

    /// Weights from a few students, whose candidates a fixed rule has picked.
    fn first_fit(&self, view: &View, groups: GroupsOf, colleges: &CollegeSet) -> Result<Weights> {
        let encoders = &self.cohort.encoders;
        let zeros = |columns| Array2::zeros((encoders.students.width(), columns));
        let mut rough = Weights {
            colleges: zeros(encoders.colleges.width()),
            pairs: zeros(encoders.pairs.width()),
            ids: None,
        };
        let of_history = rough_weights(colleges.catalogue().columns);
        rough.pairs.slice_mut(s![-1, colleges.history_start()..]).assign(&aview1(&of_history));
        let shards = self.shards(view, FIRST_FIT_STUDENTS, groups, colleges, &rough)?;
        let data = &TrainingSet::of_log(self.cohort, shards);
        let (loss, mode) = (Some(Loss::PlackettLuce.into()), self.spec.options.mode);
        let options =
            TrainOptions { loss, mode, epochs: Some(FIRST_FIT_EPOCHS), ..TrainOptions::default() };
        let fit =
            (data.stats.pairs > 0).then(|| self.trial_trainer(data).fit(&options)).transpose()?;
        Ok(fit.and_then(Result::ok).map_or(rough, |fit| data.whitening().plain(fit.weights)))
    }

    /// The shards of one period with their candidates, for at `most` so many students of each kind.
    /// The shards hold their students in a random order.
    fn shards(
        &self,
        view: &View,
        most: usize,
        groups: GroupsOf,
        colleges: &CollegeSet,
        weights: &Weights,
    ) -> Result<Vec<TrainingShard>> {
        let (mut room, mut shards) = ([most; 2], Vec::new());
        for &number in &view.shards {
            self.monitor.check_cancelled()?;
            let info = self.cohort.shards[number];
            let room = &mut room[usize::from(info.is_within)];
            let rows = Vec::from_iter(0..info.students.min(*room));
            *room -= rows.len();
            if rows.is_empty() {
                continue;
            }
            let (shard, mut kept) = (view.shard(number)?, QueryGroups::default());
            groups(&shard)?.iter().take(rows.len()).for_each(|group| kept.push(group));
            let students = colleges.with_context(&shard.students.select(&rows)).into_owned();
            // The number of a shard depends on later events, so it is no part of the seed.
            let seed = derived(derived(self.spec.seed, info.period.into()), shards.len());
            let candidates = Candidates::pick(&students, &kept, colleges, weights, seed);
            shards.push(TrainingShard { period: info.period, students, groups: kept, candidates });
        }
        Ok(shards)
    }

    /// Each student's NDCG@10 among their candidates, under `weights` as they are trained on `data`.
    fn ndcgs(&self, data: &TrainingSet, shards: &[TrainingShard], weights: &Weights) -> Vec<f64> {
        let LogFeatures { whitening, colleges } =
            data.log.as_ref().expect("the students are a log's");
        let joined = whitening.plain(weights.clone()).joined();
        let levels = self.spec.pairs.levels.get();
        let each =
            shards.iter().flat_map(|TrainingShard { students, groups, candidates, .. }| {
                let projections = students.rows.mapped(joined.view());
                let longest = candidates.iter().map(|x| x.colleges.len()).max().unwrap_or(0);
                let metrics = RankMetrics::new(levels, Convention::Matchrank, longest);
                let listed = (0..students.len())
                    .into_par_iter()
                    .filter(|&x| !groups.get(x).entries.is_empty());
                let ndcgs = listed.map_with(metrics, |metrics, student| {
                    let mut row = vec![0.0; candidates[student].colleges.len()];
                    let projection = projections.row(student).to_slice().expect("row-major");
                    candidates[student].score(colleges, projection, &mut row);
                    let entries = groups.get(student).entries.iter().zip(0..);
                    let list = entries.map(|(x, at)| Choice {
                        college: CollegeIndex(at),
                        place: levels - x.level,
                    });
                    metrics.place(Ranking::Row(&row), &Vec::from_iter(list)).ndcg(10)
                });
                ndcgs.collect::<Vec<_>>()
            });
        each.collect()
    }
}

fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}
