//! Forecasts the market of some held-out students, beside what their true lists give.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::market::{Market, Population};
use super::outcome::CollegeMeasure;
use super::results::{CollegeResult, ScenarioResult};
use super::simulator::{SimulateOptions, Simulator};
use crate::applicants::{Applicants, ListSource};
use crate::cohort::{Cohort, Scenario, Split, View};
use crate::index::PeriodIndex;
use crate::lists::{Drawer, ListLearner};
use crate::model::{ListModel, RankingModel};
use crate::priorities::{Priorities, PriorityRule};
use crate::{error::Result, monitor::Monitor};

/// This many shards are enough to judge by, and more would only take time.
const MAX_SHARDS: usize = 4;
const DRAWS: usize = 100;

#[derive(Clone, Serialize, Deserialize)]
pub struct Backtest {
    pub split: Split,
    /// Whether the students belong to an earlier period, which has no priorities.
    pub is_earlier: bool,
    /// Whether a lottery stood in for the priorities.
    pub is_by_lot: bool,
    /// The result with the students' true lists. `forecast` is the result with drawn lists.
    pub actual: ScenarioResult,
    pub forecast: ScenarioResult,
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
        rule: PriorityRule,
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
        let scenario = &Scenario::unchanged(colleges, scaled(&seats, share));

        let market = |rule, are_drawn| -> Result<_> {
            let priorities =
                Priorities::new(rule, options.unranked, scenario, &students, &students)?;
            let students = Arc::new(Population::with_lists(students.clone(), are_drawn));
            Ok(Market { scenario, students, priorities, entrants: None })
        };
        // An earlier period has no priorities, and a table of applications has none for drawn
        // lists.
        let ranked = (!is_earlier).then(|| market(rule, false)).transpose()?;
        let ranked = ranked.filter(|market| !market.priorities.coverage.has_unknown_pairs());
        let (is_by_lot, by_lot) = (ranked.is_none(), PriorityRule::Keys(&[]));
        let markets = match ranked {
            Some(actual) => [actual, market(rule, true)?],
            None => [market(by_lot, false)?, market(by_lot, true)?],
        };
        let model = evaluated.parameters.for_colleges(colleges)?;
        let drawer = &Drawer::new(&model, lists);
        let appeals = &drawer.appeals(&counts, &seats);
        let options = SimulateOptions { draws: DRAWS, ..options };
        let simulator = Simulator { drawer, appeals, options, monitor };
        let totals = simulator.draw_all(&markets, &[None, None], DRAWS)?;
        let [actual, forecast] = [0, 1].map(|at| totals[at].finish(&markets[at], 0));
        Ok(Some(Self { split, is_earlier, is_by_lot, actual, forecast }))
    }

    /// The share of colleges whose actual value lies in the forecast's interval.
    pub fn coverage(&self, measure: CollegeMeasure) -> f64 {
        let level = |college: &CollegeResult| college.measure(measure).level;
        let pairs = self.actual.colleges.iter().zip(&self.forecast.colleges);
        let levels = pairs.filter_map(|(actual, forecast)| level(actual).zip(level(forecast)));
        let held =
            levels.filter(|(actual, range)| (range.low..=range.high).contains(&actual.value));
        held.count() as f64 / self.actual.colleges.len() as f64
    }
}
