//! Learns a cohort's model of lists, and the counts that calibrate it.

use super::{counts::count_lists, draw::Drawer, fit::ListSample, sample::sample_lists};
use crate::applicants::blanks;
use crate::cohort::{Cohort, Split, View};
use crate::index::{PeriodIndex, indexes};
use crate::model::{LastPeriod, ListModel, PeriodCounts, RankingModel};
use crate::{error::Result, input::id_texts, monitor::Monitor, random::named};

const BATCH_LISTS: usize = 256;
const VALIDATION_BATCH_LISTS: usize = 128;
/// The sample's scores are held whole: 256 MiB of them at most.
const MAX_SCORES: usize = 64 << 20;
const MAX_LISTS: usize = 1 << 16;

pub struct ListLearner<'a> {
    pub cohort: &'a Cohort,
    pub monitor: &'a Monitor,
}

impl ListLearner<'_> {
    /// Fits weights to the scores of a model that has not seen the validation students. Where
    /// nobody has stated a list, each will be `usual_length` long.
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
        let sample = |split, size, parts: usize| {
            let most = |open: usize| (MAX_SCORES / open).clamp(BATCH_LISTS, MAX_LISTS) / parts;
            sample_lists(&all.splits(&[split]), evaluated, size, most)
        };
        let sample = ListSample {
            training: sample(Split::Train, BATCH_LISTS, 1)?,
            validation: sample(Split::Validation, VALIDATION_BATCH_LISTS, 4)?,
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
            let view = view.period(period);
            if !view.shards.is_empty() {
                let model = model.parameters.for_colleges(&self.cohort.colleges[period])?;
                count_lists(&Drawer::new(&model, lists), &view, counts, self.monitor)?;
            }
        }
        Ok(all)
    }

    /// Adds the counts of this cohort, whose last period has this `name`, to `lists`. A stored
    /// model keeps its counts, and takes in that period only if it is new or has more lists.
    pub fn calibrate(
        &self,
        model: &RankingModel,
        mut lists: ListModel,
        name: &str,
    ) -> Result<ListModel> {
        let (cohort, latest) = (self.cohort, View::latest(self.cohort));
        let ids = id_texts(&cohort.latest_ids()?);
        let students = ids.iter().flatten().map(|id| named(0, id)).fold(0, u64::wrapping_add);
        let anyone_waits = blanks(&latest)?.contains(&true);
        let now = LastPeriod { name: name.to_owned(), students, anyone_waits };
        let then = std::mem::replace(&mut lists.last_period, now);
        if let Some(last) = lists.counts.len().checked_sub(1) {
            let counts = self.count(model, &lists, &latest)?.pop().expect("there is a period");
            // Without periods, other students are a later cohort, unless the stored run was still
            // waiting for lists.
            let is_other = then.students != students && !then.anyone_waits;
            let is_new = if name.is_empty() { is_other } else { then.name != name };
            if is_new {
                lists.counts.push(counts);
            } else if counts.lists > lists.counts[last].lists {
                lists.counts[last] = counts;
            }
        } else {
            lists.counts = self.count(model, &lists, &View::all(cohort))?;
        }
        if lists.counts.iter().all(|period| period.lists == 0) {
            self.monitor.warn(
                "`model` was stored with no model of lists, and there are no lists to fit one on, so the \
                 forecast is rough; give `preferences.path`, or add [demand] or [simulate] to the run that trains",
            );
        }
        Ok(lists)
    }
}
