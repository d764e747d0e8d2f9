//! Forecasts the market of some held-out students, beside what their true lists give.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::market::{Market, Population};
use super::outcome::CollegeMeasure;
use super::results::ScenarioResult;
use super::simulator::{SimulateOptions, Simulator};
use crate::applicants::{Applicants, ListSource};
use crate::cohort::{Cohort, Scenario, Split, View};
use crate::index::PeriodIndex;
use crate::lists::{Drawer, ListLearner};
use crate::model::{ListModel, RankingModel};
use crate::priorities::{Priorities, PriorityRule};
use crate::{error::Result, monitor::Monitor};

/// Enough to judge by; more would only take time.
const MAX_SHARDS: usize = 4;
const DRAWS: usize = 100;

#[derive(Clone, Serialize, Deserialize)]
pub struct Backtest {
    pub split: Split,
    /// Whether they are of a period before the last, which has no priorities.
    pub is_earlier: bool,
    /// Whether a lottery stood in for the priorities.
    pub is_by_lot: bool,
    /// With their true lists, and with drawn ones.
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
    /// The baseline first.
    pub scenarios: Vec<ScenarioResult>,
    pub backtest: Option<Backtest>,
}

/// The test students, or if none has a list, the validation students.
fn held_out(cohort: &Cohort) -> Result<Option<(View<'_>, Split, PeriodIndex)>> {
    for (split, period) in
        [(Split::Test, PeriodIndex::LATEST), (Split::Validation, cohort.validation_period())]
    {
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

        // An earlier period has no priorities, and a table of applications has none for drawn lists.
        let priorities =
            |rule| Priorities::new(rule, options.unranked, scenario, &students, &students);
        let is_by_lot = is_earlier || priorities(rule)?.coverage.has_unknown_pairs();
        let rule = if is_by_lot { PriorityRule::Keys(&[]) } else { rule };
        let markets = [false, true].map(|are_drawn| {
            let priorities = priorities(rule)?;
            let students = Arc::new(Population::with_lists(students.clone(), are_drawn));
            Ok(Market { scenario, students, priorities, entrants: None })
        });
        let markets = markets.into_iter().collect::<Result<Vec<_>>>()?;
        let model = evaluated.parameters.for_colleges(colleges)?;
        let (drawer, options) =
            (&Drawer::new(&model, lists), SimulateOptions { draws: DRAWS, ..options });
        let simulator =
            Simulator { drawer, appeals: &drawer.appeals(&counts, &seats), options, monitor };
        let totals = simulator.draw_all(&markets, &[None, None], DRAWS)?;
        let mut results =
            totals.into_iter().zip(&markets).map(|(totals, market)| totals.finish(market, 0));
        Ok(results.next().zip(results.next()).map(|(actual, forecast)| Self {
            split,
            is_earlier,
            is_by_lot,
            actual,
            forecast,
        }))
    }

    /// The share of colleges whose actual value lies in the forecast's interval.
    pub fn coverage(&self, measure: CollegeMeasure) -> f64 {
        let levels = self
            .actual
            .colleges
            .iter()
            .zip(&self.forecast.colleges)
            .map(|(a, b)| [a, b].map(|x| x.measure(measure).level));
        let held = levels.filter(|[actual, forecast]| {
            actual.zip(*forecast).is_some_and(|(a, b)| b.holds(a.value))
        });
        held.count() as f64 / self.actual.colleges.len() as f64
    }
}
