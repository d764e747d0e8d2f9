//! Gives out the seats of the known periods again, under today's rules. The forecast cut-offs start
//! from those markets, and the last of them is forecast from the one before as a test.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::anchors::{CutoffSteps, Foresight, KnownCutoffs, cutoffs_of};
use super::backtest::{Backtest, CutoffStart};
use super::market::{Market, Population};
use super::results::ScenarioResult;
use super::simulator::{SimulateOptions, Simulator};
use super::spread::Interval;
use crate::applicants::{Applicants, ListSource, blanks};
use crate::cohort::{Blank, Cohort, Scenario, SeatRules, Split, View};
use crate::error::{ErrorKind, Result, bail};
use crate::lists::{Drawer, ListLearner, measure_drift};
use crate::{model::PeriodCounts, seats::Admissions};

/// How a known period's lists are made.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Replay {
    Stated,
    /// They are drawn, with each college's appeal as it was in that period.
    Typical,
    /// They are drawn, with the appeals as the periods before foretold them.
    Ahead,
}

impl Replay {
    /// Of 39 or 59 draws, the second or the third from each end bounds 90% of further ones.
    fn draws(self) -> usize {
        [3, 39, 59][self as usize]
    }
}

/// A period's age, which is 0 for the latest; its lists; and whether its seats go by lot.
type ReplayKey = (usize, Replay, bool);

pub struct KnownPeriods<'a> {
    simulator: &'a Simulator<'a>,
    latest: &'a Cohort,
    earlier: Vec<Cohort>,
    rules: &'a SeatRules,
    /// Whether the priorities are a run's, which knows no earlier student.
    has_run: bool,
    /// The counts of each of the cohort's periods, the earliest first.
    counts: Vec<PeriodCounts>,
    results: RefCell<BTreeMap<ReplayKey, Option<ScenarioResult>>>,
    /// The lowest and the highest priority score among the applications of each replayed age.
    ranges: RefCell<BTreeMap<usize, [f64; 2]>>,
}

impl<'a> KnownPeriods<'a> {
    pub fn new(
        simulator: &'a Simulator<'a>,
        latest: &'a Cohort,
        rules: &'a SeatRules,
        has_run: bool,
    ) -> Result<Self> {
        let (Drawer { model, lists, .. }, earlier) = (simulator.drawer, latest.earlier_markets()?);
        // A stored model of lists may have counted other periods than this cohort's.
        let counts = match earlier.is_empty() || lists.counts.len() == latest.colleges.len() {
            true => lists.counts.clone(),
            false => ListLearner { cohort: latest, monitor: simulator.monitor }.count(
                model,
                lists,
                &View::all(latest),
            )?,
        };
        Ok(Self {
            simulator,
            latest,
            earlier,
            rules,
            has_run,
            counts,
            results: RefCell::default(),
            ranges: RefCell::default(),
        })
    }

    fn cohort(&self, age: usize) -> &Cohort {
        age.checked_sub(1).map_or(self.latest, |at| &self.earlier[at])
    }

    /// `None` if the period's seats or priorities are not known.
    fn replay(&self, key: ReplayKey) -> Result<Option<ScenarioResult>> {
        if !self.results.borrow().contains_key(&key) {
            // Only the latest period's tables are held to all that the rules need.
            let result = self
                .simulate(key)
                .or_else(|x| if x.kind() == ErrorKind::Input { Ok(None) } else { Err(x) });
            self.results.borrow_mut().insert(key, result?);
        }
        Ok(self.results.borrow()[&key].clone())
    }

    fn simulate(&self, (age, replay, is_by_lot): ReplayKey) -> Result<Option<ScenarioResult>> {
        let (cohort, &Simulator { drawer, options, monitor, .. }) =
            (self.cohort(age), self.simulator);
        let seats = cohort.capacities()?;
        if seats.iter().any(|seats| seats.is_nan()) || self.has_run && !is_by_lot {
            return Ok(None);
        }
        let mut scenario = Scenario::baseline(cohort, self.rules.clone())?;
        if is_by_lot {
            scenario = Scenario::by_lot(cohort.latest_colleges(), scenario.colleges.seats);
        }
        let source =
            if replay == Replay::Stated { ListSource::Stated } else { ListSource::Predicted };
        let students =
            Applicants::of(View::latest(cohort), source, Some(Blank::Unplaced), options.seed)?;
        let admissions = Admissions::new(&scenario, None, &students, &students)?;
        if admissions.priorities.table.as_ref().is_some_and(|table| table.has_no_rows()) {
            return Ok(None);
        }
        if replay == Replay::Stated && !is_by_lot {
            let pairs = students
                .stated
                .iter()
                .enumerate()
                .flat_map(|(at, list)| list.iter().map(move |x| (at, x.college)));
            let scores =
                pairs.map(|x| admissions.priorities.score(x.0, x.1)).filter(|x| x.is_finite());
            let range =
                scores.fold([f64::MAX, f64::MIN], |[low, high], x| [low.min(x), high.max(x)]);
            self.ranges.borrow_mut().extend((range[0] <= range[1]).then_some((age, range)));
        }
        let mut counts = self.counts[..self.counts.len() - age].to_vec();
        if replay == Replay::Ahead {
            *counts.last_mut().expect("the period's own") = PeriodCounts::default();
        }
        let model = drawer.model.parameters.for_colleges(cohort.latest_colleges())?;
        let drawer = &Drawer::new(&model, drawer.lists);
        let appeals = drawer.appeals_under(&counts, measure_drift(&self.counts), &seats);
        let appeals = &if replay == Replay::Ahead { appeals } else { appeals.taken_as_true() };
        let (students, draws) = (Arc::new(Population::undivided(students)), replay.draws());
        let markets = [Market { scenario: &scenario, students, admissions, entrants: None }];
        let simulator =
            Simulator { drawer, appeals, options: SimulateOptions { draws, ..options }, monitor };
        Ok(Some(simulator.draw_all(&markets, &[None], draws)?[0].finish(&markets[0], 0)))
    }

    /// The published cut-offs, without any that no applicant's score comes near, such as a 0 that
    /// stands for "did not fill". There are none for a period whose scores are unknown.
    fn published(&self, age: usize) -> Result<foldhash::HashMap<String, f64>> {
        self.replay((age, Replay::Stated, false))?;
        let Some([low, high]) = self.ranges.borrow().get(&age).copied() else {
            return Ok(Default::default());
        };
        let (cohort, cutoffs) = (self.cohort(age), self.cohort(age).college_columns()?.published);
        let each = cohort.latest_colleges().ids.texts.iter().zip(cutoffs.unwrap_or_default());
        let given = each.filter_map(|(id, cutoff)| Some((id.clone(), cutoff?)));
        let margin = |cutoff: f64| if cutoff == 0.0 { 0.0 } else { (high - low) / 10.0 };
        let (near, far): (Vec<_>, Vec<_>) =
            given.partition(|x| (low - margin(x.1)..=high + margin(x.1)).contains(&x.1));
        if let Some((id, cutoff)) = far.iter().filter(|x| x.1 != 0.0).nth(near.len()) {
            bail!(
                "`colleges.cutoff` is not on the scale of the priority score: in period {}, `{id:.80}` has {cutoff}, \
                 and the scores run from {low} to {high}; correct it, where a table's rank r counts as -r",
                cohort.period()?
            );
        }
        Ok(near.into_iter().collect())
    }

    /// `typical` says how the lists are made in the simulation that is compared with the next period's.
    fn cutoffs(&self, age: usize, typical: Replay) -> Result<KnownCutoffs> {
        // Priorities that cover only the applications leave the stated lists to stand for drawn ones.
        let stated = self.replay((age, Replay::Stated, false))?;
        let typical = self.replay((age, typical, false))?.or(stated.clone());
        let [replayed, typical] =
            [stated, typical].map(|x| x.as_ref().map(cutoffs_of).unwrap_or_default());
        Ok(KnownCutoffs { published: self.published(age)?, replayed, typical })
    }

    /// The steps from the period before this `age` to a simulation of it, and how far to trust them.
    fn steps_to(
        &self,
        age: usize,
        result: &ScenarioResult,
        are_drawn: bool,
    ) -> Result<(CutoffSteps, Foresight)> {
        let [before, after] =
            if are_drawn { [Replay::Typical, Replay::Ahead] } else { [Replay::Stated; 2] };
        let steps = |age: usize, next: &ScenarioResult| -> Result<_> {
            let older =
                (age + 1 < self.earlier.len()).then(|| self.cutoffs(age + 2, Replay::Stated));
            Ok(self.cutoffs(age + 1, before)?.steps_to(next, older.transpose()?.as_ref()))
        };
        let mut earlier = Vec::new();
        for age in age + 1..self.earlier.len() {
            if let Some(forecast) = self.replay((age, after, false))? {
                let actual = self.cutoffs(age, Replay::Stated)?.actual();
                earlier.push((steps(age, &forecast)?, actual));
            }
        }
        Ok((steps(age, result)?, Foresight::of(&earlier, are_drawn)))
    }

    /// Starts the cut-offs of `results`, of which the first is the baseline, from the last known ones.
    pub fn anchor(&self, results: &mut [ScenarioResult]) -> Result<Option<CutoffStart>> {
        let (unit, are_drawn) =
            (results[0].unit.clone(), 2 * results[0].drawn > results[0].students);
        if unit.is_none() || self.earlier.is_empty() {
            return Ok(None);
        }
        // Stated lists give the true cut-offs, unless published ones show that the market is larger.
        let is_published = !self.published(1)?.is_empty();
        if !is_published && (!are_drawn || self.cutoffs(1, Replay::Stated)?.replayed.is_empty()) {
            return Ok(None);
        }
        let ((steps, foresight), baseline) =
            (self.steps_to(0, &results[0], are_drawn)?, cutoffs_of(&results[0]));
        results
            .iter_mut()
            .filter(|x| x.unit == unit)
            .for_each(|x| foresight.apply(&steps, &baseline, x));
        let Foresight { weight, is_tested, .. } = foresight;
        Ok(Some(CutoffStart { period: self.cohort(1).period()?, is_published, weight, is_tested }))
    }

    /// The last known period as it was forecast from those before, if two periods are known.
    pub fn backtest(&self) -> Result<Option<Backtest>> {
        let blanks = blanks(&View::latest(self.latest))?;
        let age =
            usize::from(2 * blanks.iter().filter(|&&is_blank| is_blank).count() > blanks.len());
        for is_by_lot in [false, true].into_iter().filter(|_| age < self.earlier.len()) {
            let keys = [(age, Replay::Ahead), (age, Replay::Stated), (age + 1, Replay::Stated)];
            let [forecast, actual, before] =
                keys.map(|(age, replay)| self.replay((age, replay, is_by_lot)));
            let (Some(mut forecast), Some(mut actual), Some(mut before)) =
                (forecast?, actual?, before?)
            else {
                continue;
            };
            if forecast.unit.is_some() {
                let (steps, foresight) = self.steps_to(age, &forecast, true)?;
                foresight.apply(&steps, &cutoffs_of(&forecast), &mut forecast);
                for (result, age) in [(&mut actual, age), (&mut before, age + 1)] {
                    let known = self.cutoffs(age, Replay::Stated)?.actual();
                    for college in &mut result.colleges {
                        let value = known.get(&college.id).copied();
                        college.cutoff_mut().level =
                            value.map(|x| Interval { value: x, low: x, high: x });
                    }
                }
            }
            let (split, ahead) = (Split::Test, Some((self.cohort(age).period()?, before)));
            return Ok(Some(Backtest {
                split,
                ahead,
                is_earlier: age > 0,
                is_by_lot,
                actual,
                forecast,
            }));
        }
        Ok(None)
    }
}
