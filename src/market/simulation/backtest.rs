//! Forecasts the market of some held-out students, beside what their true lists give.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::market::{Market, Population};
use super::outcome::CollegeMeasure;
use super::results::{CollegeResult, ScenarioResult};
use super::simulator::{SimulateOptions, Simulator};
use super::spread::Interval;
use crate::applicants::{Applicants, ListSource};
use crate::cohort::{Cohort, Scenario, SeatRules, Split, View};
use crate::index::PeriodIndex;
use crate::lists::{Drawer, ListLearner};
use crate::model::{ListModel, RankingModel};
use crate::seats::{Admissions, SwappedRun};
use crate::{error::Result, monitor::Monitor};

/// This many shards are enough to judge by, and more would only take time.
const MAX_SHARDS: usize = 4;
const DRAWS: usize = 100;

#[derive(Clone, Serialize, Deserialize)]
pub struct Backtest {
    pub split: Split,
    /// If a whole period was forecast from those before it: its name, and the result of the one before.
    pub ahead: Option<(String, ScenarioResult)>,
    /// Whether the students belong to an earlier period, which has no priorities.
    pub is_earlier: bool,
    /// Whether a lottery stood in for the priorities.
    pub is_by_lot: bool,
    /// The result with the students' true lists. `forecast` is the result with drawn lists.
    pub actual: ScenarioResult,
    pub forecast: ScenarioResult,
}

/// What the forecast cut-offs start from.
#[derive(Clone, Serialize, Deserialize)]
pub struct CutoffStart {
    pub period: String,
    /// Whether the start is what was published, and not what that period's lists give.
    pub is_published: bool,
    /// The share of the simulated change that is added.
    pub weight: f64,
    /// Whether earlier changes set that share.
    pub is_tested: bool,
}

/// All that a run's simulation found, but for each student's chances.
#[derive(Clone, Serialize, Deserialize)]
pub struct Simulation {
    pub draws: usize,
    /// The standard deviation of a college's log appeal from one period to the next.
    pub drift: f64,
    pub is_drift_measured: bool,
    /// The result of each scenario, with the baseline first.
    pub scenarios: Vec<ScenarioResult>,
    pub backtest: Option<Backtest>,
    pub cutoff_start: Option<CutoffStart>,
}

/// The test students, or if none has a list, the validation students.
fn held_out(cohort: &Cohort) -> Result<Option<(View<'_>, Split, PeriodIndex)>> {
    let validation = (Split::Validation, cohort.validation_period());
    for (split, period) in [(Split::Test, PeriodIndex::LATEST), validation] {
        let mut view = View::all(cohort).period(period).splits(&[split]);
        view.shards.truncate(MAX_SHARDS);
        for &shard in &view.shards {
            if !view.lists(shard)?.items().is_empty() {
                return Ok(Some((view, split, period)));
            }
        }
    }
    Ok(None)
}

/// A `share` of each college's seats, rounded so that the running total stays right.
fn scaled(seats: &[f64], share: f64) -> Vec<u64> {
    let mut total = 0f64;
    let rounded = |seats: &f64| {
        let before = total.round();
        total += share * seats;
        (total.round() - before) as u64
    };
    seats.iter().map(rounded).collect()
}

impl Backtest {
    /// `evaluated` has not learned from the held-out students, and the calibration leaves them out.
    pub fn run(
        cohort: &Cohort,
        (evaluated, lists): (&RankingModel, &ListModel),
        (rules, run): (&SeatRules, Option<&SwappedRun>),
        options: SimulateOptions,
        monitor: &Monitor,
    ) -> Result<Option<Self>> {
        let Some((view, split, period)) = held_out(cohort)? else { return Ok(None) };
        let (mut others, is_earlier) = (View::all(cohort), period != PeriodIndex::LATEST);
        others.shards.retain(|shard| !view.shards.contains(shard));
        let mut counts = ListLearner { cohort, monitor }.count(evaluated, lists, &others)?;
        counts.truncate(counts.len() - usize::from(period));

        let (colleges, latest) = (&cohort.colleges[period], cohort.capacities()?);
        let usual = latest.iter().sum::<f64>() / latest.len() as f64;
        let positions = cohort.latest_colleges().ids.positions_of::<u32>(&colleges.ids.array);
        let seats =
            Vec::from_iter(positions.iter().map(|at| at.map_or(usual, |at| latest[at as usize])));
        let students = Applicants::of(view, ListSource::Stated, None, options.seed)?;
        let listed = students.stated.iter().filter(|list| !list.is_empty()).count();
        let share = listed as f64 / cohort.shard_starts()[View::latest(cohort).shards.len()] as f64;
        let by_lot = &Scenario::by_lot(colleges, scaled(&seats, share));
        let mut by_rules = Scenario::baseline(cohort, rules.clone())?;
        by_rules.colleges.seats = by_lot.colleges.seats.clone();

        let market = |scenario, are_drawn| -> Result<_> {
            let admissions = Admissions::new(scenario, run, &students, &students)?;
            let students = Arc::new(Population::with_lists(students.clone(), are_drawn));
            Ok(Market { scenario, students, admissions, entrants: None })
        };
        // An earlier period has no priorities, and a table of applications has none for drawn
        // lists.
        let ranked = (!is_earlier).then(|| market(&by_rules, false)).transpose()?;
        let ranked = ranked.filter(|x| {
            x.admissions.priorities.table.iter().all(|x| !x.coverage.has_unknown_pairs())
        });
        let is_by_lot = ranked.is_none();
        let markets = match ranked {
            Some(actual) => [actual, market(&by_rules, true)?],
            None => [market(by_lot, false)?, market(by_lot, true)?],
        };
        let model = evaluated.parameters.for_colleges(colleges)?;
        let drawer = &Drawer::new(&model, lists);
        let appeals = &drawer.appeals(&counts, &seats);
        let options = SimulateOptions { draws: DRAWS, ..options };
        let simulator = Simulator { drawer, appeals, options, monitor };
        let totals = simulator.draw_all(&markets, &[None, None], DRAWS)?;
        let [actual, forecast] = [0, 1].map(|at| totals[at].finish(&markets[at], 0));
        Ok(Some(Self { split, ahead: None, is_earlier, is_by_lot, actual, forecast }))
    }

    /// Each college's actual value, its forecast, and its value in the period before.
    pub fn by_college(&self, measure: CollegeMeasure) -> Vec<[Option<Interval>; 3]> {
        let level = |college: &CollegeResult| college.measure(measure).level;
        let before = self.ahead.iter().flat_map(|x| &x.1.colleges);
        let before = foldhash::HashMap::from_iter(before.filter_map(|x| Some((&x.id, level(x)?))));
        let pairs = self.actual.colleges.iter().zip(&self.forecast.colleges);
        pairs.map(|(a, b)| [level(a), level(b), before.get(&a.id).copied()]).collect()
    }

    /// Of the colleges that have both, the share whose actual value lies in the forecast's interval.
    pub fn coverage(&self, measure: CollegeMeasure) -> Option<f64> {
        let holds = |[actual, range, _]: [Option<Interval>; 3]| {
            Some((range?.low..=range?.high).contains(&actual?.value))
        };
        let held = Vec::from_iter(self.by_college(measure).into_iter().filter_map(holds));
        (!held.is_empty()).then(|| held.iter().filter(|&&x| x).count() as f64 / held.len() as f64)
    }

    /// The mean error of the forecast, and that of "the same as the period before", on the same colleges.
    pub fn errors(&self, measure: CollegeMeasure) -> Option<[f64; 2]> {
        let errors = |[actual, ours, before]: [Option<Interval>; 3]| {
            Some([ours?.value - actual?.value, before?.value - actual?.value])
        };
        let errors = Vec::from_iter(self.by_college(measure).into_iter().filter_map(errors));
        let mean = |at: usize| errors.iter().map(|x| x[at].abs() / errors.len() as f64).sum();
        (!errors.is_empty()).then(|| [0, 1].map(mean))
    }
}
