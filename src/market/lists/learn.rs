//! From a cohort to its model of lists, with the counts that calibrate it.

use rayon::prelude::*;

use super::{counts::count_lists, draw::Drawer, fit::ListSample, sample::sample_lists};
use crate::cohort::{Cohort, Split, View};

use crate::index::{PeriodIndex, indexes};
use crate::model::{LastPeriod, ListModel, PeriodCounts, RankingModel};
use crate::{error::Result, input::id_texts, monitor::Monitor, random::named};

const BATCH_LISTS: usize = 256;
const VALIDATION_BATCH_LISTS: usize = 128;
/// The sample's scores are held whole: 256 MiB of them at most.
const MAX_SCORES: usize = 64 << 20;
const MAX_LISTS: usize = 1 << 16;

/// Whether any student of the latest period has no list.
fn anyone_waits(cohort: &Cohort) -> Result<bool> {
    let waits = |&shard: &usize| Ok(cohort.blanks(shard)?.contains(&true));
    View::latest(cohort).shards.par_iter().map(waits).try_reduce(|| false, |a, b| Ok(a || b))
}

pub struct ListLearner<'a> {
    pub cohort: &'a Cohort,
    pub monitor: &'a Monitor,
}

impl ListLearner<'_> {
    /// Fits weights to the scores of a model that has not seen the validation students. Where nobody
    /// has stated a list, each will be `usual_length` long.
    pub fn fit(
        &self,
        evaluated: &RankingModel,
        usual_length: usize,
        seed: u64,
    ) -> Result<ListModel> {
        let (Self { cohort, monitor }, all) = (self, View::all(self.cohort));
        let scale = evaluated.parameters.scale;
        if scale.is_none() {
            monitor.warn(
                "no validation student has a list, so choice probabilities are not calibrated",
            );
        }
        let colleges = cohort.latest_colleges().set.len();
        let most = (MAX_SCORES / colleges).clamp(BATCH_LISTS, MAX_LISTS);
        let sample = |split, size, most| sample_lists(&all.splits(&[split]), evaluated, size, most);
        let sample = ListSample {
            training: sample(Split::Train, BATCH_LISTS, most)?,
            validation: sample(Split::Validation, VALIDATION_BATCH_LISTS, most / 4)?,
            scale: scale.unwrap_or(1.0),
        };
        sample.fit(cohort, usual_length.min(colleges), seed, monitor)
    }

    /// The counts of `view`'s lists in each of the cohort's periods, the earliest first.
    pub fn count(
        &self,
        model: &RankingModel,
        lists: &ListModel,
        view: &View,
    ) -> Result<Vec<PeriodCounts>> {
        let mut all = vec![PeriodCounts::default(); self.cohort.colleges.len()];
        for (period, counts) in indexes::<PeriodIndex>(all.len()).zip(all.iter_mut().rev()) {
            if !view.period(period).shards.is_empty() {
                let model = model.parameters.for_colleges(&self.cohort.colleges[period])?;
                count_lists(
                    &Drawer::new(&model, lists),
                    &view.period(period),
                    counts,
                    self.monitor,
                )?;
            }
        }
        Ok(all)
    }

    /// Adds this cohort's counts, whose last period has this `name`, to a model. One that has counts
    /// already keeps them, and takes in the last period only if that is new to it or has more lists.
    pub fn calibrate(
        &self,
        model: &RankingModel,
        lists: ListModel,
        name: &str,
    ) -> Result<ListModel> {
        let lists = self.with_counts(model, lists, name)?;
        if lists.counts.iter().all(|period| period.lists == 0) {
            self.monitor.warn(
                "`model` was stored with no model of lists, and there are no lists to fit one on, so the \
                 forecast is rough; give `preferences.path`, or add [demand] or [simulate] to the run that trains",
            );
        }
        Ok(lists)
    }

    fn with_counts(
        &self,
        model: &RankingModel,
        mut lists: ListModel,
        name: &str,
    ) -> Result<ListModel> {
        let ids = id_texts(&self.cohort.latest_ids()?);
        let students = ids.iter().flatten().map(|id| named(0, id)).fold(0, u64::wrapping_add);
        let now = LastPeriod {
            name: name.to_owned(),
            students,
            anyone_waits: anyone_waits(self.cohort)?,
        };
        let then = std::mem::replace(&mut lists.last_period, now.clone());
        if lists.counts.is_empty() {
            return Ok(ListModel {
                counts: self.count(model, &lists, &View::all(self.cohort))?,
                ..lists
            });
        }
        let latest = self
            .count(model, &lists, &View::latest(self.cohort))?
            .pop()
            .expect("there is a period");
        // Without periods, other students are a later cohort, unless the stored run was still waiting for lists.
        let is_other = name.is_empty() && then.students != now.students && !then.anyone_waits;
        let last = lists.counts.last_mut().expect("it has counts");
        if then.name != now.name && !name.is_empty() || is_other {
            lists.counts.push(latest);
        } else if latest.lists > last.lists {
            *last = latest;
        }
        Ok(lists)
    }
}
